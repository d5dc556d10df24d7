package faults

import (
	"context"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/testserver"
)

// The peers run with their default settings. go-zookeeper's Lock says nothing of a loss, so it is tried with each of
// the two events of its connection that a careful user could act on.
const (
	zkPeer     = "go-zookeeper"
	waryZKPeer = "go-zookeeper, quitting on disconnect"
	etcdPeer   = "concurrency.Mutex"
)

func peersOf(kind testserver.Kind) []subject {
	if kind == testserver.ZooKeeper {
		return []subject{{fairLock, kind, zkPeer}, {fairLock, kind, waryZKPeer}}
	}
	return []subject{{fairLock, kind, etcdPeer}}
}

// A peerClient has only Lock(name).Acquire and Close.
type peerClient struct {
	coord.Client
	acquire func(ctx context.Context, path string) (coord.Hold, error)
	close   func()
	root    string
}

func (c peerClient) Lock(name string, _ ...coord.LockOption) coord.Lock {
	return peerLock{client: c, path: c.root + "/locks/" + name}
}

func (c peerClient) Close() error {
	c.close()
	return nil
}

type peerLock struct {
	coord.Lock
	client peerClient
	path   string
}

func (l peerLock) Acquire(ctx context.Context) (coord.Hold, error) {
	return l.client.acquire(ctx, l.path)
}

type peerHold struct {
	ctx    context.Context
	unlock func(context.Context) error
}

func (h peerHold) Context() context.Context          { return h.ctx }
func (h peerHold) Token() int64                      { return 0 }
func (h peerHold) Release(ctx context.Context) error { return h.unlock(ctx) }

func openPeer(peer string, a address) (coord.Client, error) {
	switch peer {
	case zkPeer:
		return openZKPeer(a, zk.StateExpired)
	case waryZKPeer:
		return openZKPeer(a, zk.StateDisconnected)
	}
	return openEtcdPeer(a)
}

func openZKPeer(a address, loss zk.State) (coord.Client, error) {
	var mu sync.Mutex
	var holds []context.CancelFunc
	conn, err := dialZooKeeper(a, func(event zk.Event) {
		mu.Lock()
		defer mu.Unlock()
		if event.Type == zk.EventSession && event.State == loss {
			for _, cancel := range holds {
				cancel()
			}
		}
	})
	if err != nil {
		return nil, err
	}
	open, markClosed := context.WithCancel(context.Background())
	acquire := func(_ context.Context, path string) (coord.Hold, error) { // it takes no deadline
		lock := zk.NewLock(conn, path, zk.WorldACL(zk.PermAll))
		if err := abandonable(open, lock.Lock); err != nil {
			return nil, err
		}
		mu.Lock()
		defer mu.Unlock()
		held, cancel := context.WithCancel(context.Background())
		holds = append(holds, cancel)
		return peerHold{held, func(ctx context.Context) error { return abandonable(ctx, lock.Unlock) }}, nil
	}
	return peerClient{acquire: acquire, close: func() { conn.Close(); markClosed() }, root: a.Root}, nil
}

// abandonable is for go-zookeeper's calls, which can hang for ever, even after Close.
func abandonable(ctx context.Context, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func openEtcdPeer(a address) (coord.Client, error) {
	client, err := dialEtcd(a)
	if err != nil {
		return nil, err
	}
	var session *concurrency.Session
	acquire := func(ctx context.Context, path string) (_ coord.Hold, err error) {
		if session == nil || session.Ctx().Err() != nil {
			if session, err = concurrency.NewSession(client, concurrency.WithTTL(int(a.TTL/time.Second))); err != nil {
				return nil, err
			}
		}
		mutex := concurrency.NewMutex(session, path)
		if err := mutex.Lock(ctx); err != nil {
			return nil, err
		}
		return peerHold{session.Ctx(), mutex.Unlock}, nil
	}
	return peerClient{acquire: acquire, close: func() { client.Close() }, root: a.Root}, nil
}
