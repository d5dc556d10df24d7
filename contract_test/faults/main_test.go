package faults

import (
	"flag"
	"fmt"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/coordkit/coordkit/testserver"
)

var soak = os.Getenv("COORDKIT_SOAK") == "1"

// shortTTL is for the sessions that a case ends. The short run shares its machine, so there they get more time.
var shortTTL = pick(8*time.Second, 4*time.Second)

const (
	// steadyTTL is for the sessions that must last.
	steadyTTL = 30 * time.Second
	// patience bounds the wait for what must happen.
	patience = 60 * time.Second
)

// pick chooses between the short run and the soak.
func pick[T any](short, full T) T {
	if soak {
		return full
	}
	return short
}

var (
	allKinds = []testserver.Kind{testserver.ZooKeeper, testserver.Etcd, testserver.Etcd34}
	twoKinds = allKinds[:2]
	kinds    = pick(twoKinds, allKinds)

	singles = map[testserver.Kind]*testserver.Shared{
		testserver.ZooKeeper: testserver.Share(testserver.ZooKeeper, testserver.WithFlags("-Dzookeeper.enforceQuota=true")),
		testserver.Etcd:      testserver.Share(testserver.Etcd, testserver.Dedicated()),
		testserver.Etcd34:    testserver.Share(testserver.Etcd34, testserver.Dedicated()),
	}
	clusters = map[testserver.Kind]*sharedCluster{
		// The official image's tick is half of the soak's shortTTL, the most that coordkit allows for.
		testserver.ZooKeeper: {Shared: testserver.Share(testserver.ZooKeeper, testserver.WithNodes(3),
			testserver.WithSetting("tickTime", "2000"), testserver.WithSetting("syncLimit", "2"))},
		testserver.Etcd:   {Shared: testserver.Share(testserver.Etcd, testserver.WithNodes(3))},
		testserver.Etcd34: {Shared: testserver.Share(testserver.Etcd34, testserver.WithNodes(3))},
	}
)

type sharedCluster struct {
	*testserver.Shared
	inUse sync.Mutex
}

// cluster lends three healthy nodes to one test at a time.
func cluster(t *testing.T, kind testserver.Kind) *testserver.Server {
	c := clusters[kind]
	c.inUse.Lock()
	t.Cleanup(c.inUse.Unlock)
	srv := boot(func() *testserver.Server { return c.Get(t) })
	must(t, srv.WaitHealthy(t.Context()))
	return srv
}

// booting lets two servers or processes start at a time: a dozen JVMs at once would starve the sessions of other tests.
var booting = make(chan struct{}, 2)

func boot[T any](start func() T) T {
	booting <- struct{}{}
	defer func() { <-booting }()
	return start()
}

// ownServer is a single server for one test.
func ownServer(t *testing.T, kind testserver.Kind, opts ...testserver.Option) *testserver.Server {
	return boot(func() *testserver.Server { return testserver.New(t, kind, append(opts, testserver.Dedicated())...) })
}

// onSingles runs fn on the shared single server of each kind, side by side.
func onSingles(t *testing.T, fn func(*testing.T, *testserver.Server)) {
	each(t, kinds, func(t *testing.T, kind testserver.Kind) { fn(t, singles[kind].Get(t)) })
}

// busy marks a test that keeps the processors at work, or needs them idle.
// In the soak it runs alone, so as not to bend the figures.
func busy(t *testing.T) {
	if !soak {
		t.Parallel()
	}
}

// The tests that count goroutines, watches or heap run alone. The others mostly wait, and run all at once.
func TestMain(m *testing.M) {
	if job := os.Getenv(holderVariable); job != "" {
		os.Exit(runHolder(job))
	}
	net.DefaultResolver = names.resolver()
	if err := flag.Set("test.parallel", "64"); err != nil {
		panic(err)
	}
	var servers []*testserver.Shared
	for _, kind := range allKinds {
		servers = append(servers, singles[kind], clusters[kind].Shared)
	}
	code := testserver.Run(m, servers...)
	if soak || testing.Verbose() {
		fmt.Print(figures.table())
	}
	os.Exit(code)
}
