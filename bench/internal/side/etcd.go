package side

import (
	"context"
	"errors"
	"fmt"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"

	"github.com/coordkit/coordkit/bench/internal/workload"
)

// Etcd is etcd's concurrency and experimental/recipes packages, and the plain
// client where they have no recipe.
func Etcd(target Target) workload.Dial {
	return func(context.Context) (workload.Client, error) { return dialEtcd(target) }
}

type etcd struct {
	client *clientv3.Client
	root   string

	mu       sync.Mutex
	sessions []*concurrency.Session
}

func dialEtcd(target Target) (*etcd, error) {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{target.Addr}, Logger: zap.NewNop()})
	return &etcd{client: client, root: target.Root}, err
}

// newSession is called for each contender: two Mutexes of one session do not exclude each other.
func (e *etcd) newSession() (*concurrency.Session, error) {
	session, err := concurrency.NewSession(e.client)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sessions = append(e.sessions, session)
	return session, nil
}

func (e *etcd) Lock(_ context.Context, name string) (workload.Acquire, error) {
	session, err := e.newSession()
	if err != nil {
		return nil, err
	}
	mutex := concurrency.NewMutex(session, e.root+"/"+name)
	return func(ctx context.Context) (workload.Release, error) { return mutex.Unlock, mutex.Lock(ctx) }, nil
}

// Locks puts a key in each line and lists it, and checks nothing.
func (e *etcd) Locks(_ context.Context, n int) (workload.Acquire, error) {
	session, err := e.newSession()
	if err != nil {
		return nil, err
	}
	var joins, leaves []clientv3.Op
	for i := range n {
		line := fmt.Sprintf("%s/%d/", e.root, i)
		joins = append(joins, clientv3.OpPut(line+"me", "", clientv3.WithLease(session.Lease())), clientv3.OpGet(line, clientv3.WithPrefix(), clientv3.WithKeysOnly()))
		leaves = append(leaves, clientv3.OpDelete(line+"me"))
	}
	commit := func(ctx context.Context, ops []clientv3.Op) error {
		_, err := e.client.Txn(ctx).Then(ops...).Commit()
		return err
	}
	release := func(ctx context.Context) error { return commit(ctx, leaves) }
	return func(ctx context.Context) (workload.Release, error) { return release, commit(ctx, joins) }, nil
}

func (e *etcd) Election(_ context.Context, name string) (workload.Acquire, error) {
	session, err := e.newSession()
	if err != nil {
		return nil, err
	}
	election := concurrency.NewElection(session, e.root+"/"+name)
	return func(ctx context.Context) (workload.Release, error) {
		return election.Resign, election.Campaign(ctx, name)
	}, nil
}

func (e *etcd) count(ctx context.Context, folder string) (int, error) {
	reply, err := e.client.Get(ctx, folder+"/", clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		return 0, err
	}
	return int(reply.Count), nil
}

func (e *etcd) Contenders(ctx context.Context, name string) (int, error) {
	return e.count(ctx, e.root+"/"+name)
}

// IDs are the revisions of writes to one key: one write for each, and no retries.
func (e *etcd) IDs(context.Context) (func(context.Context) (int64, error), error) {
	return func(ctx context.Context) (int64, error) {
		reply, err := e.client.Put(ctx, e.root+"/ids", "")
		if err != nil {
			return 0, err
		}
		return reply.Header.Revision, nil
	}, nil
}

func (e *etcd) Set(ctx context.Context, value []byte) error {
	_, err := e.client.Put(ctx, e.root+"/key", string(value))
	return err
}

func (e *etcd) Watch(ctx context.Context, seen func([]byte)) error {
	present, err := e.client.Get(ctx, e.root+"/key")
	if err != nil {
		return err
	}
	changes := e.client.Watch(ctx, e.root+"/key", clientv3.WithRev(present.Header.Revision+1))
	for _, kv := range present.Kvs {
		seen(kv.Value)
	}
	for reply := range changes {
		if err := reply.Err(); err != nil {
			return err
		}
		for _, event := range reply.Events {
			seen(event.Kv.Value)
		}
	}
	return ctx.Err()
}

// Close revokes the leases, which would otherwise expire during a later trial.
func (e *etcd) Close() error {
	err := workload.Each(len(e.sessions), func(i int) error { return e.sessions[i].Close() })
	return errors.Join(err, e.client.Close())
}

// ClearEtcd deletes all below the target's root.
func ClearEtcd(ctx context.Context, target Target) error {
	e, err := dialEtcd(target)
	if err != nil {
		return err
	}
	_, err = e.client.Delete(ctx, e.root+"/", clientv3.WithPrefix())
	return errors.Join(err, e.Close())
}
