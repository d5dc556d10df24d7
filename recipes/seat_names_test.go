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

// A spiedStore shows each op to a test before it is sent.
type spiedStore struct {
	backend.Store
	see func(backend.Op)
}

type spiedSession struct {
	backend.Session
	see func(backend.Op)
}

func (s spiedStore) Connect(ctx context.Context, cfg backend.SessionConfig) (backend.Session, error) {
	session, err := s.Store.Connect(ctx, cfg)
	return spiedSession{session, s.see}, err
}

func (s spiedSession) Commit(ctx context.Context, txn backend.Txn) (backend.Result, error) {
	for _, op := range txn.Ops {
		s.see(op)
	}
	return s.Session.Commit(ctx, txn)
}

func spiedClient(t *testing.T, see func(backend.Op)) coord.Client {
	c, err := recipes.New(t.Context(), spiedStore{memory.New(), see}, recipes.Config{})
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
