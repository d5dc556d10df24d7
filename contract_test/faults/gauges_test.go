package faults

import (
	"io"
	"net"
	"net/http"
	"regexp"
	"runtime"
	"strconv"
	"testing"

	"github.com/coordkit/coordkit/testserver"
)

// startSingles is for the tests that count goroutines, which a server's start would disturb.
func startSingles(t *testing.T) map[testserver.Kind]*testserver.Server {
	servers := map[testserver.Kind]*testserver.Server{}
	for _, kind := range kinds {
		servers[kind] = singles[kind].Get(t)
	}
	return servers
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

var watchGauge = regexp.MustCompile(`(?m)^(?:zk_watch_count|etcd_debugging_mvcc_watcher_total)\s+(\d+)$`)

// watchCount asks a single server how many watches it has, of all its clients.
func watchCount(t *testing.T, srv *testserver.Server) int {
	var report []byte
	if n := srv.Nodes()[0]; srv.Kind() == testserver.ZooKeeper {
		report = askZooKeeper(t, n, "mntr")
	} else {
		report = etcdMetrics(t, n)
	}
	match := watchGauge.FindSubmatch(report)
	must(t, unless(match != nil, "the server does not report its watches"))
	return got(strconv.Atoi(string(match[1])))(t)
}

// askZooKeeper gives no answer while the server is not serving.
func askZooKeeper(t *testing.T, n *testserver.Node, word string) []byte {
	conn := got(net.Dial("tcp", n.Endpoint()))(t)
	defer conn.Close()
	_, _ = io.WriteString(conn, word)
	answer, _ := io.ReadAll(conn)
	return answer
}

func etcdMetrics(t *testing.T, n *testserver.Node) []byte {
	const metricsPort = 2381
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}
	response, err := client.Get("http://" + n.Addr(metricsPort) + "/metrics")
	must(t, err)
	defer response.Body.Close()
	return got(io.ReadAll(response.Body))(t)
}
