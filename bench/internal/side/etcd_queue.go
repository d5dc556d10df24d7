package side

import (
	"context"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
	recipe "go.etcd.io/etcd/client/v3/experimental/recipes"

	"github.com/coordkit/coordkit/bench/internal/workload"
)

// An etcdQueue deletes an item as it takes it, so the item is lost if its consumer dies.
type etcdQueue struct {
	*etcd
	stock *recipe.Queue
	path  string
}

func (e *etcd) Queue(context.Context) (workload.Queue, error) {
	path := e.root + "/queue"
	return etcdQueue{e, recipe.NewQueue(e.client, path), path}, nil
}

func (q etcdQueue) Put(_ context.Context, body []byte) error { return q.stock.Enqueue(string(body)) }

func (q etcdQueue) Fill(ctx context.Context, bodies [][]byte) error {
	for some := range slices.Chunk(bodies, opsPerWrite) {
		puts := make([]clientv3.Op, len(some))
		for i, body := range some {
			puts[i] = clientv3.OpPut(fmt.Sprintf("%s/%019d", q.path, workload.NumberOf(body)), string(body))
		}
		if _, err := q.client.Txn(ctx).Then(puts...).Commit(); err != nil {
			return err
		}
	}
	return nil
}

func (q etcdQueue) Len(ctx context.Context) (int, error) { return q.count(ctx, q.path) }

// Consume is the stock Dequeue for one item. That has no batches, so for more it
// reads the first keys and owns what its delete of their range returns.
func (q etcdQueue) Consume(ctx context.Context, n int) (bodies [][]byte, err error) {
	if n == 1 {
		body, err := q.stock.Dequeue()
		return [][]byte{[]byte(body)}, err
	}
	for len(bodies) == 0 {
		head, err := q.client.Get(ctx, q.path+"/", clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithLimit(int64(n)))
		if err != nil {
			return nil, err
		}
		if len(head.Kvs) == 0 {
			return nil, errRanDry
		}
		first, last := string(head.Kvs[0].Key), string(head.Kvs[len(head.Kvs)-1].Key)
		deleted, err := q.client.Delete(ctx, first, clientv3.WithRange(last+"\x00"), clientv3.WithPrevKV())
		if err != nil {
			return nil, err
		}
		for _, kv := range deleted.PrevKvs {
			bodies = append(bodies, kv.Value)
		}
	}
	return bodies, nil
}
