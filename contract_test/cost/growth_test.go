package cost_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/coordkit/coordkit/coord"
)

func TestAReleaseAmongAThousandWaitersWakesOne(t *testing.T) {
	metered(t, func(t *testing.T, m *meter) {
		const waiters = 1000
		ctx, granted := t.Context(), make(chan coord.Hold, waiters)
		holder := must(m.client().Lock("a").Acquire(ctx))
		// Only waiters of different clients are sure to wait in the store.
		for range waiters {
			lock := m.client().Lock("a")
			go func() {
				if hold, err := lock.Acquire(ctx); err == nil {
					granted <- hold
				}
			}()
		}
		handOff := func() cost {
			return m.measure(func() {
				check(holder.Release(ctx))
				holder = <-granted
			})
		}
		// A holder that never waited does not know that its line is busy.
		assert.Equal(t, cost{Writes: 1, Wakes: 1, Reads: 1, Trips: 2}, handOff())
		for range 5 {
			assert.Equal(t, cost{Writes: 1, Wakes: 1, Trips: 1}, handOff())
		}
		assert.Empty(t, granted)
	})
}

func TestFailoverIsOneWriteAndOneNotification(t *testing.T) {
	metered(t, func(t *testing.T, m *meter) {
		ctx, successor := t.Context(), m.client().Election("a")
		leader := must(m.client().Election("a").Campaign(ctx, "first"))
		elected := crowd(1, func(int) error { return errorOf(successor.Campaign(ctx, "second")) })
		m.expect(cost{Writes: 1, Wakes: 1, Trips: 1}, "failover", func() error {
			check(leader.Release(ctx))
			return elected()[0]
		})
	})
}

// count adds each item of a watch to seen.
func count[T any](watch iter.Seq2[T, error], seen *atomic.Int64) {
	for _, err := range watch {
		if err == nil {
			seen.Add(1)
		}
	}
}

func TestAThousandWatchersShareOneWatch(t *testing.T) {
	metered(t, func(t *testing.T, m *meter) {
		const watchers = 1000
		config, writer := m.client().Config(), m.bystander().Config()
		open := func() (n int) {
			settle()
			m.note(func() { n = m.watching })
			return n
		}
		before := open()
		ctx, stop := context.WithCancel(t.Context())
		var seen atomic.Int64
		start := m.measure(func() {
			for range watchers {
				go count(config.Watch(ctx, "key"), &seen)
			}
		})
		assert.LessOrEqual(t, start.Watches+start.Reads, 2, "those who came during the first read share a second")
		assert.Equal(t, before+1, open())
		assert.Equal(t, cost{Updates: 1}, m.measure(func() { must(writer.Set(ctx, "key", nil)) }))
		assert.EqualValues(t, 2*watchers, seen.Load())
		stop()
		assert.Equal(t, before, open())
	})
}

func fillTree(ctx context.Context, config coord.ConfigWatch, keys []string) {
	for some := range slices.Chunk(keys, coord.MaxOps) {
		check(config.Apply(ctx, setOps(some)...))
	}
}

func TestOneChangeBringsOneNode(t *testing.T) {
	metered(t, func(t *testing.T, m *meter) {
		ctx, c, writer := t.Context(), m.client(), m.bystander()
		fillTree(ctx, writer.Config(), numbered("dir/", 500))
		register := func(id string) {
			must(writer.Registry().Register(ctx, "a", coord.Instance{ID: id, Addr: "127.0.0.1:80"}))
		}
		for _, id := range numbered("", 100) {
			register(id)
		}
		var seen atomic.Int64
		go count(c.Config().WatchTree(ctx, "dir"), &seen)
		go count(c.Registry().Watch(ctx, "a"), &seen)
		for name, change := range map[string]func(){
			"key":      func() { must(writer.Config().Set(ctx, "dir/7", nil)) },
			"instance": func() { register("new") },
		} {
			assert.Equal(t, cost{Updates: 1}, m.measure(change), name)
			assert.Equal(t, 1, m.nodes, name)
		}
		assert.EqualValues(t, 4, seen.Load())
	})
}

// The heartbeat is the backend's, so the recipes have nothing to send.
func TestAWaitingClientAsksForNothing(t *testing.T) {
	metered(t, func(t *testing.T, m *meter) {
		ctx, c := t.Context(), m.client()
		must(c.Lock("a").Acquire(ctx))
		must(c.Registry().Register(ctx, "a", coord.Instance{Addr: "127.0.0.1:80"}))
		must(c.IDGen("a", coord.Block(10)).Next(ctx))
		var seen atomic.Int64
		go count(c.Config().Watch(ctx, "key"), &seen)
		ended := make(chan error, 2)
		go func() { ended <- errorOf(c.Lock("a").Acquire(ctx)) }()
		go func() { ended <- errorOf(c.Queue("a").Take(ctx)) }()
		time.Sleep(time.Second)
		spent := m.measure(func() { time.Sleep(time.Hour) })
		spent.Trips = 0
		assert.Zero(t, spent)
		assert.Empty(t, ended)
	})
}

func TestATakeDoesNotReadTheBacklog(t *testing.T) {
	const backlog, ready = 8_000, 20
	for name, prepare := range map[string]func(context.Context, coord.Queue){
		"ready": func(ctx context.Context, q coord.Queue) { fill(ctx, q, backlog) },
		"delayed": func(ctx context.Context, q coord.Queue) {
			fill(ctx, q, backlog, coord.Delay(time.Hour))
		},
		"dead": func(ctx context.Context, q coord.Queue) {
			fill(ctx, q, backlog)
			for buried := 0; buried < backlog; {
				ds := must(q.TakeUpTo(ctx, 200))
				check(errors.Join(together(len(ds), func(i int) error { return ds[i].Nack(ctx, coord.Bury("dead")) })...))
				buried += len(ds)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			metered(t, func(t *testing.T, m *meter) {
				ctx, producer, q := t.Context(), m.bystander().Queue("a"), m.client().Queue("a")
				prepare(ctx, producer)
				fill(ctx, producer, ready)
				assert.Equal(t, cost{Writes: 2, Trips: 2}, cheapest(func() cost {
					spent := m.measure(func() { check(must(q.Take(ctx)).Ack(ctx)) })
					// A bucket's size is random, with a mean of a few hundred.
					assert.Less(t, m.nodes, backlog, "nodes read")
					return spent
				}))
			})
		})
	}
}

func TestACrowdOfOneClientSharesItsListings(t *testing.T) {
	metered(t, func(t *testing.T, m *meter) {
		const waiters = 200
		ctx, lock := t.Context(), m.client().Lock("a")
		holder := must(lock.Acquire(ctx))
		var served func() []error
		lineUp := m.measure(func() {
			served = crowd(waiters, func(int) error {
				return coord.WithLock(ctx, lock, func(context.Context, coord.Hold) error { return nil })
			})
		})
		drain := m.measure(func() {
			check(holder.Release(ctx))
			check(errors.Join(served()...))
		})
		assert.Less(t, lineUp.Waits, waiters/4)
		assert.Less(t, lineUp.Reads+drain.Reads, waiters/4)
	})
}
