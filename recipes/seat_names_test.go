package recipes_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/backend/memory"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/recipes"
)

// spiedClient shows each op to see before it is sent.
func spiedClient(t *testing.T, see func(backend.Op)) coord.Client {
	store := onCommit(memory.New(), func(txn backend.Txn, send func() (backend.Result, error)) (backend.Result, error) {
		for _, op := range txn.Ops {
			see(op)
		}
		return send()
	})
	c, err := recipes.New(t.Context(), store, recipes.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func acquire(t *testing.T, lock coord.Lock) coord.Hold {
	hold, err := lock.Acquire(t.Context())
	require.NoError(t, err)
	return hold
}

func TestALineSeesNoMoreNamesThanContendersAtOnce(t *testing.T) {
	for name, opts := range map[string][]coord.LockOption{"fair": nil, "unfair": {coord.Unfair()}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var names []string
				lock := spiedClient(t, func(op backend.Op) {
					if op.Kind == backend.Append && !slices.Contains(names, op.Path) {
						names = append(names, op.Path)
					}
				}).Lock("a", opts...)
				for range 20 {
					hold := acquire(t, lock)
					_, err := lock.TryAcquire(t.Context())
					require.ErrorIs(t, err, coord.ErrHeld)
					brief, cancel := context.WithTimeout(t.Context(), time.Second)
					_, err = lock.Acquire(brief)
					cancel()
					require.ErrorIs(t, err, context.DeadlineExceeded)
					synctest.Wait()
					require.NoError(t, hold.Release(t.Context()))
					require.NoError(t, hold.Release(t.Context()), "this must not free the name twice")
				}
				assert.Len(t, names, 2)
			})
		})
	}
}

func TestAPlaceThatHasLeftDoesNotWaitInItsSuccessorsSeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := spiedClient(t, func(backend.Op) {}).TurnQueue("a")
		join := func() coord.Place {
			place, err := turns.Join(t.Context())
			require.NoError(t, err)
			return place
		}
		join()
		left := join()
		require.NoError(t, left.Leave(t.Context()))
		join()
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := left.Wait(ctx)
		assert.ErrorIs(t, err, coord.ErrReleased)
		assert.Zero(t, time.Since(start))
	})
}

func TestNothingMeantForAHoldReachesTheNextOfItsName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		arrive := make(chan struct{})
		c := spiedClient(t, func(op backend.Op) {
			if strings.HasSuffix(op.Path, "/late") {
				<-arrive
			}
		})
		first, late := acquire(t, c.Lock("a")), make(chan error)
		go func() {
			_, err := c.Config().Set(t.Context(), "late", nil, coord.While(first))
			late <- err
		}()
		synctest.Wait()
		require.NoError(t, first.Release(t.Context()))
		second := acquire(t, c.Lock("a"))
		path := func(h coord.Hold) string { return strings.Split(recipes.ContenderID(h), "@")[0] }
		require.Equal(t, path(first), path(second))

		close(arrive)
		assert.ErrorIs(t, <-late, coord.ErrLost)
		assert.ErrorIs(t, c.Admin().Evict(t.Context(), recipes.ContenderID(first)), coord.ErrNotFound)
		assert.NoError(t, second.Release(t.Context()))
	})
}
