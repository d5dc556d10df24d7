package main

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/coordkit/coordkit/bench/internal/backends"
	"github.com/coordkit/coordkit/bench/internal/side"
	"github.com/coordkit/coordkit/bench/internal/workload"
	"github.com/coordkit/coordkit/internal/faultproxy"
	"github.com/coordkit/coordkit/testserver"
)

// A store is a running server and the means to reach it without coordkit.
type store struct {
	*testserver.Server
	scheme string
	plain  func(side.Target) workload.Dial
	clear  func(context.Context, side.Target) error
	roots  []string
}

func startStore(ctx context.Context, kind testserver.Kind) (s *store, err error) {
	s = &store{scheme: "etcd", plain: side.Etcd, clear: side.ClearEtcd}
	if kind == testserver.ZooKeeper {
		s = &store{scheme: "zk", plain: side.ZooKeeper, clear: side.ClearZooKeeper}
	}
	s.Server, err = testserver.Start(ctx, kind, backends.Options(kind)...)
	return s, err
}

// via calls fn with an address of the server that is roundTrip further away.
func (s *store) via(roundTrip time.Duration, fn func(addr string) error) error {
	if roundTrip == 0 {
		return fn(s.Endpoints()[0])
	}
	proxy, err := faultproxy.Start(s.Endpoints()[0])
	if err != nil {
		return err
	}
	proxy.SetRoundTrip(roundTrip)
	return errors.Join(fn(proxy.Addr()), proxy.Close())
}

// newTarget has a root of its own.
func (s *store) newTarget(addr string) side.Target {
	root := "/bench-" + rand.Text()[:8]
	s.roots = append(s.roots, root)
	return side.Target{Scheme: s.scheme, Addr: addr, Root: root}
}

// close removes the server, or our data if the server is somebody else's.
func (s *store) close() (err error) {
	if len(s.Nodes()) > 0 {
		return s.Close()
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for _, root := range s.roots {
		err = errors.Join(err, s.clear(ctx, side.Target{Addr: s.Endpoints()[0], Root: root}))
	}
	return err
}
