package patterns_test

import (
	"context"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
	"github.com/coordkit/coordkit/patterns"
)

// slowCounter's writes take a second each.
func slowCounter(sim *coordtest.Sim, writes *atomic.Int64) *patterns.Counter {
	return patterns.NewCounter(spy{Client: sim.NewClient("a"), onSet: func(set func() error) error {
		writes.Add(1)
		time.Sleep(time.Second)
		return set()
	}}, "x")
}

func beginAdd(ctx context.Context, counter *patterns.Counter, delta int64) <-chan error {
	return begin(func() error { return errOf(counter.Add(ctx, delta)) })
}

func TestConcurrentAddsShareAWrite(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		var writes atomic.Int64
		counter := slowCounter(sim, &writes)
		var adds []<-chan error
		for range 100 {
			adds = append(adds, beginAdd(ctx, counter, 1))
		}
		tooBig := beginAdd(ctx, counter, math.MaxInt64)
		for _, add := range append(adds, beginAdd(ctx, counter, 1)) {
			require.NoError(t, <-add)
		}
		assert.ErrorIs(t, <-tooBig, patterns.ErrOverflow)
		assert.EqualValues(t, 2, writes.Load(), "one for the first add and one for the rest")
		assert.EqualValues(t, 101, must(counter.Get(ctx)))
	})
}

func TestOnlyAnAddThatWasSentHasAnUnknownOutcome(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		counter := slowCounter(sim, new(atomic.Int64))
		impatient, cancel := context.WithCancel(ctx)
		sent, queued, patient := beginAdd(impatient, counter, 1), beginAdd(impatient, counter, 10), beginAdd(ctx, counter, 100)
		cancel()
		assert.ErrorIs(t, <-sent, coord.ErrUnknownOutcome)
		err := <-queued
		assert.ErrorIs(t, err, context.Canceled)
		assert.NotErrorIs(t, err, coord.ErrUnknownOutcome)
		require.NoError(t, <-patient)
		assert.EqualValues(t, 101, must(counter.Get(ctx)))
	})
}

func TestAnAddInDoubtIsNotRepeated(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		counter := patterns.NewCounter(expiresAfterSet(sim.NewClient("a"), 1), "x")
		assert.ErrorIs(t, errOf(counter.Add(ctx, 1)), coord.ErrUnknownOutcome)
		assert.EqualValues(t, 11, must(counter.Add(ctx, 10)))
	})
}

func TestACorruptCounterIsLeftAlone(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		c := sim.NewClient("a")
		stored := c.Space("coordkit.counter").Space("x").Config()
		must(stored.Set(ctx, "state", []byte("many")))
		assert.ErrorIs(t, errOf(patterns.NewCounter(c, "x").Add(ctx, 1)), coord.ErrInvalid)
		assert.Equal(t, "many", string(must(stored.Get(ctx, "state")).Value))
	})
}
