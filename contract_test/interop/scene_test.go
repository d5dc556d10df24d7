package interop_test

import (
	"context"
	"crypto/rand"
	"iter"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/foreign"
	"github.com/coordkit/coordkit/testserver"
)

// patience bounds a whole test. Only one that fails comes near it.
const patience = 2 * time.Minute

const ourIdentity = "ours"

// A scene is one test's root, with a coordkit client in it.
type scene struct {
	*testing.T
	ctx    context.Context
	server *testserver.Server
	url    string
	// prefix turns one of our names into the other library's path.
	prefix string
	client coord.Client
	// other is the child process, in a scene that has one.
	other *foreign.Process
	tasks sync.WaitGroup
}

func freshRoot() string { return "/" + rand.Text() }

func newScene(t *testing.T, server *testserver.Server, layout, root string) *scene {
	t.Helper()
	scheme, _, _ := strings.Cut(server.URL(), "://")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	s := &scene{T: t, ctx: ctx, server: server, url: scheme + "://" + server.Endpoints()[0] + root + "?layout=" + layout}
	if root != "" {
		s.prefix = root + "/"
	}
	t.Cleanup(func() {
		cancel()
		s.tasks.Wait()
	})
	s.client = s.open(s.url)
	return s
}

// beside makes the test parallel, and gives it a root that it shares with a library.
func beside(t *testing.T, l *library) *scene {
	t.Helper()
	t.Parallel()
	other := l.get(t)
	s := newScene(t, zooKeeper.Get(t), l.layout, freshRoot())
	s.other = other
	return s
}

func besideEach(t *testing.T, test func(*scene)) {
	t.Parallel()
	for _, l := range []*library{curator, kazoo} {
		t.Run(l.layout, func(t *testing.T) { test(beside(t, l)) })
	}
}

func (s *scene) open(url string) coord.Client {
	s.Helper()
	client, err := coordkit.Open(s.ctx, url, coordkit.WithIdentity(ourIdentity))
	require.NoError(s, err)
	s.Cleanup(func() { _ = client.Close() })
	return client
}

// call runs a verb of the child process on the path of one of our names.
func (s *scene) call(verb, name string, args ...string) []string {
	s.Helper()
	results, err := s.other.Call(s.ctx, verb, append([]string{strings.TrimSuffix(s.prefix+name, "/")}, args...)...)
	require.NoError(s, err)
	return results
}

func (s *scene) until(what string, holds func() bool) {
	s.Helper()
	for !holds() {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-s.ctx.Done():
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

func receive[T any](s *scene, what string, from <-chan T) (value T) {
	s.Helper()
	select {
	case value = <-from:
	case <-s.ctx.Done():
		s.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// pull returns a function that gives the next item of a watch.
func pull[T any](s *scene, watch iter.Seq2[T, error]) func() T {
	next, stop := iter.Pull2(watch)
	s.Cleanup(stop)
	return func() T {
		s.Helper()
		item, err, ok := next()
		require.NoError(s, err)
		require.True(s, ok, "the watch has ended")
		return item
	}
}

// must is for a call's two results: must(call())(s).
func must[T any](value T, err error) func(*scene) T {
	return func(s *scene) T {
		s.Helper()
		require.NoError(s, err)
		return value
	}
}

func (s *scene) set(key, value string, conds ...coord.Condition) int64 {
	s.Helper()
	return must(s.client.Config().Set(s.ctx, key, []byte(value), conds...))(s)
}

func (s *scene) get(key string) string {
	s.Helper()
	return string(must(s.client.Config().Get(s.ctx, key))(s).Value)
}

func (s *scene) list(dir string) map[string]string {
	s.Helper()
	values := map[string]string{}
	for _, entry := range must(s.client.Config().List(s.ctx, dir))(s) {
		values[entry.Key] = string(entry.Value)
	}
	return values
}

func (s *scene) requireNoKey(key string) {
	s.Helper()
	_, err := s.client.Config().Get(s.ctx, key)
	require.ErrorIs(s, err, coord.ErrNotFound, key)
}

// watchTree returns a function that reads the watch until its events add up to want.
func (s *scene) watchTree(dir string) func(want map[string]string) {
	next, values := pull(s, s.client.Config().WatchTree(s.ctx, dir)), map[string]string{}
	return func(want map[string]string) {
		s.Helper()
		for !maps.Equal(values, want) {
			for _, event := range next() {
				_, known := values[event.Key]
				require.Equal(s, event.Kind != coord.Created, known, "%+v", event)
				if values[event.Key] = string(event.Value); event.Kind == coord.Deleted {
					delete(values, event.Key)
				}
			}
		}
	}
}
