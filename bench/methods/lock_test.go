package methods_test

import (
	"errors"
	"strconv"
	"testing"

	"github.com/coordkit/coordkit/coord"
)

func names(n int) []string {
	all := make([]string, n)
	for i := range all {
		all[i] = strconv.Itoa(i)
	}
	return all
}

var locks = []struct {
	name string
	of   func(coord.Client) coord.Lock
}{
	{"Fair", func(c coord.Client) coord.Lock { return c.Lock("a") }},
	{"Unfair", func(c coord.Client) coord.Lock { return c.Lock("a", coord.Unfair()) }},
	{"InSpace", func(c coord.Client) coord.Lock { return c.Space("s").Lock("a") }},
	{"Read", func(c coord.Client) coord.Lock { return c.RWLock("a").Read() }},
	{"Write", func(c coord.Client) coord.Lock { return c.RWLock("a").Write() }},
	{"Semaphore", func(c coord.Client) coord.Lock { return c.Semaphore("a", 3) }},
	{"Locks2", func(c coord.Client) coord.Lock { return c.Locks(names(2)...) }},
	{"Locks50", func(c coord.Client) coord.Lock { return c.Locks(names(coord.MaxLocks)...) }},
}

func BenchmarkLock(b *testing.B) {
	for _, kind := range locks {
		b.Run(kind.name, func(b *testing.B) {
			onEach(b, func(b *testing.B, c coord.Client) {
				ctx, lock := b.Context(), kind.of(c)
				loop(b, func(t timed) {
					hold := value(t, "Acquire", func() (coord.Hold, error) { return lock.Acquire(ctx) })
					t("Release", func() error { return hold.Release(ctx) })
					hold = value(t, "TryAcquire", func() (coord.Hold, error) { return lock.TryAcquire(ctx) })
					contenders := value(t, "Contenders", func() ([]coord.Contender, error) { return lock.Contenders(ctx) })
					expect(b, contenders[0].Holding, true)
					expect(b, hold.Release(ctx), nil)
				})
			})
		})
	}
}

// BenchmarkContendedLock has 8 goroutines for each processor.
func BenchmarkContendedLock(b *testing.B) {
	for _, kind := range locks {
		b.Run(kind.name, func(b *testing.B) {
			onEach(b, func(b *testing.B, c coord.Client) {
				lock := kind.of(c)
				inParallel(b, func() error { return coord.WithLock(b.Context(), lock, nothing) })
			})
		})
	}
}

func BenchmarkHeldLock(b *testing.B) {
	onEach(b, func(b *testing.B, c coord.Client) {
		ctx, lock := b.Context(), c.Lock("a")
		hold := must(lock.Acquire(ctx))
		loop(b, func(t timed) {
			t("TryAcquire", func() error {
				_, err := lock.TryAcquire(ctx)
				expect(b, errors.Is(err, coord.ErrHeld), true)
				return nil
			})
			t("Context.Err", func() error { return hold.Context().Err() })
			expect(b, value(t, "Token", func() (int64, error) { return hold.Token(), nil }) > 0, true)
		})
	})
}

func BenchmarkHelpers(b *testing.B) {
	onEach(b, func(b *testing.B, c coord.Client) {
		loop(b, func(t timed) {
			t("WithLock", func() error { return coord.WithLock(b.Context(), c.Lock("a"), nothing) })
			t("Lead", func() error { return coord.Lead(b.Context(), c.Election("a"), "me", nothing) })
		})
	})
}

func BenchmarkElection(b *testing.B) {
	for i, name := range []string{"Fair", "Unfair"} {
		b.Run(name, func(b *testing.B) {
			onEachWithValues(b, func(b *testing.B, c coord.Client, data []byte) {
				ctx, election := b.Context(), c.Election("a", []coord.LockOption{coord.Unfair()}[:i]...)
				loop(b, func(t timed) {
					hold := value(t, "Campaign", func() (coord.Hold, error) { return election.Campaign(ctx, string(data)) })
					expect(b, value(t, "Leader", func() (coord.Leader, error) { return election.Leader(ctx) }).Token, hold.Token())
					expect(b, value(t, "Observe", func() (coord.Leader, error) { return first(election.Observe(ctx)) }).Token, hold.Token())
					t("Release", func() error { return hold.Release(ctx) })
				})
			})
		})
	}
}

func BenchmarkTurnQueue(b *testing.B) {
	onEach(b, func(b *testing.B, c coord.Client) {
		ctx, line := b.Context(), c.TurnQueue("a")
		loop(b, func(t timed) {
			place := value(t, "Join", func() (coord.Place, error) { return line.Join(ctx) })
			expect(b, value(t, "Ahead", func() (int, error) { return place.Ahead(ctx) }), 0)
			value(t, "Wait", func() (coord.Hold, error) { return place.Wait(ctx) })
			t("Leave", func() error { return place.Leave(ctx) })
		})
	})
}
