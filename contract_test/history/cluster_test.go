package history_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/faultproxy"
	"github.com/coordkit/coordkit/internal/history"
	"github.com/coordkit/coordkit/testserver"
)

const (
	clusterClients = 5
	clusterTTL     = 4 * time.Second
	patience       = 90 * time.Second
)

func TestHistoryOnClusters(t *testing.T) {
	t.Parallel()
	// Both mostly wait, so they do not queue for the places that -parallel gives.
	var stores sync.WaitGroup
	defer stores.Wait()
	for kind, opts := range map[testserver.Kind][]testserver.Option{
		testserver.ZooKeeper: nil,
		// It keeps the store small, and has watches meet compaction.
		testserver.Etcd: {testserver.WithSetting("auto-compaction-retention", "30s")},
	} {
		stores.Go(func() {
			t.Run(fmt.Sprint(kind), func(t *testing.T) {
				runOnCluster(t, testserver.New(t, kind, append(opts, testserver.WithNodes(3))...))
			})
		})
	}
}

func runOnCluster(t *testing.T, server *testserver.Server) {
	folder := filepath.Join(artifacts, fmt.Sprint(server.Kind()))
	c := &cluster{server: server, url: server.URL(), logger: fileLogger(t, folder)}
	fleet, err := history.Start(t.Context(), history.Options{
		Seed: *seed, Clients: clusterClients, Open: c.open,
		TTL: clusterTTL, Pause: *pause, Patience: patience, Artifacts: folder,
	})
	require.NoError(t, err)
	defer func() {
		if require.NoError(t, fleet.Close()); t.Failed() {
			t.Log(c.compareReplicas(t.Context()))
		}
	}()

	n := &nemesis{cluster: c, Rand: rand.New(rand.NewPCG(*seed, 0)), dealt: map[string]int{}}
	play := n.playFull
	if *duration == 0 {
		play = n.playShort
	}
	var total history.Progress
	for start, round := time.Now(), 1; round == 1 || time.Since(start) < *duration; round++ {
		progress, err := fleet.Run(t.Context(), func(r *history.Round) error { return play(t.Context(), r) })
		require.NoError(t, err, "the faults and the clients' warnings are in %s", folder)
		total.Add(history.Progress{}, progress)
		runtime.GC()
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		t.Logf("seed %d, round %d is clean at %v: %d calls; the process has %d goroutines and %d MiB of heap",
			*seed, round, time.Since(start).Round(time.Second), progress.Calls, runtime.NumGoroutine(), memory.HeapAlloc>>20)
	}
	t.Logf("faults: %v\nin all: %+v\nwith a node out: %+v", n.dealt, total, n.underFaults)
}

// fileLogger keeps its file only if the test fails.
func fileLogger(t *testing.T, folder string) *slog.Logger {
	require.NoError(t, os.MkdirAll(folder, 0o755))
	file, err := os.Create(filepath.Join(folder, fmt.Sprintf("seed%d.log", *seed)))
	require.NoError(t, err)
	t.Cleanup(func() {
		if file.Close(); !t.Failed() {
			os.Remove(file.Name())
		}
	})
	return slog.New(slog.NewTextHandler(file, nil))
}

// A cluster gives each client a proxy of its own to each node.
type cluster struct {
	server *testserver.Server
	url    string
	logger *slog.Logger

	mu       sync.Mutex
	networks [clusterClients]network
}

type network []*faultproxy.Proxy

func (n network) each(fn func(*faultproxy.Proxy)) {
	for _, proxy := range n {
		fn(proxy)
	}
}

func (n network) close() (err error) {
	n.each(func(p *faultproxy.Proxy) { err = errors.Join(err, p.Close()) })
	return err
}

type proxiedClient struct {
	coord.Client
	network network
}

func (c proxiedClient) Close() error { return errors.Join(c.Client.Close(), c.network.close()) }

func (c *cluster) open(ctx context.Context, slot int) (history.Process, error) {
	var proxies network
	var hosts []string
	for _, endpoint := range c.server.Endpoints() {
		proxy, err := faultproxy.Start(endpoint)
		if err != nil {
			return history.Process{}, errors.Join(err, proxies.close())
		}
		proxies, hosts = append(proxies, proxy), append(hosts, proxy.Addr())
	}
	url := strings.Replace(c.url, strings.Join(c.server.Endpoints(), ","), strings.Join(hosts, ","), 1)
	client, err := coordkit.Open(ctx, fmt.Sprintf("%s?ttl=%v", url, clusterTTL), coordkit.WithLogger(c.logger.With("slot", slot)))
	if err != nil {
		return history.Process{}, errors.Join(err, proxies.close())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.networks[slot] = proxies
	return history.Process{Client: proxiedClient{client, proxies}, Sever: func() { proxies.each((*faultproxy.Proxy).Swallow) }}, nil
}

func (c *cluster) network(slot int) network {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.networks[slot]
}
