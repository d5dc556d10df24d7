package methods_test

import (
	"slices"
	"testing"
	"time"

	"github.com/coordkit/coordkit/coord"
)

func take(b *testing.B, t timed, q coord.Queue) coord.Delivery {
	return value(t, "Take", func() (coord.Delivery, error) { return q.Take(b.Context()) })
}

func BenchmarkQueue(b *testing.B) {
	onEachWithValues(b, func(b *testing.B, c coord.Client, body []byte) {
		ctx, q := b.Context(), c.Queue("a")
		loop(b, func(t timed) {
			t("Put", func() error { return q.Put(ctx, body) })
			expect(b, value(t, "Stats", func() (coord.QueueStats, error) { return q.Stats(ctx) }), coord.QueueStats{Ready: 1})
			d := take(b, t, q)
			expect(b, len(d.Body()), len(body))
			t("Ack", func() error { return d.Ack(ctx) })
		})
	})
}

// BenchmarkQueueBatch moves 20 items at a time.
func BenchmarkQueueBatch(b *testing.B) {
	onEachWithValues(b, func(b *testing.B, c coord.Client, body []byte) {
		ctx, q, bodies := b.Context(), c.Queue("a"), slices.Repeat([][]byte{body}, 20)
		loop(b, func(t timed) {
			value(t, "PutAll", func() (int, error) { return q.PutAll(ctx, bodies) })
			ds := value(t, "TakeUpTo", func() ([]coord.Delivery, error) { return q.TakeUpTo(ctx, len(bodies)) })
			expect(b, len(ds), len(bodies))
			t("AckAll", func() error { return q.AckAll(ctx, ds) })
		})
	})
}

func BenchmarkQueueRetries(b *testing.B) {
	onEachWithValues(b, func(b *testing.B, c coord.Client, body []byte) {
		ctx, q := b.Context(), c.Queue("a")
		expect(b, q.Put(ctx, body), nil)
		loop(b, func(t timed) {
			nack := func(name string, opts ...coord.NackOption) {
				d := must(q.Take(ctx))
				t(name, func() error { return d.Nack(ctx, opts...) })
			}
			nack("Nack")
			nack("Nack(Uncounted)", coord.Uncounted())
			nack("Nack(After)", coord.After(time.Nanosecond))
			nack("Nack(Bury)", coord.Bury("bad"))
			expect(b, value(t, "Dead", func() (coord.DeadItem, error) { return first(q.Dead(ctx)) }).Reason, "bad")
			t("Redrive", func() error { return q.Redrive(ctx) })
		})
	})
}

// BenchmarkQueueOptions has a Delay of up to a millisecond, which its Take waits out.
func BenchmarkQueueOptions(b *testing.B) {
	for _, option := range []struct {
		name  string
		queue []coord.QueueOption
		put   func(n int, hold coord.Hold) coord.PutOption
	}{
		{name: "MaxAttempts", queue: []coord.QueueOption{coord.MaxAttempts(3)}},
		{name: "AckTimeout", queue: []coord.QueueOption{coord.AckTimeout(time.Minute)}},
		{name: "Priority", put: func(n int, _ coord.Hold) coord.PutOption { return coord.Priority(n % 10) }},
		{name: "Delay", put: func(int, coord.Hold) coord.PutOption { return coord.Delay(time.Nanosecond) }},
		{name: "While", put: func(_ int, hold coord.Hold) coord.PutOption { return coord.While(hold) }},
	} {
		b.Run(option.name, func(b *testing.B) {
			onEach(b, func(b *testing.B, c coord.Client) {
				ctx, q, n := b.Context(), c.Queue("a", option.queue...), 0
				hold := must(c.Lock("a").Acquire(ctx))
				loop(b, func(t timed) {
					var opts []coord.PutOption
					if n++; option.put != nil {
						opts = append(opts, option.put(n, hold))
					}
					t("Put", func() error { return q.Put(ctx, []byte("job"), opts...) })
					d := take(b, t, q)
					t("Context.Err", func() error { return d.Context().Err() })
					t("Ack", func() error { return d.Ack(ctx) })
				})
			})
		})
	}
}
