// Package side puts coordkit and each of its peers behind workload.Client.
package side

import (
	"context"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/bench/internal/workload"
	"github.com/coordkit/coordkit/coord"
)

// A Target is where one trial works.
type Target struct {
	Scheme, Addr string
	// Root is one level deep, and need not exist.
	Root string
}

// URL is the target as coordkit.Open takes it.
func (t Target) URL() string { return t.Scheme + "://" + t.Addr + t.Root }

// Coordkit runs with its default settings.
func Coordkit(target Target) workload.Dial {
	return func(ctx context.Context) (workload.Client, error) {
		client, err := coordkit.Open(ctx, target.URL())
		return kit{client}, err
	}
}

type kit struct{ client coord.Client }

func releaseOf(hold coord.Hold, err error) (workload.Release, error) {
	if err != nil {
		return nil, err
	}
	return hold.Release, nil
}

func (k kit) Lock(_ context.Context, name string) (workload.Acquire, error) {
	lock := k.client.Lock(name)
	return func(ctx context.Context) (workload.Release, error) { return releaseOf(lock.Acquire(ctx)) }, nil
}

func (k kit) Election(_ context.Context, name string) (workload.Acquire, error) {
	election := k.client.Election(name)
	return func(ctx context.Context) (workload.Release, error) { return releaseOf(election.Campaign(ctx, name)) }, nil
}

func (k kit) Contenders(ctx context.Context, name string) (int, error) {
	contenders, err := k.client.Lock(name).Contenders(ctx)
	return len(contenders), err
}

func (k kit) IDs(context.Context) (func(context.Context) (int64, error), error) {
	return k.client.IDGen("ids").Next, nil
}

func (k kit) Set(ctx context.Context, value []byte) error {
	_, err := k.client.Config().Set(ctx, "key", value)
	return err
}

func (k kit) Watch(ctx context.Context, seen func([]byte)) error {
	for event, err := range k.client.Config().Watch(ctx, "key") {
		if err != nil {
			return err
		}
		seen(event.Value)
	}
	return nil
}

func (k kit) Close() error { return k.client.Close() }

func (k kit) Queue(context.Context) (workload.Queue, error) {
	return kitQueue{k.client.Queue("queue")}, nil
}

type kitQueue struct{ queue coord.Queue }

func (q kitQueue) Put(ctx context.Context, body []byte) error { return q.queue.Put(ctx, body) }

func (q kitQueue) Fill(ctx context.Context, bodies [][]byte) error {
	_, err := q.queue.PutAll(ctx, bodies)
	return err
}

func (q kitQueue) Consume(ctx context.Context, n int) ([][]byte, error) {
	if n == 1 {
		d, err := q.queue.Take(ctx)
		if err != nil {
			return nil, err
		}
		return [][]byte{d.Body()}, d.Ack(ctx)
	}
	ds, err := q.queue.TakeUpTo(ctx, n)
	if err != nil {
		return nil, err
	}
	bodies := make([][]byte, len(ds))
	for i, d := range ds {
		bodies[i] = d.Body()
	}
	return bodies, q.queue.AckAll(ctx, ds)
}

func (q kitQueue) Len(ctx context.Context) (int, error) {
	stats, err := q.queue.Stats(ctx)
	return stats.Ready + stats.Taken + stats.Delayed + stats.Dead, err
}
