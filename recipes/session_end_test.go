package recipes_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/backend/memory"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/recipes"
)

// endingStore stops its first session at the moment when the session's context
// has its error, and the contexts made from it do not yet.
func endingStore() backend.Store {
	var ended, used atomic.Bool
	return wrappedStore{memory.New(), func(s backend.Session) backend.Session {
		if used.Swap(true) {
			return s
		}
		return endingSession{s, &ended}
	}}
}

type endingSession struct {
	backend.Session
	ended *atomic.Bool
}

type endingContext struct {
	context.Context
	ended *atomic.Bool
}

func (s endingSession) Context() context.Context { return endingContext{s.Session.Context(), s.ended} }

func (c endingContext) Err() error {
	if c.ended.Load() {
		return context.Canceled
	}
	return c.Context.Err()
}

func (s endingSession) Read(ctx context.Context, queries ...backend.Query) ([][]backend.Node, error) {
	if queries[0].Path == "/config/key" {
		s.ended.Store(true)
		return nil, errors.New("the session has ended")
	}
	return s.Session.Read(ctx, queries...)
}

func TestACallRidesOutASessionWhoseEndIsStillSpreading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, err := recipes.New(t.Context(), endingStore(), recipes.Config{})
		require.NoError(t, err)
		defer c.Close()
		_, err = c.Config().Get(t.Context(), "key")
		require.ErrorIs(t, err, coord.ErrNotFound)
	})
}

func TestACancelledOpenLeavesNoSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		cancelling := onCommit(store, func(txn backend.Txn, send func() (backend.Result, error)) (backend.Result, error) {
			if txn.Ops[len(txn.Ops)-1].Ephemeral { // the session's first ephemeral nodes
				defer cancel()
			}
			return send()
		})
		_, err := recipes.New(ctx, cancelling, recipes.Config{})
		require.ErrorIs(t, err, context.Canceled)
		for _, n := range store.Nodes() {
			require.Empty(t, n.Owner, n.Path)
		}
	})
}
