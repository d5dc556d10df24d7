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

// An endingStore stops its first session at the moment when the session's context
// has its error, and the contexts made from it do not yet.
type endingStore struct {
	backend.Store
	ended, used atomic.Bool
}

type endingSession struct {
	backend.Session
	ended *atomic.Bool
}

type endingContext struct {
	context.Context
	ended *atomic.Bool
}

func (s *endingStore) Connect(ctx context.Context, cfg backend.SessionConfig) (backend.Session, error) {
	session, err := s.Store.Connect(ctx, cfg)
	if s.used.Swap(true) {
		return session, err
	}
	return endingSession{session, &s.ended}, err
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
		c, err := recipes.New(t.Context(), &endingStore{Store: memory.New()}, recipes.Config{})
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
		_, err := recipes.New(ctx, cancellingStore{store, cancel}, recipes.Config{})
		require.ErrorIs(t, err, context.Canceled)
		for _, n := range store.Nodes() {
			require.Empty(t, n.Owner, n.Path)
		}
	})
}

// A cancellingStore cancels its caller once it has applied a session's first ephemeral nodes.
type cancellingStore struct {
	backend.Store
	cancel func()
}

type cancellingSession struct {
	backend.Session
	cancel func()
}

func (s cancellingStore) Connect(ctx context.Context, cfg backend.SessionConfig) (backend.Session, error) {
	session, err := s.Store.Connect(ctx, cfg)
	return cancellingSession{session, s.cancel}, err
}

func (s cancellingSession) Commit(ctx context.Context, txn backend.Txn) (backend.Result, error) {
	result, err := s.Session.Commit(ctx, txn)
	if txn.Ops[len(txn.Ops)-1].Ephemeral {
		s.cancel()
	}
	return result, err
}
