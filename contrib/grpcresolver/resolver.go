// Package grpcresolver lets a gRPC client find its servers in a coord.Registry.
//
// The target coordkit:///billing stands for the addresses of the instances of
// "billing". While the store cannot be reached, the client keeps those it has.
// The service's name is also the name that TLS expects of each server, unless
// grpc.WithAuthority gives another.
package grpcresolver

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/resolver"

	"github.com/coordkit/coordkit/coord"
)

// Scheme begins the targets that a builder from [New] resolves.
const Scheme = "coordkit"

// retryPause follows a watch that failed for a reason that may pass, such as a
// missing permission. A watch rides out network faults by itself.
const retryPause = time.Second

// New returns a builder for grpc.WithResolvers.
func New(registry coord.Registry) resolver.Builder { return builder{registry} }

type builder struct{ registry coord.Registry }

func (builder) Scheme() string { return Scheme }

func (b builder) Build(target resolver.Target, conn resolver.ClientConn, _ resolver.BuildOptions) (resolver.Resolver, error) {
	if target.URL.Host != "" || target.Endpoint() == "" {
		return nil, fmt.Errorf("%w target %q: write %s:///SERVICE, with three slashes", coord.ErrInvalid, target.URL.Redacted(), Scheme)
	}
	ctx, cancel := context.WithCancel(context.Background())
	w := &watcher{stop: cancel}
	w.running.Go(func() { b.follow(ctx, target.Endpoint(), conn) })
	return w, nil
}

func (b builder) follow(ctx context.Context, service string, conn resolver.ClientConn) {
	for ctx.Err() == nil {
		for instances, err := range b.registry.Watch(ctx, service) {
			if err == nil {
				// A balancer objects to an empty list. The watch brings the next one unasked.
				_ = conn.UpdateState(stateOf(instances))
			} else if ctx.Err() == nil {
				conn.ReportError(err)
			}
			if errors.Is(err, coord.ErrClosed) {
				return
			}
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
		}
	}
}

func stateOf(instances []coord.Instance) (state resolver.State) {
	// An instance that died is listed beside its successor until its session ends.
	seen := make(map[string]bool, len(instances))
	for _, instance := range instances {
		if instance.Addr != "" && !seen[instance.Addr] {
			seen[instance.Addr] = true
			address := resolver.Address{Addr: instance.Addr}
			state.Addresses = append(state.Addresses, address)
			state.Endpoints = append(state.Endpoints, resolver.Endpoint{Addresses: []resolver.Address{address}})
		}
	}
	return state
}

type watcher struct {
	stop    context.CancelFunc
	running sync.WaitGroup
}

// ResolveNow has nothing to do: the watch is always up to date.
func (*watcher) ResolveNow(resolver.ResolveNowOptions) {}

func (w *watcher) Close() {
	w.stop()
	w.running.Wait()
}
