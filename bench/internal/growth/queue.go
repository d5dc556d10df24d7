package growth

import (
	"context"
	"fmt"
	"time"

	"github.com/coordkit/coordkit/bench/internal/workload"
	"github.com/coordkit/coordkit/coord"
)

const (
	queueName = "queue"
	// timedTakes crosses the end of a bucket or two.
	timedTakes = 300
)

func fill(ctx context.Context, q coord.Queue, first, n int, opts ...coord.PutOption) error {
	const step = 10_000
	for done := 0; done < n; done += step {
		if _, err := q.PutAll(ctx, workload.Items(first+done, min(step, n-done)), opts...); err != nil {
			return err
		}
	}
	return nil
}

func readyBacklog(ctx context.Context, p *probe, size int) error {
	return p.consumeAfter(ctx, func(q coord.Queue) error { return fill(ctx, q, 0, max(size, timedTakes+1)) })
}

func delayedBacklog(ctx context.Context, p *probe, size int) error {
	return p.consumeAfter(ctx, func(q coord.Queue) error {
		if err := fill(ctx, q, timedTakes+1, size, coord.Delay(time.Hour)); err != nil {
			return err
		}
		return fill(ctx, q, 0, timedTakes+1)
	})
}

func deadBacklog(ctx context.Context, p *probe, size int) error {
	return p.consumeAfter(ctx, func(q coord.Queue) error {
		if err := fill(ctx, q, timedTakes+1, size); err != nil {
			return err
		}
		for buried := 0; buried < size; {
			ds, err := q.TakeUpTo(ctx, 1000)
			if err != nil {
				return err
			}
			if err := workload.Each(len(ds), func(i int) error { return ds[i].Nack(ctx, coord.Bury("dead")) }); err != nil {
				return err
			}
			buried += len(ds)
		}
		return fill(ctx, q, 0, timedTakes+1)
	})
}

// consumeAfter measures a new consumer of a queue whose ready items count from 0.
func (p *probe) consumeAfter(ctx context.Context, prepare func(coord.Queue) error) error {
	producer, err := p.open(ctx, p.Direct)
	if err != nil {
		return err
	}
	if err := p.once("building the backlog", func() error { return prepare(producer.Queue(queueName)) }); err != nil {
		return err
	}
	before := liveMiB()
	consumer, err := p.open(ctx, p.Metered)
	if err != nil {
		return err
	}
	q, next, most := consumer.Queue(queueName), 0, 0
	take := func(int) error {
		received := p.Received()
		d, err := q.Take(ctx)
		if err != nil {
			return err
		}
		if got := workload.NumberOf(d.Body()); got != next {
			return fmt.Errorf("took item %d, want %d", got, next)
		}
		next, most = next+1, max(most, p.Received()-received)
		return d.Ack(ctx)
	}
	if err := p.once("first take and ack", func() error { return take(0) }); err != nil {
		return err
	}
	if err := p.repeat("take and ack", timedTakes, take); err != nil {
		return err
	}
	p.note("most received for one take", float64(most)/1024, "KiB")
	p.note("the consumer's memory", liveMiB()-before, "MiB")
	return nil
}
