package recipes_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/backend/memory"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/recipes"
)

// A fillingStore applies one write and then says that it is full, as etcd can.
type fillingStore struct {
	*memory.Wire
	fills atomic.Pointer[func()]
}

type fillingSession struct {
	backend.Session
	store *fillingStore
}

func (s *fillingStore) Connect(ctx context.Context, cfg backend.SessionConfig) (backend.Session, error) {
	session, err := s.Wire.Connect(ctx, cfg)
	return fillingSession{session, s}, err
}

func (s fillingSession) Commit(ctx context.Context, txn backend.Txn) (backend.Result, error) {
	result, err := s.Session.Commit(ctx, txn)
	if then := s.store.fills.Swap(nil); then != nil {
		(*then)()
		return backend.Result{}, backend.ErrFull
	}
	return result, err
}

func TestAPutThatFillsTheStoreHappensOnce(t *testing.T) {
	for name, want := range map[string]error{"the session lives": nil, "the session ends": coord.ErrUnknownOutcome} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := &fillingStore{Wire: memory.New().NewWire()}
				c, err := recipes.New(t.Context(), store, recipes.Config{})
				require.NoError(t, err)
				defer c.Close()
				store.fills.Store(new(func() {
					if want != nil {
						store.Expire()
					}
				}))
				require.ErrorIs(t, c.Queue("q").Put(t.Context(), nil), want)
				stats, err := c.Queue("q").Stats(t.Context())
				require.NoError(t, err)
				require.Equal(t, coord.QueueStats{Ready: 1}, stats)
			})
		})
	}
}
