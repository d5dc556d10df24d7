package side

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/coordkit/coordkit/bench/internal/workload"
)

// A zooKeeperQueue is the documented recipe: read the lowest child, and own it by
// deleting it. So an item is lost if its consumer dies. A client's workers share
// one listing, which is read again only when it is used up.
type zooKeeperQueue struct {
	zooKeeper
	path string

	mu     sync.Mutex
	listed []string
}

func (z zooKeeper) Queue(context.Context) (workload.Queue, error) {
	q := &zooKeeperQueue{zooKeeper: z, path: z.root + "/queue"}
	return q, z.ensure(q.path)
}

func (q *zooKeeperQueue) Put(_ context.Context, body []byte) error {
	_, err := q.conn.Create(q.path+"/qn-", body, zk.FlagSequence, anyone)
	return err
}

func (q *zooKeeperQueue) Fill(_ context.Context, bodies [][]byte) error {
	for some := range slices.Chunk(bodies, opsPerWrite) {
		creates := make([]any, len(some))
		for i, body := range some {
			creates[i] = &zk.CreateRequest{Path: q.path + "/qn-", Data: body, Acl: anyone, Flags: zk.FlagSequence}
		}
		if _, err := q.conn.Multi(creates...); err != nil {
			return err
		}
	}
	return nil
}

func (q *zooKeeperQueue) Len(context.Context) (int, error) { return q.children(q.path) }

// Consume pipelines its reads and deletes.
func (q *zooKeeperQueue) Consume(_ context.Context, n int) (bodies [][]byte, err error) {
	for len(bodies) == 0 && err == nil {
		var names []string
		if names, err = q.next(n); err != nil {
			return nil, err
		}
		bodies = make([][]byte, len(names))
		err = workload.Each(len(names), func(i int) (err error) {
			bodies[i], err = q.take(q.path + "/" + names[i])
			return err
		})
		bodies = slices.DeleteFunc(bodies, func(body []byte) bool { return body == nil })
	}
	return bodies, err
}

// take returns nil if another client was first.
func (q *zooKeeperQueue) take(path string) ([]byte, error) {
	body, _, err := q.conn.Get(path)
	if err == nil {
		err = q.conn.Delete(path, -1)
	}
	if errors.Is(err, zk.ErrNoNode) {
		return nil, nil
	}
	return body, err
}

func (q *zooKeeperQueue) next(n int) (names []string, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.listed) == 0 {
		if q.listed, _, err = q.conn.Children(q.path); err != nil {
			return nil, err
		}
		if len(q.listed) == 0 {
			return nil, errRanDry
		}
		slices.Sort(q.listed)
	}
	n = min(n, len(q.listed))
	names, q.listed = q.listed[:n], q.listed[n:]
	return names, nil
}

var errRanDry = errors.New("the backlog ran out")
