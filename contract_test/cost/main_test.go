// Package cost_test pins what each operation asks of the store. It asserts counts
// and never times: package bench does the timing.
//
// The recipes are the same on every store, so their calls are counted on the memory
// store, where testing/synctest makes the counts exact. What a backend makes of
// those calls is counted on the wire to a real server.
package cost_test

import (
	"os"
	"strconv"
	"testing"

	"github.com/coordkit/coordkit/testserver"
)

var servers = []*testserver.Shared{
	// A folder that was reaped between two calls would cost the second one more requests.
	testserver.Share(testserver.ZooKeeper, testserver.WithFlags("-Dznode.container.checkIntervalMs=3600000")),
	testserver.Share(testserver.Etcd),
}

func TestMain(m *testing.M) { os.Exit(testserver.Run(m, servers...)) }

// must is for calls that are not under test.
func must[T any](result T, err error) T {
	check(err)
	return result
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}
