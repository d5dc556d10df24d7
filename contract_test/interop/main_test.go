// Package interop_test shares real servers with the real Curator, kazoo,
// go-zookeeper, etcd client and etcdctl.
package interop_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/coordkit/coordkit/internal/foreign"
	"github.com/coordkit/coordkit/testserver"
)

var (
	zooKeeper   = testserver.Share(testserver.ZooKeeper)
	etcdServers = map[testserver.Kind]*testserver.Shared{
		testserver.Etcd:   testserver.Share(testserver.Etcd),
		testserver.Etcd34: testserver.Share(testserver.Etcd34),
	}
	curator = &library{layout: "curator", start: foreign.StartCurator}
	kazoo   = &library{layout: "kazoo", start: foreign.StartKazoo}
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // the tests mostly wait; the command line can still change it
	code := testserver.Run(withLibraries{m}, zooKeeper, etcdServers[testserver.Etcd], etcdServers[testserver.Etcd34])
	if err := goleak.Find(); code == 0 && err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// withLibraries ends the child processes while their server still runs.
type withLibraries struct{ m *testing.M }

func (w withLibraries) Run() int {
	defer curator.close()
	defer kazoo.close()
	return w.m.Run()
}

// A library is one child process for all tests. It starts when one first needs it.
type library struct {
	layout string
	start  func(context.Context, ...string) (*foreign.Process, error)

	once    sync.Once
	process *foreign.Process
	err     error
}

func (l *library) get(t *testing.T) *foreign.Process {
	t.Helper()
	hosts := zooKeeper.Get(t).Endpoints()
	l.once.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		l.process, l.err = l.start(ctx, hosts...)
	})
	foreign.Require(t, l.err)
	return l.process
}

func (l *library) close() {
	if l.process != nil {
		l.process.Close()
	}
}
