package cost_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/coordkit/coordkit/coord"
)

// Each call here is alone, so its Trips also show that it never waits for a batch to fill.
var (
	oneWrite = cost{Writes: 1, Trips: 1}
	oneRead  = cost{Reads: 1, Trips: 1}
)

func (m *meter) expect(want cost, what string, call func() error) {
	m.t.Helper()
	assert.Equal(m.t, want, m.measure(func() { assert.NoError(m.t, call(), what) }), what)
}

// costs is expect for a call with a result.
func costs[T any](m *meter, want cost, what string, call func(context.Context) (T, error)) (result T) {
	m.t.Helper()
	m.expect(want, what, func() (err error) {
		result, err = call(m.t.Context())
		return err
	})
	return result
}

func TestALockThatNobodyWantsCostsTwoWrites(t *testing.T) {
	metered(t, func(t *testing.T, m *meter) {
		c := m.client()
		for name, acquire := range map[string]func(context.Context) (coord.Hold, error){
			"Lock":       c.Lock("a").Acquire,
			"TryAcquire": c.Lock("a").TryAcquire,
			"Unfair":     c.Lock("a", coord.Unfair()).Acquire,
			"Read":       c.RWLock("a").Read().Acquire,
			"Write":      c.RWLock("a").Write().Acquire,
			"Semaphore":  c.Semaphore("a", 3).Acquire,
			"Locks":      c.Locks(numbered("", coord.MaxLocks)...).Acquire,
			"Campaign":   func(ctx context.Context) (coord.Hold, error) { return c.Election("a").Campaign(ctx, "me") },
		} {
			hold := costs(m, oneWrite, name, acquire)
			m.expect(oneWrite, "Release after "+name, func() error { return hold.Release(t.Context()) })
		}
	})
}

func TestCostOfLookingAtALine(t *testing.T) {
	metered(t, func(t *testing.T, m *meter) {
		c, other := m.client(), m.bystander()
		must(other.Lock("a").Acquire(t.Context()))
		must(other.Election("a").Campaign(t.Context(), "other"))
		costs(m, oneRead, "Contenders", c.Lock("a").Contenders)
		costs(m, oneRead, "Contenders of Locks", c.Locks(numbered("", coord.MaxLocks)...).Contenders)
		costs(m, cost{Reads: 2, Trips: 2}, "Leader", c.Election("a").Leader)
		assert.Equal(t, cost{Writes: 2, Trips: 2}, m.measure(func() {
			assert.ErrorIs(t, errorOf(c.Lock("a").TryAcquire(t.Context())), coord.ErrHeld)
		}), "TryAcquire of a held lock")
	})
}

func TestCostOfATurn(t *testing.T) {
	metered(t, func(t *testing.T, m *meter) {
		place := costs(m, oneWrite, "Join", m.client().TurnQueue("a").Join)
		costs(m, oneRead, "Ahead", place.Ahead)
		costs(m, oneRead, "Wait", place.Wait)
		m.expect(oneWrite, "Leave", func() error { return place.Leave(t.Context()) })
	})
}

func TestCostOfConfig(t *testing.T) {
	metered(t, func(t *testing.T, m *meter) {
		ctx, c := t.Context(), m.client()
		config, hold := c.Config(), must(c.Lock("a").Acquire(ctx))
		set := func(what string, conds ...coord.Condition) int64 {
			return costs(m, oneWrite, what, func(ctx context.Context) (int64, error) { return config.Set(ctx, "key", nil, conds...) })
		}
		set("Set IfAbsent", coord.IfAbsent())
		set("Set IfVersion", coord.IfVersion(set("Set")))
		set("Set While", coord.While(hold))
		m.expect(oneRead, "Get", func() error { return errorOf(config.Get(ctx, "key")) })
		m.expect(oneWrite, "Delete", func() error { return config.Delete(ctx, "key") })
		m.expect(oneWrite, "Apply", func() error { return config.Apply(ctx, setOps(numbered("dir/", coord.MaxOps))...) })
		m.expect(oneRead, "List", func() error { return errorOf(config.List(ctx, "dir")) })
	})
}

func setOps(keys []string) (ops []coord.Op) {
	for _, key := range keys {
		ops = append(ops, coord.SetOp(key, []byte("value")))
	}
	return ops
}

func TestCostOfTheRegistry(t *testing.T) {
	metered(t, func(t *testing.T, m *meter) {
		ctx, registry := t.Context(), m.client().Registry()
		listed := costs(m, cost{Writes: 1, Watches: 1, Trips: 1}, "Register", func(ctx context.Context) (coord.Registration, error) {
			return registry.Register(ctx, "a", coord.Instance{Addr: "127.0.0.1:80"})
		})
		m.expect(cost{Writes: 1, Reads: 1, Updates: 1, Trips: 2}, "Update", func() error {
			return listed.Update(ctx, coord.Instance{Addr: "127.0.0.1:81"})
		})
		m.expect(oneRead, "Instances", func() error { return errorOf(registry.Instances(ctx, "a")) })
		costs(m, oneRead, "Services", registry.Services)
		m.expect(cost{Writes: 1, Reads: 1, Trips: 2}, "Deregister", func() error { return listed.Deregister(ctx) })
	})
}

func TestCostOfIDs(t *testing.T) {
	metered(t, func(t *testing.T, m *meter) {
		c := m.client()
		costs(m, oneWrite, "a strict ID", c.IDGen("a").Next)
		block := c.IDGen("b", coord.Block(1000))
		must(block.Next(t.Context()))
		m.expect(cost{}, "the IDs of a block", func() error {
			for range 1000 {
				must(block.Next(t.Context()))
			}
			return nil
		})
	})
}

func fill(ctx context.Context, q coord.Queue, n int, opts ...coord.PutOption) {
	must(q.PutAll(ctx, slices.Repeat([][]byte{[]byte("job")}, n), opts...))
}

// cheapest is for takes. Buckets end at random, and the take that crosses an end costs more.
func cheapest(measure func() cost) cost {
	all := make([]cost, 15)
	for i := range all {
		all[i] = measure()
	}
	return slices.MinFunc(all, func(a, b cost) int { return a.Writes + a.Reads + a.Trips - b.Writes - b.Reads - b.Trips })
}

func TestCostOfTheQueue(t *testing.T) {
	metered(t, func(t *testing.T, m *meter) {
		ctx, q := t.Context(), m.client().Queue("a")
		fill(ctx, q, 400)
		m.expect(oneWrite, "Put", func() error { return q.Put(ctx, nil) })
		m.expect(oneWrite, "PutAll of 500", func() error { return errorOf(q.PutAll(ctx, make([][]byte, 500))) })
		assert.Equal(t, cost{Reads: 1, Writes: 1, Trips: 2}, m.measure(func() { must(q.Take(ctx)) }), "the first take")
		for _, n := range []int{1, 20} {
			assert.Equal(t, oneWrite, cheapest(func() cost {
				var ds []coord.Delivery
				take := m.measure(func() { ds = must(q.TakeUpTo(ctx, n)) })
				assert.Len(t, ds, n)
				m.expect(oneWrite, "AckAll", func() error { return q.AckAll(ctx, ds) })
				return take
			}), "a take of %d", n)
		}
		for name, opts := range map[string][]coord.NackOption{"Nack": nil, "Bury": {coord.Bury("bad")}} {
			d := must(q.Take(ctx))
			m.expect(oneWrite, name, func() error { return d.Nack(ctx, opts...) })
		}
	})
}
