package otelcoord

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/coordkit/coordkit/coord"
)

type queue struct {
	coord.Queue
	subject
}

func (q queue) Put(ctx context.Context, body []byte, opts ...coord.PutOption) error {
	return q.do(ctx, "Put", func(ctx context.Context) error { return q.Queue.Put(ctx, body, opts...) })
}

func (q queue) PutAll(ctx context.Context, bodies [][]byte, opts ...coord.PutOption) (int, error) {
	return call(ctx, q.subject, "PutAll", func(ctx context.Context) (int, error) { return q.Queue.PutAll(ctx, bodies, opts...) })
}

func (q queue) Take(ctx context.Context) (coord.Delivery, error) {
	inner, err := measure(ctx, q.subject, q.waits, "Take", q.Queue.Take)
	if err != nil {
		return nil, err
	}
	return q.newDelivery(inner), nil
}

func (q queue) TakeUpTo(ctx context.Context, n int) ([]coord.Delivery, error) {
	ds, err := measure(ctx, q.subject, q.waits, "TakeUpTo", func(ctx context.Context) ([]coord.Delivery, error) { return q.Queue.TakeUpTo(ctx, n) })
	for i, inner := range ds {
		ds[i] = q.newDelivery(inner)
	}
	return ds, err
}

func (q queue) AckAll(ctx context.Context, ds []coord.Delivery) error {
	var own []*delivery
	inner := slices.Clone(ds)
	for i := range ds {
		if d, ok := ds[i].(*delivery); ok {
			d.tenure.settling.Store(true)
			own, inner[i] = append(own, d), d.Delivery
		}
	}
	err := q.do(ctx, "AckAll", func(ctx context.Context) error { return q.Queue.AckAll(ctx, inner) })
	someLost := errors.Is(err, coord.ErrLost)
	for _, d := range own {
		if someLost {
			d.tenure.settled(d.Delivery.Ack(ctx)) // a repeated Ack only gives that item's result
		} else {
			d.tenure.settled(err)
		}
	}
	return err
}

func (q queue) Stats(ctx context.Context) (coord.QueueStats, error) {
	return call(ctx, q.subject, "Stats", q.Queue.Stats)
}

func (q queue) Redrive(ctx context.Context, ids ...string) error {
	return q.do(ctx, "Redrive", func(ctx context.Context) error { return q.Queue.Redrive(ctx, ids...) })
}

type delivery struct {
	coord.Delivery
	tenure    tenure
	following sync.Once
}

func (q queue) newDelivery(inner coord.Delivery) coord.Delivery {
	return &delivery{Delivery: inner, tenure: tenure{subject: q.subject, right: inner, began: time.Now()}}
}

// Context costs the store a watch, so it is followed only if the consumer asks for it.
func (d *delivery) Context() context.Context {
	d.following.Do(d.tenure.follow)
	return d.Delivery.Context()
}

func (d *delivery) Ack(ctx context.Context) error { return d.tenure.settle(ctx, "Ack", d.Delivery.Ack) }

func (d *delivery) Nack(ctx context.Context, opts ...coord.NackOption) error {
	return d.tenure.settle(ctx, "Nack", func(ctx context.Context) error { return d.Delivery.Nack(ctx, opts...) })
}

// depthTimeout keeps a store that does not answer from holding up the program's other metrics.
const depthTimeout = 3 * time.Second

func observeDepths(meter metric.Meter, client coord.Client, names []string) (metric.Registration, error) {
	depth, err := meter.Int64ObservableGauge("coordkit.queue.depth", metric.WithDescription("Items in a queue."), metric.WithUnit("{item}"))
	if err != nil {
		return nil, err
	}
	return meter.RegisterCallback(func(ctx context.Context, observer metric.Observer) error {
		ctx, cancel := context.WithTimeout(ctx, depthTimeout)
		defer cancel()
		for _, name := range names {
			stats, err := client.Queue(name).Stats(ctx)
			if err != nil {
				// Returning it would make a periodic reader export nothing at all.
				otel.Handle(err)
				continue
			}
			for state, n := range map[string]int{"ready": stats.Ready, "taken": stats.Taken, "delayed": stats.Delayed, "dead": stats.Dead} {
				observer.ObserveInt64(depth, int64(n), metric.WithAttributes(nameKey.String(name), stateKey.String(state)))
			}
		}
		return nil
	}, depth)
}
