package patterns_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
	"github.com/coordkit/coordkit/patterns"
)

func TestWaiterPassesALoweringThatItsWatchMissed(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		barrier, slow := patterns.NewBarrier(sim.NewClient("a"), "x"), spy{Client: sim.NewClient("b"), thawed: make(chan struct{})}
		raised := must(barrier.Raise(ctx))
		waiter := begin(func() error { return patterns.NewBarrier(slow, "x").Wait(ctx) })
		require.NoError(t, raised.Lower(ctx))
		must(barrier.Raise(ctx)).Break()
		slow.thaw()
		assert.NoError(t, <-waiter)
	})
}

func TestWaiterDoesNotPassATakeOverThatItsWatchMerged(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		barrier, away := patterns.NewBarrier(sim.NewClient("a"), "x"), sim.NewClient("b")
		raised := must(barrier.Raise(ctx))
		waiter := begin(func() error { return patterns.NewBarrier(away, "x").Wait(ctx) })
		away.Cut()
		raised.Break()
		raised = must(barrier.Raise(ctx))
		away.Heal()
		synctest.Wait()
		assert.Empty(t, waiter)
		require.NoError(t, raised.Lower(ctx))
		assert.NoError(t, <-waiter)
	})
}

func TestRaiseThatLandsAfterItsCallerLeftIsUndone(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		landed := make(chan struct{})
		c := spy{Client: sim.NewClient("a"), onSet: func(set func() error) error { <-landed; return set() }}
		impatient, cancel := context.WithCancel(ctx)
		raise := begin(func() error { return errOf(patterns.NewBarrier(c, "x").Raise(impatient)) })
		cancel()
		assert.ErrorIs(t, <-raise, coord.ErrUnknownOutcome)
		close(landed)
		synctest.Wait()
		assert.NoError(t, patterns.NewBarrier(c, "x").Wait(ctx))
	})
}

// expiresAfterSet applies the nth Set and then loses its reply with the session.
func expiresAfterSet(c *coordtest.SimClient, n int) coord.Client {
	return spy{Client: c, onSet: func(set func() error) error {
		err := set()
		if n--; n != 0 || err != nil {
			return err
		}
		c.Expire()
		synctest.Wait()
		return fmt.Errorf("%w: %w", coord.ErrUnknownOutcome, coord.ErrLost)
	}}
}

func TestRaiseRidesOutALostSession(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		barrier := patterns.NewBarrier(expiresAfterSet(sim.NewClient("a"), 1), "x")
		require.NoError(t, must(barrier.Raise(ctx)).Lower(ctx))
		assert.NoError(t, barrier.Wait(ctx))
	})
}
