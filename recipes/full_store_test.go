package recipes_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/backend/memory"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/recipes"
)

func TestAPutThatFillsTheStoreHappensOnce(t *testing.T) {
	for name, want := range map[string]error{"the session lives": nil, "the session ends": coord.ErrUnknownOutcome} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				wire := memory.New().NewWire()
				// It applies one write and then says that it is full, as etcd can.
				var fills atomic.Bool
				store := onCommit(wire, func(_ backend.Txn, send func() (backend.Result, error)) (backend.Result, error) {
					result, err := send()
					if !fills.Swap(false) {
						return result, err
					}
					if want != nil {
						wire.Expire()
					}
					return backend.Result{}, backend.ErrFull
				})
				c, err := recipes.New(t.Context(), store, recipes.Config{})
				require.NoError(t, err)
				defer c.Close()
				fills.Store(true)
				require.ErrorIs(t, c.Queue("q").Put(t.Context(), nil), want)
				stats, err := c.Queue("q").Stats(t.Context())
				require.NoError(t, err)
				require.Equal(t, coord.QueueStats{Ready: 1}, stats)
			})
		})
	}
}
