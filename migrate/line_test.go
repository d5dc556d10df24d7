package migrate_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/migrate"
)

func TestLeaderStaysLeaderWithItsToken(t *testing.T) {
	for name, opts := range map[string][]coord.LockOption{"fair": nil, "unfair": {coord.Unfair()}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				a, b := w.client("a"), w.client("b")
				term := must(a.Election("e", opts...).Campaign(w.ctx, "a"))(w)
				leader, observed := coord.Leader{Value: "a", Token: term.Token()}, record(w, b.Election("e").Observe(w.ctx))
				successor := make(chan coord.Hold, 1)
				w.tasks.Go(func() {
					hold, err := b.Election("e", opts...).Campaign(w.ctx, "b")
					assert.NoError(w, err)
					successor <- hold
				})
				require.Equal(w, []coord.Leader{leader}, observed())
				w.afterEachStep(func(phase migrate.Phase) {
					require.NoError(w, term.Context().Err(), phase)
					require.Equal(w, leader.Token, term.Token())
					require.Equal(w, leader, must(b.Election("e").Leader(w.ctx))(w), phase)
					require.Empty(w, observed(), phase)
					require.Empty(w, successor, phase)
					w.set(b, "fenced", string(phase), coord.While(term))
				})
				require.NoError(w, term.Release(w.ctx))
				require.Greater(w, (<-successor).Token(), leader.Token)
				require.ErrorIs(w, errOf(b.Config().Set(w.ctx, "fenced", nil, coord.While(term))), coord.ErrLost)
			})
		})
	}
}

func TestClientThatHearsLateOfTheSwitchNamesTheRightLeader(t *testing.T) {
	inWorld(t, func(w *world) {
		a, late := w.client("a"), w.client("late")
		observed := record(w, late.Election("e").Observe(w.ctx))
		w.advance(migrate.Both)
		w.change(func() { late.watchLag[destination] = ttl / 4 })
		w.advance(migrate.Switched)
		term := must(a.Election("e").Campaign(w.ctx, "a"))(w)
		leader := coord.Leader{Value: "a", Token: term.Token()}
		require.Equal(w, leader, must(late.Election("e").Leader(w.ctx))(w))
		time.Sleep(ttl)
		require.Equal(w, []coord.Leader{{}, leader}, observed())
	})
}

func TestHoldersKeepEveryKindOfHold(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.client("a"), w.client("b")
		var holds []coord.Hold
		for _, lock := range []coord.Lock{
			a.Lock("l"), a.Lock("u", coord.Unfair()), a.Locks("x", "y"), a.Space("s").Lock("l"),
			a.RWLock("r").Read(), b.RWLock("r").Read(), a.RWLock("w").Write(), a.Semaphore("s", 2), b.Semaphore("s", 2),
		} {
			holds = append(holds, must(lock.Acquire(w.ctx))(w))
		}
		requireHeld := func(rival coord.Client) {
			for i, lock := range []coord.Lock{
				rival.Lock("l"), rival.Lock("u"), rival.Lock("y"), rival.Space("s").Lock("l"),
				rival.RWLock("r").Write(), rival.RWLock("w").Read(), rival.Semaphore("s", 2),
			} {
				require.ErrorIs(w, errOf(lock.TryAcquire(w.ctx)), coord.ErrHeld, i)
			}
			for i, hold := range holds {
				require.NoError(w, hold.Context().Err(), i)
			}
		}
		w.afterEachStep(func(migrate.Phase) { requireHeld(b) })
		requireHeld(must(w.plain(destination, "plain"))(w))
		for _, hold := range holds {
			require.NoError(w, hold.Release(w.ctx))
		}
	})
}

func TestTurnsKeepTheirOrder(t *testing.T) {
	inWorld(t, func(w *world) {
		clients := []client{w.client("a"), w.client("b"), w.client("c")}
		var places []coord.Place
		join := func(migrate.Phase) {
			for _, c := range clients {
				places = append(places, must(c.TurnQueue("t").Join(w.ctx))(w))
			}
			for i, place := range places {
				require.Equal(w, i, must(place.Ahead(w.ctx))(w))
			}
		}
		join(migrate.Old)
		w.afterEachStep(join)
		var tokens []int64
		var mu sync.Mutex
		var order []int
		var waiters sync.WaitGroup
		for i, place := range slices.Backward(places) {
			waiters.Go(func() {
				if hold, err := place.Wait(w.ctx); assert.NoError(w, err) {
					mu.Lock()
					order, tokens = append(order, i), append(tokens, hold.Token())
					mu.Unlock()
					assert.NoError(w, hold.Release(w.ctx))
				}
			})
		}
		waiters.Wait()
		require.Len(w, order, len(places))
		require.IsIncreasing(w, order)
		require.IsIncreasing(w, tokens)
	})
}

func TestLosingEitherHalfLosesTheHold(t *testing.T) {
	for _, phase := range []migrate.Phase{migrate.Both, migrate.Switched} {
		for _, s := range []side{source, destination} {
			t.Run(name(string(phase)+" side ", s), func(t *testing.T) {
				inWorld(t, func(w *world) {
					a, b := w.client("a"), w.client("b")
					hold := must(a.Lock("l").Acquire(w.ctx))(w)
					w.advance(phase)
					a.setCut(s, true)
					deadline, margin, ok := backend.Deadline(hold.Context())
					require.True(w, ok, "the deadline is that of the half in danger")
					next := must(b.Lock("l").Acquire(w.ctx))(w)
					require.ErrorIs(w, context.Cause(hold.Context()), coord.ErrLost)
					require.False(w, time.Now().Before(deadline.Add(margin)))
					require.Greater(w, next.Token(), hold.Token())
				})
			})
		}
	}
}

func TestHolderThatLosesTheDestinationHasTimeToStopBeforeAPlainRival(t *testing.T) {
	inWorld(t, func(w *world) {
		a, rival := w.client("a"), must(w.plain(source, "plain"))(w)
		w.advance(migrate.Both)
		hold := must(a.Lock("l").Acquire(w.ctx))(w)
		told := make(chan time.Time, 1)
		context.AfterFunc(hold.Context(), func() { told <- time.Now() })
		a.setCut(destination, true)
		must(rival.Lock("l").Acquire(w.ctx))(w)
		require.GreaterOrEqual(w, time.Since(<-told), backend.Margin(ttl))
	})
}

func TestRegistrationsStayListed(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.client("a"), w.client("b")
		inst := coord.Instance{ID: "i", Addr: "old"}
		registration := must(a.Registry().Register(w.ctx, "s", inst))(w)
		seen := record(w, b.Registry().Watch(w.ctx, "s"))
		require.Equal(w, [][]coord.Instance{{inst}}, seen())
		w.afterEachStep(func(phase migrate.Phase) {
			require.Empty(w, seen(), phase)
			inst.Addr = string(phase)
			require.NoError(w, registration.Update(w.ctx, inst))
			require.Equal(w, [][]coord.Instance{{inst}}, seen(), phase)
		})
		require.Equal(w, []coord.Instance{inst}, must(must(w.plain(destination, "plain"))(w).Registry().Instances(w.ctx, "s"))(w))
		require.NoError(w, registration.Deregister(w.ctx))
		require.Equal(w, [][]coord.Instance{{}}, seen())
	})
}
