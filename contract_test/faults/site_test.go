package faults

import (
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/faultproxy"
	"github.com/coordkit/coordkit/testserver"
)

// An address is how a client reaches one root.
type address struct {
	Kind  testserver.Kind
	Hosts []string
	Root  string
	TTL   time.Duration
}

var serial atomic.Int64

// freshName is never part of another name.
func freshName() string { return fmt.Sprintf("n%06d", serial.Add(1)) }

func freshRoot(srv *testserver.Server) address {
	return address{srv.Kind(), srv.Endpoints(), fmt.Sprintf("/root%d", serial.Add(1)), steadyTTL}
}

func (a address) isZooKeeper() bool { return a.Kind == testserver.ZooKeeper }

func (a address) url() string {
	scheme := "etcd"
	if a.isZooKeeper() {
		scheme = "zk"
	}
	return fmt.Sprintf("%s://%s%s?ttl=%v", scheme, strings.Join(a.Hosts, ","), a.Root, a.TTL)
}

func (a address) lasting(ttl time.Duration) address {
	a.TTL = ttl
	return a
}

func (a address) via(hosts ...string) address {
	a.Hosts = hosts
	return a
}

// A network is the proxies between one client and its servers.
type network []*faultproxy.Proxy

func (a address) proxied(t *testing.T) (address, network) {
	var hosts []string
	var proxies network
	for _, host := range a.Hosts {
		p := faultproxy.New(t, host)
		hosts, proxies = append(hosts, p.Addr()), append(proxies, p)
	}
	return a.via(hosts...), proxies
}

func (n network) all(fault func(*faultproxy.Proxy)) {
	for _, p := range n {
		fault(p)
	}
}

func (n network) stall() { n.all((*faultproxy.Proxy).Stall) }
func (n network) heal()  { n.all((*faultproxy.Proxy).Heal) }

func (n network) refuse() {
	n.all((*faultproxy.Proxy).Refuse)
	n.all((*faultproxy.Proxy).Reset)
}

func (n network) sum(counter func(faultproxy.Stats) int) (total int) {
	for _, p := range n {
		total += counter(p.Stats())
	}
	return total
}

func openConnections(s faultproxy.Stats) int { return s.Open }
func waitingRequests(s faultproxy.Stats) int { return s.Requests.Waiting }
func droppedReplies(s faultproxy.Stats) int  { return s.Replies.Dropped }

func warnings(t *testing.T) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}

func (a address) connect(t *testing.T, opts ...coordkit.Option) (coord.Client, error) {
	c, err := coordkit.Open(t.Context(), a.url(), append(opts, coordkit.WithLogger(warnings(t)))...)
	if err == nil {
		t.Cleanup(func() { c.Close() })
	}
	return c, err
}

func (a address) open(t *testing.T, opts ...coordkit.Option) coord.Client {
	t.Helper()
	return got(a.connect(t, opts...))(t)
}

// A site is a root, with a healthy client and a view from outside.
type site struct {
	address
	other   coord.Client
	outside outsider
}

func newSite(t *testing.T, a address) site { return site{a, a.open(t), newOutsider(t, a)} }

// ephemerals lists the recipes' short-lived nodes that have name in their path.
func (s site) ephemerals(t *testing.T, name string) (paths []string) {
	t.Helper()
	for _, n := range got(s.outside.nodes(bounded(t), name))(t) {
		if n.ephemeral {
			paths = append(paths, n.path)
		}
	}
	return paths
}

// contenders leaves out the keys that etcd's holders put for a moment as they hand off.
func (s site) contenders(t *testing.T, name string) (paths []string) {
	t.Helper()
	for _, path := range s.ephemerals(t, name) {
		if !strings.HasSuffix(path, "\x00") {
			paths = append(paths, path)
		}
	}
	return paths
}

func (s site) awaitContenders(t *testing.T, name string, atLeast int) {
	t.Helper()
	eventually(t, func() error {
		paths := s.contenders(t, name)
		return unless(len(paths) >= atLeast, "the line is %q, want %d nodes", paths, atLeast)
	})
}

func (s site) awaitNoOrphans(t *testing.T, name string) {
	t.Helper()
	eventually(t, func() error {
		paths := s.ephemerals(t, name)
		return unless(paths == nil, "left in the store: %q", paths)
	})
}
