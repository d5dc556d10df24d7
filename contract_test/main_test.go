// Package contract_test runs the contract suite on real servers. The folders
// below it have the other tests that need them.
package contract_test

import (
	"fmt"
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/backend/etcd"
	"github.com/coordkit/coordkit/backend/zk"
	"github.com/coordkit/coordkit/testserver"
)

// Each of these starts when a test first asks for it.
var sharedServers = map[testserver.Kind]*testserver.Shared{
	testserver.ZooKeeper: testserver.Share(testserver.ZooKeeper),
	testserver.Etcd:      testserver.Share(testserver.Etcd),
	testserver.Etcd34:    testserver.Share(testserver.Etcd34),
}

func TestMain(m *testing.M) {
	var servers []*testserver.Shared
	for _, s := range sharedServers {
		servers = append(servers, s)
	}
	code := testserver.Run(m, servers...)
	if err := goleak.Find(); code == 0 && err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// sharedServer is for tests that keep to their own roots and leave it running.
func sharedServer(t testing.TB, kind testserver.Kind) *testserver.Server {
	t.Helper()
	return sharedServers[kind].Get(t)
}

// eachServer runs test as a subtest on each shared server in turn.
func eachServer(t *testing.T, test func(*testing.T, *testserver.Server)) {
	for _, kind := range testserver.Kinds() {
		t.Run(kind.String(), func(t *testing.T) { test(t, sharedServer(t, kind)) })
	}
}

// storeAt returns the backend for servers of this kind, or for proxies to them.
func storeAt(kind testserver.Kind, hosts ...string) (backend.Store, error) {
	if kind == testserver.ZooKeeper {
		return zk.New(zk.Config{Hosts: hosts})
	}
	return etcd.New(etcd.Config{Hosts: hosts})
}
