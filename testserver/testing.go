package testserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
)

// New starts a server for one test and closes it when the test ends.
// Without Docker it skips the test, unless the environment variable CI is set: then it fails it.
func New(tb testing.TB, kind Kind, opts ...Option) *Server {
	tb.Helper()
	s, err := Start(tb.Context(), kind, opts...)
	stopUnlessStarted(tb, err)
	tb.Cleanup(func() {
		if err := s.Close(); err != nil {
			tb.Error(err)
		}
	})
	return s
}

func stopUnlessStarted(tb testing.TB, err error) {
	tb.Helper()
	switch {
	case err == nil:
	case !errors.Is(err, ErrNoDocker):
		tb.Fatal(err)
	case os.Getenv("CI") != "":
		tb.Fatalf("%v (not skipped, because CI is set)", err)
	default:
		tb.Skip(err)
	}
}

// A Shared is one server for all the tests of a package. It starts when a test first asks for it.
//
//	var etcd = testserver.Share(testserver.Etcd)
//
//	func TestMain(m *testing.M) { os.Exit(testserver.Run(m, etcd)) }
//
//	func TestMine(t *testing.T) { url := etcd.Get(t).URL(); ... }
type Shared struct {
	kind Kind
	opts []Option

	once   sync.Once
	server *Server
	err    error
}

// Share returns a server to share, not yet started.
func Share(kind Kind, opts ...Option) *Shared { return &Shared{kind: kind, opts: opts} }

// Get returns the running server. It skips or fails the test as [New] does.
func (s *Shared) Get(tb testing.TB) *Server {
	tb.Helper()
	s.once.Do(func() { s.server, s.err = Start(context.Background(), s.kind, s.opts...) })
	stopUnlessStarted(tb, s.err)
	return s.server
}

// Close closes the server, if it was started.
func (s *Shared) Close() error {
	s.once.Do(func() { s.err = fmt.Errorf("testserver: the shared %s is closed", s.kind) })
	if s.server == nil {
		return nil
	}
	return s.server.Close()
}

// Run runs a package's tests, given its *[testing.M], closes the shared servers and returns the exit code.
func Run(m interface{ Run() int }, servers ...*Shared) int {
	code := m.Run()
	for _, s := range servers {
		if err := s.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = max(code, 1)
		}
	}
	return code
}
