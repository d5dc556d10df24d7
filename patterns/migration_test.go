package patterns_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend/memory"
	"github.com/coordkit/coordkit/migrate"
	"github.com/coordkit/coordkit/patterns"
	"github.com/coordkit/coordkit/recipes"
)

// A move between stores must not look like anybody's death.
func TestWorkUnderWayOutlastsAMigration(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		from := migrate.End{Store: memory.New(), Config: recipes.Config{Root: "/old"}}
		to := migrate.End{Store: memory.New(), Config: recipes.Config{Root: "/new"}}
		a, b, operator := must(migrate.Open(ctx, from, to)), must(migrate.Open(ctx, from, to)), must(migrate.Operate(ctx, from, to))
		defer a.Close()
		defer b.Close()
		defer operator.Close()

		raised := must(patterns.NewBarrier(a, "x").Raise(ctx))
		waiter := begin(func() error { return patterns.NewBarrier(b, "x").Wait(ctx) })
		first, second := enterBoth(a, b)
		left := begin(func() error { return first.Leave(ctx) })
		moved := make(chan struct{})
		voter := begin(func() error {
			return errOf(patterns.NewTransaction(a, "x", "a", "b").Participate(ctx, "a", func(context.Context) error { <-moved; return nil }))
		})
		var adder sync.WaitGroup
		var adds atomic.Int64
		adder.Go(func() {
			for counter := patterns.NewCounter(b, "x"); adds.Load() < 200; {
				assert.Equal(t, adds.Add(1), must(counter.Add(ctx, 1)))
			}
		})

		_, err := operator.Advance(ctx, migrate.AdvanceOptions{To: migrate.New})
		close(moved)
		adder.Wait()
		require.NoError(t, err)
		synctest.Wait()
		assert.Empty(t, waiter)
		assert.NoError(t, raised.Lower(ctx))
		assert.NoError(t, <-waiter)
		assert.NoError(t, second.Leave(ctx))
		assert.NoError(t, <-left)
		assert.True(t, must(patterns.NewTransaction(b, "x", "a", "b").Participate(ctx, "b", agree)).Committed)
		assert.NoError(t, <-voter)
		assert.EqualValues(t, 200, must(patterns.NewCounter(a, "x").Get(ctx)))
	})
}
