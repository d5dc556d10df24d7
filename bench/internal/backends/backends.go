// Package backends gives Go benchmarks a client on each backend.
//
//	func TestMain(m *testing.M) { os.Exit(backends.Run(m)) }
//
//	func BenchmarkMine(b *testing.B) {
//		backends.Each(b, func(b *testing.B, open backends.Open) { client := open(); ... })
//	}
package backends

import (
	"crypto/rand"
	"os"
	"testing"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/testserver"
)

// Options set a server up to run quickly and hold much, where the tests' starts
// quickly. There are none if the environment names a running server.
func Options(kind testserver.Kind) []testserver.Option {
	switch {
	case os.Getenv(kind.EnvVar()) != "":
		return nil
	case kind == testserver.ZooKeeper:
		return []testserver.Option{testserver.WithFlags("-XX:TieredStopAtLevel=4", "-Xms3g", "-Xmx3g",
			"-Dzookeeper.preAllocSize=65536", "-Dznode.container.checkIntervalMs=60000")} // these two are ZooKeeper's defaults
	}
	return []testserver.Option{testserver.WithSetting("quota-backend-bytes", "8589934592")}
}

var (
	zooKeeper = testserver.Share(testserver.ZooKeeper, Options(testserver.ZooKeeper)...)
	etcd      = testserver.Share(testserver.Etcd, Options(testserver.Etcd)...)
)

// Run is for TestMain. It removes the servers that were started.
func Run(m *testing.M) int { return testserver.Run(m, zooKeeper, etcd) }

// Open returns a new client, which is closed when the benchmark ends.
type Open func() coord.Client

// Each runs fn as the sub-benchmarks memory, zookeeper and etcd. The clients of
// one run share a fresh root.
func Each(b *testing.B, fn func(b *testing.B, open Open)) {
	run := func(name string, newURL func(*testing.B) string) {
		b.Run(name, func(b *testing.B) {
			url := newURL(b)
			fn(b, func() coord.Client {
				client, err := coordkit.Open(b.Context(), url)
				if err != nil {
					b.Fatal(err)
				}
				b.Cleanup(func() { _ = client.Close() })
				return client
			})
		})
	}
	run("memory", func(*testing.B) string { return "mem://" + rand.Text() + "/bench" })
	run("zookeeper", func(b *testing.B) string { return zooKeeper.Get(b).URL() })
	run("etcd", func(b *testing.B) string { return etcd.Get(b).URL() })
}
