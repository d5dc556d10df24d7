package layout

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

func FuzzCopyOf(f *testing.F) {
	for _, path := range []string{
		"config/a+/b", "config/%zz", "config", "queues/q", "items/q/0.1/" + someID + "-", "items/q/0.1/stray", "items/q/0.1/" + someID + stateSuffix,
		"dead/q/00/" + someID, "_coordkit/spaces/config/s@+/a", "_coordkit/guard", "locks/a/x-lock-", "stray",
	} {
		f.Add(path, []byte(`{"id":"a","next":2,"lanes":[{"priority":0,"open":true,"spans":[{"first":1,"last":1}]}]}`))
		f.Add(path, []byte(headerMark))
	}
	f.Fuzz(func(t *testing.T, path string, data []byte) {
		to, err := New("/elsewhere", Own)
		require.NoError(t, err)
		for _, dialect := range dialects {
			from := layoutOf(t, dialect)
			op, err := CopyOf(backend.Node{Path: from.Root + "/" + path, Data: data, Rev: 1}, from, to, 0)
			if err != nil {
				require.ErrorIs(t, err, coord.ErrInvalid)
				continue
			}
			require.True(t, within(op.Path, to.Root), op.Path)
			require.NotEqual(t, to.Private()+"/guard", op.Path)
		}
	})
}
