package layout

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

var (
	dialects    = []Dialect{Own, Curator, Kazoo, Etcd}
	trickyNames = []string{
		"a", "a/b", "a//b", "/", ".", "..", "a/../b", "a b", "a+b", "a+/b", "a@b", "%", "%41", "%2F", "\x00", "\n", "é", "🔒", "\xff",
		"_coordkit", "_coordkit/guard", "zookeeper", "owner", "", strings.Repeat("x", coord.MaxName+1),
	}
)

func layoutOf(t testing.TB, dialect Dialect) Layout {
	l, err := New("/root", dialect)
	require.NoError(t, err)
	return l
}

func requireCorrupt(t *testing.T, err error, path string) {
	t.Helper()
	require.ErrorIs(t, err, coord.ErrInvalid)
	require.ErrorContains(t, err, strings.TrimSuffix(Corrupt(path, "").Error(), " "))
}

func TestEscapeIsTheStoredFormat(t *testing.T) {
	for name, want := range map[string]string{"job-1_a.b~": "job-1_a.b~", "a/b c+@": "a%2Fb%20c%2B%40", "..": "%2E.", "é": "%C3%A9"} {
		require.Equal(t, want, Escape(name))
	}
}

func TestNewChecksTheRoot(t *testing.T) {
	for root, want := range map[string]string{"": "", "/": "", "app": "/app", "/a/b/": "/a/b"} {
		l, err := New(root, Own)
		require.NoError(t, err)
		require.Equal(t, want, l.Root)
	}
	for _, root := range []string{"/a//b", "/a/..", "/a\n", "/🔒", "/\xff", strings.Repeat("x", maxRoot+1)} {
		_, err := New(root, Own)
		require.ErrorIs(t, err, coord.ErrInvalid, "%q", root)
	}
	_, err := New("/app", "consul")
	require.ErrorIs(t, err, coord.ErrInvalid)
}

func FuzzEscape(f *testing.F) {
	for _, name := range trickyNames {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if name, ok := Unescape(text); ok {
			require.Equal(t, text, Escape(name), "a name has one spelling")
		}
		if text == "" {
			return
		}
		escaped := Escape(text)
		require.NoError(t, checkPath(escaped))
		require.False(t, strings.ContainsAny(escaped, "/"+spaceMark+folderMark), escaped)
		name, ok := Unescape(escaped)
		require.True(t, ok)
		require.Equal(t, text, name)
	})
}

// placesOf lists what each recipe of one name owns, with all that is below it.
func placesOf(l Layout, name string) (paths []string) {
	for _, recipe := range LineRecipes {
		line, _ := l.Line(recipe, name)
		paths = append(paths, line.Folder)
	}
	queue, _ := l.Queue(name)
	service, _ := l.Service(name)
	ids, _ := l.IDs(name)
	key, _ := l.Key(name)
	return append(paths, queue.Index, queue.items, queue.dead, service.Folder, ids, key.Path)
}

func FuzzNamesNeverMeet(f *testing.F) {
	for _, name := range trickyNames {
		f.Add("a", name)
		f.Add(name, "b")
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		for _, name := range []string{a, b} {
			if CheckName(name) != nil || strings.Contains("/"+name+"/", "//") { // not a clean key
				return
			}
		}
		if a == b {
			return
		}
		root := layoutOf(t, Own)
		inA, _ := root.Space(a)
		inB, _ := root.Space(b)
		nested, _ := inA.Space(b)
		paths := []string{root.Private() + "/guard"}
		for _, l := range []Layout{root, inA, inB, nested} {
			paths = append(append(paths, placesOf(l, a)...), placesOf(l, b)...)
		}
		for i, path := range paths {
			require.NoError(t, checkPath(path[1:]))
			for j, other := range paths {
				if i != j && within(path, other) {
					t.Fatalf("%s is within %s", path, other)
				}
			}
		}
	})
}

func FuzzNameComesBack(f *testing.F) {
	for _, name := range trickyNames {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		l := layoutOf(t, Own)
		line, err := l.Line(Lock, name)
		if CheckName(name) != nil {
			require.ErrorIs(t, err, coord.ErrInvalid)
			return
		}
		found, ok := l.LineOf(line.NewSeat(Kind{}, "session"))
		require.True(t, ok)
		require.Equal(t, line, found)

		queue, _ := l.Queue(name)
		queueName, _ := l.QueueOf(backend.Node{Path: queue.Index})
		service, _ := l.Service(name)
		instance, _ := service.Path(name)
		serviceName, _ := l.ServiceOf(backend.Node{Path: instance})
		id, _ := service.IDOf(instance)
		require.Equal(t, []string{name, name, name}, []string{queueName, serviceName, id})
	})
}

func FuzzForeignNameStaysInItsRoot(f *testing.F) {
	for _, name := range trickyNames {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		for _, dialect := range []Dialect{Curator, Kazoo, Etcd} {
			l := layoutOf(t, dialect)
			line, err := l.Line(Lock, name)
			if err != nil {
				require.ErrorIs(t, err, coord.ErrInvalid)
				continue
			}
			require.True(t, strings.HasPrefix(line.Folder, l.Root+"/") && !within(line.Folder, l.Private()), line.Folder)
			if dialect != Etcd {
				require.NoError(t, checkPath(line.Folder[1:]))
			}
		}
	})
}
