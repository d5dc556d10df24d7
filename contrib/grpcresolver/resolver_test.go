package grpcresolver_test

import (
	"context"
	"fmt"
	"iter"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/resolver"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/contrib/grpcresolver"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
	"github.com/coordkit/coordkit/testserver"
)

type replica struct {
	healthpb.UnimplementedHealthServer
	server       *grpc.Server
	registration coord.Registration
	calls        atomic.Int64
}

func (r *replica) Check(context.Context, *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	r.calls.Add(1)
	return &healthpb.HealthCheckResponse{}, nil
}

func startReplica(t *testing.T, storeURL string) *replica {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &replica{server: grpc.NewServer()}
	healthpb.RegisterHealthServer(r.server, r)
	go func() { _ = r.server.Serve(listener) }()
	t.Cleanup(r.server.Stop)
	r.registration, err = open(t, storeURL).Register(t.Context(), "billing", coord.Instance{Addr: listener.Addr().String()})
	require.NoError(t, err)
	return r
}

func open(t *testing.T, storeURL string) coord.Registry {
	client, err := coordkit.Open(t.Context(), storeURL)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client.Registry()
}

// dial returns a call that fails if no server is ready, and that is not retried.
func dial(t *testing.T, registry coord.Registry, target string) func() error {
	conn, err := grpc.NewClient(target, grpc.WithResolvers(grpcresolver.New(registry)),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return func() error {
		_, err := healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{})
		return err
	}
}

func TestARollingRestartFailsNoCall(t *testing.T) {
	for _, kind := range []testserver.Kind{testserver.ZooKeeper, testserver.Etcd} {
		t.Run(kind.String(), func(t *testing.T) {
			t.Parallel()
			storeURL := testserver.New(t, kind).URL() + "?ttl=60s"
			replicas := []*replica{startReplica(t, storeURL), startReplica(t, storeURL), startReplica(t, storeURL)}
			call := dial(t, open(t, storeURL), "coordkit:///billing")

			var callers sync.WaitGroup
			var done atomic.Bool
			defer callers.Wait()
			defer done.Store(true)
			for range 4 {
				callers.Go(func() {
					for !done.Load() && assert.NoError(t, call()) {
					}
				})
			}
			for step := range 2 * len(replicas) {
				old := replicas[step%len(replicas)]
				require.NoError(t, old.registration.Deregister(t.Context()))
				old.server.GracefulStop()
				fresh := startReplica(t, storeURL)
				replicas[step%len(replicas)] = fresh
				require.Eventually(t, func() bool { return fresh.calls.Load() >= 20 }, time.Minute, 5*time.Millisecond)
			}
		})
	}
}

func TestCallsFollowTheRegistry(t *testing.T) {
	const storeURL = "mem://follow/shop"
	call := dial(t, open(t, storeURL), "coordkit:///billing")
	require.Error(t, call())
	r := startReplica(t, storeURL)
	require.Eventually(t, func() bool { return call() == nil }, time.Minute, time.Millisecond)
	require.NoError(t, r.registration.Deregister(t.Context()))
	require.Eventually(t, func() bool { return call() != nil }, time.Minute, time.Millisecond, "it still runs, but is not listed")
}

func TestABadTargetFailsCallsWithTheReason(t *testing.T) {
	registry := open(t, "mem://bad/shop")
	assert.ErrorContains(t, dial(t, registry, "coordkit://billing")(), "three slashes")
	assert.ErrorContains(t, dial(t, registry, "coordkit:///"+strings.Repeat("x", coord.MaxName+1))(), "512")
}

// updates stands in for gRPC, and has each list of addresses or error as text.
type updates struct {
	resolver.ClientConn
	seen chan string
}

func (u updates) ReportError(err error) { u.seen <- err.Error() }

func (u updates) UpdateState(state resolver.State) error {
	var addrs []string
	for _, endpoint := range state.Endpoints {
		addrs = append(addrs, endpoint.Addresses[0].Addr)
	}
	u.seen <- strings.Join(addrs, " ")
	return nil
}

func resolve(t testing.TB, registry coord.Registry) chan string {
	u := updates{seen: make(chan string, 100)}
	r, err := grpcresolver.New(registry).Build(resolver.Target{URL: url.URL{Path: "/billing"}}, u, resolver.BuildOptions{})
	require.NoError(t, err)
	t.Cleanup(r.Close)
	return u.seen
}

func register(t testing.TB, registry coord.Registry, id, addr string) coord.Registration {
	registration, err := registry.Register(t.Context(), "billing", coord.Instance{ID: id, Addr: addr})
	require.NoError(t, err)
	return registration
}

// deniedOnce fails its first watch.
type deniedOnce struct {
	coord.Registry
	denied bool
}

func (d *deniedOnce) Watch(ctx context.Context, service string) iter.Seq2[[]coord.Instance, error] {
	if d.denied {
		return d.Registry.Watch(ctx, service)
	}
	d.denied = true
	return func(yield func([]coord.Instance, error) bool) { yield(nil, coord.ErrDenied) }
}

func TestAddressesOutlastFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := coordtest.NewSim()
		defer sim.Close()
		servers, caller := sim.NewClient("servers").Registry(), sim.NewClient("caller")
		register(t, servers, "dead", "a:1")
		register(t, servers, "its successor", "a:1")
		seen := resolve(t, &deniedOnce{Registry: caller.Registry()})
		assert.Equal(t, "denied", <-seen)
		assert.Equal(t, "a:1", <-seen)

		caller.Cut()
		register(t, servers, "new", "b:1")
		time.Sleep(time.Minute)
		assert.Empty(t, seen)
		caller.Heal()
		assert.Equal(t, "a:1 b:1", <-seen)

		require.NoError(t, caller.Close())
		time.Sleep(time.Minute)
		require.Len(t, seen, 1)
		assert.Contains(t, <-seen, "client closed")
	})
}

// BenchmarkUpdate is from a change to one of 100 instances until gRPC is told.
func BenchmarkUpdate(b *testing.B) {
	sim := coordtest.NewSim()
	defer sim.Close()
	registry := sim.NewClient("bench").Registry()
	var last coord.Registration
	for i := range 100 {
		last = register(b, registry, "", fmt.Sprint("host:", i))
	}
	seen := resolve(b, registry)
	<-seen
	for i := 0; b.Loop(); i++ {
		require.NoError(b, last.Update(b.Context(), coord.Instance{Addr: fmt.Sprint("moved:", i)}))
		<-seen
	}
}
