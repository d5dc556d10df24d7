package layout

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

func eachService(t *testing.T, test func(Service)) {
	for _, dialect := range []Dialect{Own, Curator, Etcd} {
		service, err := layoutOf(t, dialect).Service("web")
		require.NoError(t, err)
		test(service)
	}
}

func FuzzInstanceNode(f *testing.F) {
	for _, data := range []string{
		"", "null", `{"addr":"a:1","owner":"o","born":3}`, `{"coordkit":null,"Op":0,"serviceType":"DYNAMIC"}`,
		`{"address":"a","port":1,"payload":{"@class":"c","k":[1]},"serviceType":"DYNAMIC"}`, `{"Op":0,"Addr":"a:1","Metadata":"text"}`,
	} {
		f.Add("one", []byte(data))
		f.Add("%zz", []byte(data))
	}
	f.Fuzz(func(t *testing.T, name string, data []byte) {
		eachService(t, func(s Service) {
			n := backend.Node{Path: s.Folder + "/" + name, Data: data}
			if _, err := s.Decode(n); err != nil {
				requireCorrupt(t, err, n.Path)
			}
		})
	})
}

func FuzzInstanceComesBack(f *testing.F) {
	for _, addr := range []string{"", "host", "host:80", "[::1]:80", "host:080", "host:99999", "\xff"} {
		f.Add("one", addr, "zone", "\"a\"\n")
	}
	f.Add("a/b", "host", "@class", "null")
	f.Add("one", "host", "@class", "null")
	f.Fuzz(func(t *testing.T, id, addr, key, value string) {
		eachService(t, func(s Service) {
			want := Record{ID: id, Addr: addr, Meta: map[string]string{key: value}, Owner: "owner", Born: 5, Floor: 2}
			path, err := s.Path(id)
			var data []byte
			if err == nil {
				data, err = s.Encode(want)
			}
			if err != nil {
				require.ErrorIs(t, err, coord.ErrInvalid)
				return
			}
			record, err := s.Decode(backend.Node{Path: path, Data: data})
			require.NoError(t, err)
			require.Equal(t, want, record, "layout %q", s.layout.Dialect)
		})
	})
}
