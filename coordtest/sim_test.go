package coordtest_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
)

func withSim(t *testing.T, test func(*testing.T, *coordtest.Sim)) {
	synctest.Test(t, func(t *testing.T) {
		sim := coordtest.NewSim()
		defer func() { assert.NoError(t, sim.Close()) }()
		test(t, sim)
	})
}

func acquire(t *testing.T, lock coord.Lock) coord.Hold {
	t.Helper()
	hold, err := lock.Acquire(t.Context())
	require.NoError(t, err)
	return hold
}

func TestSimCutRunsOnTheBubblesClock(t *testing.T) {
	for ttl, opts := range map[time.Duration][]coordtest.SimOption{10 * time.Second: nil, time.Minute: {coordtest.WithTTL(time.Minute)}} {
		withSim(t, func(t *testing.T, sim *coordtest.Sim) {
			a := sim.NewClient("a", opts...)
			hold, began := acquire(t, a.Lock("job")), time.Now()
			a.Cut()
			<-hold.Context().Done()
			assert.Less(t, time.Since(began), ttl)
			acquire(t, sim.NewClient("b").Lock("job"))
			assert.Equal(t, ttl, time.Since(began))
		})
	}
}

func TestSimHealInTimeCostsNothing(t *testing.T) {
	withSim(t, func(t *testing.T, sim *coordtest.Sim) {
		notices := make(chan coord.NoticeKind, 10)
		a := sim.NewClient("a", coordtest.OnEvent(func(n coord.Notice) { notices <- n.Kind }))
		hold := acquire(t, a.Lock("job"))
		a.Cut()
		time.Sleep(3 * time.Second)
		a.Heal()
		time.Sleep(time.Hour)
		assert.NoError(t, hold.Context().Err())
		assert.Equal(t, []coord.NoticeKind{coord.Connected, coord.Disconnected, coord.Connected}, []coord.NoticeKind{<-notices, <-notices, <-notices})
	})
}

func TestSimExpireLosesHoldsAndHealsRegistrations(t *testing.T) {
	withSim(t, func(t *testing.T, sim *coordtest.Sim) {
		a := sim.NewClient("a")
		hold := acquire(t, a.Lock("job"))
		_, err := a.Registry().Register(t.Context(), "api", coord.Instance{ID: "a"})
		require.NoError(t, err)

		a.Expire()
		assert.ErrorIs(t, context.Cause(hold.Context()), coord.ErrLost)
		time.Sleep(time.Second)
		instances, err := sim.NewClient("b").Registry().Instances(t.Context(), "api")
		require.NoError(t, err)
		assert.Len(t, instances, 1)
		acquire(t, a.Lock("job"))
	})
}

func TestSimLoseTakesOnlyThatHold(t *testing.T) {
	withSim(t, func(t *testing.T, sim *coordtest.Sim) {
		a := sim.NewClient("a")
		kept := acquire(t, a.Lock("kept"))
		for _, lock := range []coord.Lock{
			a.Lock("job"), a.Lock("job", coord.Unfair()), a.Locks("job", "other"),
			a.RWLock("job").Read(), a.Semaphore("job", 2), a.Space("inner").Lock("job"),
		} {
			hold := acquire(t, lock)
			require.NoError(t, sim.Lose(t.Context(), hold))
			assert.ErrorIs(t, context.Cause(hold.Context()), coord.ErrLost)
			assert.ErrorIs(t, sim.Lose(t.Context(), hold), coord.ErrNotFound)
		}

		other := coordtest.NewSim()
		defer other.Close()
		assert.Error(t, other.Lose(t.Context(), kept))
		assert.NoError(t, kept.Context().Err())
	})
}

func TestSimRefusesABadTTL(t *testing.T) {
	assert.Panics(t, func() { coordtest.NewSim().NewClient("a", coordtest.WithTTL(-time.Second)) })
}
