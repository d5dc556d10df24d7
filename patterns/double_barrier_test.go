package patterns_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
	"github.com/coordkit/coordkit/patterns"
)

func enterBoth(a, b coord.Client) (first, second *patterns.Round) {
	entered := begin(func() (err error) {
		first, err = patterns.NewDoubleBarrier(a, "x", 2).Enter(ctx)
		return err
	})
	second = must(patterns.NewDoubleBarrier(b, "x", 2).Enter(ctx))
	check(<-entered)
	return first, second
}

func TestBrokenRoundIsKeptForASlowParty(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		quick, slow := sim.NewClient("a"), spy{Client: sim.NewClient("b"), thawed: make(chan struct{})}
		quitter, unaware := enterBoth(quick, slow)
		quitter.Break()
		synctest.Wait()

		// A whole later round comes and goes, and each of its parties sweeps.
		first, second := enterBoth(quick, quick)
		left := begin(func() error { return first.Leave(ctx) })
		require.NoError(t, second.Leave(ctx))
		require.NoError(t, <-left)

		slow.thaw()
		assert.ErrorIs(t, unaware.Leave(ctx), patterns.ErrBroken)
	})
}

// deafHold has not yet heard of its eviction.
type deafHold struct{ coord.Hold }

func (h deafHold) Context() context.Context { return context.WithoutCancel(h.Hold.Context()) }

func TestEvictedPartyDoesNotTakeASweptRoundForComplete(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		var term coord.Hold
		victim := spy{Client: sim.NewClient("b"), thawed: make(chan struct{}), onTerm: func(h coord.Hold) coord.Hold {
			term = h
			return deafHold{h}
		}}
		other, evicted := enterBoth(sim.NewClient("a"), victim)
		require.NoError(t, sim.Lose(ctx, term))
		require.ErrorIs(t, other.Leave(ctx), patterns.ErrBroken)

		victim.thaw()
		<-evicted.Context().Done()
		assert.ErrorIs(t, context.Cause(evicted.Context()), coord.ErrLost)
	})
}

func TestRetryDoesNotMeetItsOwnLastTry(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		barrier := patterns.NewDoubleBarrier(sim.NewClient("a"), "x", 2)
		for range 50 {
			brief, cancel := context.WithTimeout(ctx, time.Second)
			assert.ErrorIs(t, errOf(barrier.Enter(brief)), context.DeadlineExceeded)
			cancel()
		}
	})
}

func TestManyParties(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		const parties = 40
		barrier := patterns.NewDoubleBarrier(sim.NewClient("a"), "x", parties)
		var all sync.WaitGroup
		for range parties {
			all.Go(func() { assert.NoError(t, must(barrier.Enter(ctx)).Leave(ctx)) })
		}
		all.Wait()
	})
}

func TestPartiesAgreeWhateverBefallsOne(t *testing.T) {
	var completed, broken int
	for seed := range uint64(150) {
		simulate(t, func(t *testing.T, sim *coordtest.Sim) {
			random := rand.New(rand.NewPCG(seed, 0))
			moment := func() time.Duration { return time.Duration(random.IntN(4)) * time.Second }
			bounded, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			var results [4]error
			var leaving atomic.Int64
			var all sync.WaitGroup
			clients := make([]*coordtest.SimClient, len(results))
			for i := range clients {
				clients[i] = sim.NewClient("party")
				arrival, work := time.Duration(min(i, 1))*moment(), moment()
				all.Go(func() {
					time.Sleep(arrival)
					round, err := patterns.NewDoubleBarrier(clients[i], "x", len(clients)).Enter(bounded)
					if err == nil {
						time.Sleep(work)
						leaving.Add(1)
						if err = round.Leave(bounded); err == nil {
							assert.EqualValues(t, len(clients), leaving.Load(), "seed %d", seed)
						}
					}
					results[i] = err
				})
			}
			// Nobody can miss a party that has not arrived, so the fault waits for all.
			time.Sleep(3 * time.Second)
			synctest.Wait()
			time.Sleep(moment())
			befall(random, clients[0])
			all.Wait()

			for _, err := range results[1:] {
				require.True(t, err == nil || errors.Is(err, patterns.ErrBroken), "seed %d: %v", seed, err)
				require.Equal(t, results[1] == nil, err == nil, "seed %d", seed)
			}
			if results[1] == nil {
				completed++
				require.NotErrorIs(t, results[0], patterns.ErrBroken, "seed %d", seed)
			} else {
				broken++
				require.Error(t, results[0], "seed %d", seed)
			}
		})
	}
	assert.Positive(t, completed)
	assert.Positive(t, broken)
}

func befall(random *rand.Rand, c *coordtest.SimClient) {
	switch random.IntN(3) {
	case 0:
		c.Expire()
	case 1:
		c.Close()
	default:
		c.Cut()
		time.Sleep(time.Duration(random.IntN(20)) * time.Second)
		c.Heal()
	}
}
