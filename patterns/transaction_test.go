package patterns_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
	"github.com/coordkit/coordkit/patterns"
)

func agree(context.Context) error { return nil }

func TestAVoteWhoseReplyIsLostCounts(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		// The first write joins and the second votes.
		tx := patterns.NewTransaction(expiresAfterSet(sim.NewClient("a"), 2), "x", "a")
		assert.True(t, must(tx.Participate(ctx, "a", agree)).Committed)
	})
}

func TestAPanicInPrepareAborts(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		tx := patterns.NewTransaction(sim.NewClient("a"), "x", "a")
		assert.Panics(t, func() { _, _ = tx.Participate(ctx, "a", func(context.Context) error { panic("a bug") }) })
		assert.False(t, must(tx.Outcome(ctx)).Committed)
	})
}

func TestASlowParticipantNeverLearnsALaterTransactionsOutcome(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		slow := spy{Client: sim.NewClient("a"), thawed: make(chan struct{})}
		first := begin(func() error { return errOf(patterns.NewTransaction(slow, "x", "a", "b").Participate(ctx, "a", agree)) })
		tx := patterns.NewTransaction(sim.NewClient("b"), "x", "a", "b")
		require.True(t, must(tx.Participate(ctx, "b", agree)).Committed)
		require.NoError(t, tx.Forget(ctx))
		must(tx.Abort(ctx, "another one"))
		slow.thaw()
		assert.ErrorIs(t, <-first, coord.ErrNotFound)
	})
}

func TestAnyReasonCanBeStored(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		tx := patterns.NewTransaction(sim.NewClient("a"), "x", "a")
		outcome := must(tx.Abort(ctx, "\xff"+strings.Repeat("é", coord.MaxValue)))
		assert.Equal(t, strings.Repeat("é", 2047), outcome.Reason)
		assert.Equal(t, outcome, must(tx.Outcome(ctx)))
	})
}

func TestParticipantsAgreeWhateverBefallsOne(t *testing.T) {
	commits := map[bool]int{}
	for seed := range uint64(150) {
		simulate(t, func(t *testing.T, sim *coordtest.Sim) {
			random := rand.New(rand.NewPCG(seed, 0))
			moment := func() time.Duration { return time.Duration(random.IntN(3)) * time.Second }
			bounded, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			names := []string{"a", "b", "c"}
			var outcomes [3]patterns.Outcome
			var prepared [3]int
			var all sync.WaitGroup
			var victim *coordtest.SimClient
			for i, name := range names {
				c, arrival, work := sim.NewClient(name), moment(), moment()
				victim = c
				participate := func(c coord.Client) (patterns.Outcome, error) {
					return patterns.NewTransaction(c, "x", names...).Participate(bounded, name, func(context.Context) error {
						time.Sleep(work)
						prepared[i]++
						return nil
					})
				}
				all.Go(func() {
					time.Sleep(arrival)
					var err error
					if outcomes[i], err = participate(c); errors.Is(err, coord.ErrClosed) {
						outcomes[i], err = participate(sim.NewClient("restarted"))
					}
					assert.NoError(t, err, "seed %d", seed)
				})
			}
			time.Sleep(moment())
			befall(random, victim)
			all.Wait()

			commits[outcomes[0].Committed]++
			for i, outcome := range outcomes {
				require.Equal(t, outcomes[0], outcome, "seed %d", seed)
				require.LessOrEqual(t, prepared[i], 1, "seed %d", seed)
				require.False(t, outcome.Committed && prepared[i] == 0, "seed %d", seed)
			}
		})
	}
	assert.Len(t, commits, 2, "both outcomes must come up")
}
