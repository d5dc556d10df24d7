package side

import (
	"context"
	"errors"
	"io"
	"log"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/coordkit/coordkit/bench/internal/workload"
)

var anyone = zk.WorldACL(zk.PermAll)

// opsPerWrite fits both stores' transactions.
const opsPerWrite = 125

// ZooKeeper is go-zookeeper's Lock, and the plain client where it has no recipe.
func ZooKeeper(target Target) workload.Dial {
	return func(context.Context) (workload.Client, error) { return dialZooKeeper(target) }
}

type zooKeeper struct {
	conn *zk.Conn
	root string
}

func dialZooKeeper(target Target) (zooKeeper, error) {
	conn, _, err := zk.Connect([]string{target.Addr}, 30*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return zooKeeper{}, err
	}
	z := zooKeeper{conn, target.Root}
	if err = z.ensure(z.root); err != nil {
		conn.Close()
	}
	return z, err
}

func (z zooKeeper) ensure(path string) error {
	if _, err := z.conn.Create(path, nil, 0, anyone); !errors.Is(err, zk.ErrNodeExists) {
		return err
	}
	return nil
}

func (z zooKeeper) children(path string) (int, error) {
	_, stat, err := z.conn.Exists(path)
	if err != nil {
		return 0, err
	}
	return int(stat.NumChildren), nil
}

func (z zooKeeper) Lock(_ context.Context, name string) (workload.Acquire, error) {
	lock := zk.NewLock(z.conn, z.root+"/"+name, anyone)
	unlock := func(context.Context) error { return lock.Unlock() }
	return func(context.Context) (workload.Release, error) { return unlock, lock.Lock() }, nil
}

// Election is the lock: ZooKeeper's two recipes are the same.
func (z zooKeeper) Election(ctx context.Context, name string) (workload.Acquire, error) {
	return z.Lock(ctx, name)
}

func (z zooKeeper) Contenders(_ context.Context, name string) (int, error) {
	return z.children(z.root + "/" + name)
}

// IDs are the zxids of writes to one node. That is one write for each, where a
// sequential node that is deleted again takes two.
func (z zooKeeper) IDs(context.Context) (func(context.Context) (int64, error), error) {
	path := z.root + "/ids"
	return func(context.Context) (int64, error) {
		stat, err := z.conn.Set(path, nil, -1)
		if err != nil {
			return 0, err
		}
		return stat.Mzxid, nil
	}, z.ensure(path)
}

func (z zooKeeper) Set(_ context.Context, value []byte) error {
	_, err := z.conn.Set(z.root+"/key", value, -1)
	if errors.Is(err, zk.ErrNoNode) {
		_, err = z.conn.Create(z.root+"/key", value, 0, anyone)
	}
	return err
}

func (z zooKeeper) Watch(ctx context.Context, seen func([]byte)) error {
	for {
		value, _, changed, err := z.conn.GetW(z.root + "/key")
		if err != nil {
			return err
		}
		seen(value)
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (z zooKeeper) Close() error {
	z.conn.Close()
	return nil
}

// ClearZooKeeper deletes the target's root and all below it.
func ClearZooKeeper(_ context.Context, target Target) error {
	z, err := dialZooKeeper(target)
	if err != nil {
		return err
	}
	defer z.Close()
	return z.remove([]string{z.root})
}

func (z zooKeeper) remove(paths []string) error {
	for some := range slices.Chunk(paths, opsPerWrite) {
		deletes := make([]any, len(some))
		for i, path := range some {
			deletes[i] = &zk.DeleteRequest{Path: path, Version: -1}
		}
		if _, err := z.conn.Multi(deletes...); err == nil { // all were leaves
			continue
		}
		for _, path := range some {
			if err := z.removeFolder(path); err != nil && !errors.Is(err, zk.ErrNoNode) { // the server reaps containers
				return err
			}
		}
	}
	return nil
}

func (z zooKeeper) removeFolder(path string) error {
	children, _, err := z.conn.Children(path)
	if err != nil {
		return err
	}
	for i, name := range children {
		children[i] = path + "/" + name
	}
	if err := z.remove(children); err != nil {
		return err
	}
	return z.conn.Delete(path, -1)
}
