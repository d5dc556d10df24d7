package layout

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

func FuzzConfigKey(f *testing.F) {
	for _, name := range trickyNames {
		f.Add(name, "a")
	}
	f.Fuzz(func(t *testing.T, key, dir string) {
		l := layoutOf(t, Own)
		if found, err := l.KeyOf(l.configTop() + "/" + key); err != nil {
			requireCorrupt(t, err, l.configTop()+"/"+key)
		} else if q, err := l.Key(found); err == nil {
			require.Equal(t, l.configTop()+"/"+key, q.Path, "a key has one node")
		}

		key, dir = CleanKey(key), CleanKey(dir)
		q, err := l.Key(key)
		if err != nil {
			require.ErrorIs(t, err, coord.ErrInvalid)
			return
		}
		require.NoError(t, checkPath(q.Path[1:]))
		found, err := l.KeyOf(q.Path)
		require.NoError(t, err)
		require.Equal(t, key, found)
		if tree, err := l.Dir(dir); err == nil {
			require.Equal(t, dir == "" || strings.HasPrefix(key, dir+"/"), tree.Matches(q.Path))
		}
	})
}

func FuzzConfigValue(f *testing.F) {
	for _, data := range []string{"", "plain", headerMark, headerMark + "f", headerMark + "f\x02x", headerMark + "v\x01", headerMark + "?\x00"} {
		f.Add([]byte(data), uint32(0))
		f.Add([]byte(data), uint32(1000))
	}
	f.Fuzz(func(t *testing.T, data []byte, number uint32) {
		const rev = 7
		floor := int64(number) << 30
		for _, dialect := range dialects {
			l := layoutOf(t, dialect)
			n := backend.Node{Path: l.configTop() + "/key", Data: data, Rev: rev}
			if _, err := l.Entry(n, floor); err != nil {
				requireCorrupt(t, err, n.Path)
			}

			n.Data = l.EncodeValue(data, floor)
			entry, err := l.Entry(n, floor)
			require.NoError(t, err)
			require.Equal(t, coord.Entry{Key: "key", Value: append([]byte{}, data...), Version: floor + rev}, entry)

			if dialect == Own {
				copied, err := l.Entry(backend.Node{Path: n.Path, Data: l.EncodeCopy(entry), Rev: 1}, 0)
				require.NoError(t, err)
				require.Equal(t, entry, copied)
			}
		}
	})
}
