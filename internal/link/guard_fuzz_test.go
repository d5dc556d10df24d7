package link

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

func FuzzGuard(f *testing.F) {
	for _, data := range []string{
		"", "null", `{"format":1,"id":"a","floor":5}`, `{"format":99}`, `{"format":1,"id":"a","floor":-1}`,
		`{"format":1,"id":"a","migration":{"peerID":"b","phase":"sealed","peer":"etcd://host/app"}}`,
	} {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		g := DecodeGuard(backend.Node{Path: "/guard", Data: data})
		if g.unusable != nil {
			require.ErrorIs(t, g.unusable, coord.ErrInvalid)
			require.ErrorContains(t, g.unusable, "/guard")
			return
		}
		again := DecodeGuard(backend.Node{Data: g.Encode()})
		again.stale = g.stale
		require.Equal(t, g, again)
	})
}
