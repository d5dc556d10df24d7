package coordtest_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/backend/memory"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// wrappedMemory is a new memory store, which each client sees through wrap.
func wrappedMemory(wrap func(backend.Store) backend.Store) coordtest.Target {
	store := memory.New()
	return coordtest.ForStore(wrap(store), "", func() (backend.Store, coordtest.Network, error) {
		wire := store.NewWire()
		return wrap(wire), wire, nil
	})
}

func memoryTarget() coordtest.Target {
	return wrappedMemory(func(s backend.Store) backend.Store { return s })
}

func TestMemory(t *testing.T) {
	require.Empty(t, memoryTarget().LeftOut())
	coordtest.RunSynctest(t, memoryTarget)
}

func TestEachPromiseHasCasesAndNoNameRepeats(t *testing.T) {
	promises, names := map[coordtest.Promise]bool{}, map[string]bool{}
	for _, c := range coordtest.Cases() {
		assert.False(t, names[c.String()], c.String())
		promises[c.Promise], names[c.String()] = true, true
	}
	delete(promises, coordtest.Basics)
	assert.Len(t, promises, 13)
}

func TestCheckLeavesAUsersStoreAsItWas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		target := coordtest.ForStore(store, "/app", nil)
		user, err := target.Open(t.Context(), coordtest.ClientSpec{Root: "production"})
		require.NoError(t, err)
		_, err = user.Config().Set(t.Context(), "key", []byte("value"))
		require.NoError(t, err)
		require.NoError(t, user.Close())
		before := store.Nodes()

		results := slices.Collect(coordtest.Check(t.Context(), target, coordtest.Cases()))
		assert.Len(t, results, len(coordtest.Cases()))
		leftOut := 0
		for _, r := range results {
			assert.NoError(t, r.Err, r.Case.String())
			assert.Equal(t, r.Case.Faults, r.LeftOut != "", r.Case.String())
			if r.LeftOut != "" {
				leftOut++
			}
		}
		assert.Len(t, target.LeftOut(), leftOut)
		assert.True(t, slices.ContainsFunc(results, func(r coordtest.Result) bool { return r.Took > 0 }))

		assert.ErrorIs(t, target.Remove(t.Context(), ""), coord.ErrInvalid)
		assert.Equal(t, before, store.Nodes())
	})
}

func TestCheckCleansUpWhenItIsStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		for range coordtest.Check(t.Context(), coordtest.ForStore(store, "", nil), coordtest.Cases()) {
			if len(store.Nodes()) > 0 {
				break
			}
		}
		assert.Empty(t, store.Nodes())
	})
}

func TestCheckReportsWhatKeepsACaseFromRunning(t *testing.T) {
	opening := func(open func(context.Context) error) coordtest.Target {
		return coordtest.Target{Open: func(ctx context.Context, _ coordtest.ClientSpec) (coord.Client, error) { return nil, open(ctx) }}
	}
	for want, target := range map[string]coordtest.Target{
		"no Open function":  {},
		"no server":         opening(func(context.Context) error { return errors.New("no server") }),
		"panic: a bug":      opening(func(context.Context) error { panic("a bug") }),
		"deadline exceeded": opening(func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }),
	} {
		synctest.Test(t, func(t *testing.T) {
			results := slices.Collect(coordtest.Check(t.Context(), target, coordtest.Cases()[:1]))
			require.Len(t, results, 1)
			assert.ErrorContains(t, results[0].Err, want)
		})
	}
}
