package migrate

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/recipes"
)

type queue struct {
	*handle[coord.Queue]
	name string
}

// Queue implements coord.Client.
func (c *Client) Queue(name string, opts ...coord.QueueOption) coord.Queue {
	return queue{newHandle(c, func(end coord.Client) coord.Queue { return end.Queue(name, opts...) }), name}
}

func (q queue) Put(ctx context.Context, body []byte, opts ...coord.PutOption) error {
	_, err := q.PutAll(ctx, [][]byte{body}, opts...)
	return err
}

func (q queue) PutAll(ctx context.Context, bodies [][]byte, opts ...coord.PutOption) (in int, err error) {
	due := time.Now().Add(coord.NewPutOptions(opts...).Delay)
	err = q.client.write(ctx, func(ctx context.Context, end *recipes.Client) error {
		// A pause must not add to the delay.
		more, err := q.on(end).PutAll(ctx, bodies[in:], append(opts[:len(opts):len(opts)], coord.Delay(time.Until(due)))...)
		in += more
		return err
	})
	return in, err
}

func (q queue) Take(ctx context.Context) (coord.Delivery, error) {
	ds, err := q.TakeUpTo(ctx, 1)
	if err != nil {
		return nil, err
	}
	return ds[0], nil
}

func (q queue) TakeUpTo(ctx context.Context, n int) (ds []coord.Delivery, err error) {
	err = q.client.write(ctx, func(ctx context.Context, end *recipes.Client) (err error) {
		if ds, err = q.on(end).TakeUpTo(ctx, n); end == q.client.view().from {
			for i, d := range ds {
				ds[i] = q.client.track(q, d.(recipes.Claim))
			}
		}
		return err
	})
	return ds, err
}

func (q queue) AckAll(ctx context.Context, ds []coord.Delivery) error {
	var tracked []*delivery
	var direct []coord.Delivery
	for _, d := range ds {
		if own := deliveryOf(d); own != nil {
			tracked = append(tracked, own)
		} else {
			direct = append(direct, d)
		}
	}
	var err error
	if len(direct) > 0 || len(ds) == 0 {
		err = q.client.read(ctx, func(ctx context.Context, end *recipes.Client) error { return q.on(end).AckAll(ctx, direct) })
	}
	if len(tracked) == 0 || errors.Is(err, coord.ErrInvalid) {
		return err
	}
	return errors.Join(err, q.ackTracked(ctx, tracked))
}

func (q queue) Stats(ctx context.Context) (stats coord.QueueStats, err error) {
	err = q.client.read(ctx, func(ctx context.Context, end *recipes.Client) (err error) {
		stats, err = q.on(end).Stats(ctx)
		return err
	})
	return stats, err
}

func (q queue) Dead(ctx context.Context) iter.Seq2[coord.DeadItem, error] {
	return func(yield func(coord.DeadItem, error) bool) {
		var last string
		flow.Finish(yield, q.client.read(ctx, func(ctx context.Context, end *recipes.Client) error {
			return drain(q.on(end).Dead(ctx), func(item coord.DeadItem, _ bool) bool {
				if item.ID <= last { // they come in the order of their IDs
					return true
				}
				last = item.ID
				return yield(item, nil)
			})
		}))
	}
}

func (q queue) Redrive(ctx context.Context, ids ...string) error {
	interrupted := false
	return q.client.write(ctx, func(ctx context.Context, end *recipes.Client) error {
		if !interrupted || len(ids) <= 1 {
			interrupted = true
			return q.on(end).Redrive(ctx, ids...)
		}
		for _, id := range ids { // some are back in line already
			if err := q.on(end).Redrive(ctx, id); err != nil && !errors.Is(err, coord.ErrNotFound) {
				return err
			}
		}
		return nil
	})
}
