package cost_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
)

const callers = 64

// A write is one caller's call. body is what it stores, if it stores anything.
type write func(ctx context.Context, c coord.Client, caller int, body []byte) error

func set(ctx context.Context, c coord.Client, caller int, body []byte) error {
	return errorOf(c.Config().Set(ctx, strconv.Itoa(caller), body))
}

var writes = map[string]write{
	"Set": set,
	"Put": func(ctx context.Context, c coord.Client, _ int, body []byte) error {
		return c.Queue("a").Put(ctx, body)
	},
	"Next": func(ctx context.Context, c coord.Client, _ int, _ []byte) error {
		return errorOf(c.IDGen("a").Next(ctx))
	},
	"Acquire": func(ctx context.Context, c coord.Client, caller int, _ []byte) error {
		return errorOf(c.Lock(strconv.Itoa(caller)).Acquire(ctx))
	},
}

func eachWrite(t *testing.T, test func(*testing.T, *meter, coord.Client, write)) {
	for name, call := range writes {
		t.Run(name, func(t *testing.T) {
			metered(t, func(t *testing.T, m *meter) {
				c := m.client()
				check(call(t.Context(), c, -1, nil)) // the first may have something to set up
				test(t, m, c, call)
			})
		})
	}
}

// The first callers each find a free lane and go at once. All the others share one write.
func TestConcurrentCallersShareAWrite(t *testing.T) {
	const lanes = 4
	eachWrite(t, func(t *testing.T, m *meter, c coord.Client, call write) {
		spent := m.measure(func() {
			assert.NoError(t, errors.Join(together(callers, func(i int) error { return call(t.Context(), c, i, nil) })...))
		})
		assert.LessOrEqual(t, spent.Writes, lanes+1)
		assert.LessOrEqual(t, spent.Trips, 2)
		assert.Zero(t, spent.Reads)
	})
}

func TestConcurrentTakersShareTheirClaims(t *testing.T) {
	metered(t, func(t *testing.T, m *meter) {
		q := m.client().Queue("a")
		fill(t.Context(), q, 100) // one write, so one bucket
		spent := m.measure(func() {
			assert.NoError(t, errors.Join(together(16, func(int) error { return errorOf(q.Take(t.Context())) })...))
		})
		assert.LessOrEqual(t, spent.Writes, 2)
		assert.LessOrEqual(t, spent.Reads, 2)
	})
}

// crowd starts callers 0 to n-1 in order, while the store has answered none, so the
// later ones are in one batch. It returns a function that waits for their errors.
func crowd(n int, call func(i int) error) (wait func() []error) {
	results := make([]chan error, n)
	for i := range results {
		results[i] = make(chan error, 1)
		go func() { results[i] <- call(i) }()
		synctest.Wait()
	}
	return func() (errs []error) {
		for _, result := range results {
			errs = append(errs, <-result)
		}
		return errs
	}
}

// odd is the caller, in the middle of the batch, who fails.
const odd = callers / 2

func requireOnlyOddFailed(t *testing.T, errs []error, want error) {
	t.Helper()
	require.ErrorIs(t, errs[odd], want)
	require.NoError(t, errors.Join(slices.Delete(errs, odd, odd+1)...))
}

func TestACancelledCallerFailsNoOther(t *testing.T) {
	// After no trip it still waits for a batch; after one, its batch is on its way.
	for trips := range 2 {
		t.Run("after "+strconv.Itoa(trips)+" trips", func(t *testing.T) {
			eachWrite(t, func(t *testing.T, _ *meter, c coord.Client, call write) {
				contexts := slices.Repeat([]context.Context{t.Context()}, callers)
				var cancel context.CancelFunc
				contexts[odd], cancel = context.WithCancel(t.Context())
				wait := crowd(callers, func(i int) error { return call(contexts[i], c, i, nil) })
				for range 2 * trips {
					travel()
				}
				synctest.Wait()
				cancel()
				requireOnlyOddFailed(t, wait(), context.Canceled)
			})
		})
	}
}

func TestAFailedConditionFailsNoOther(t *testing.T) {
	metered(t, func(t *testing.T, m *meter) {
		ctx, config := t.Context(), m.client().Config()
		must(config.Set(ctx, strconv.Itoa(odd), nil))
		spent := m.measure(func() {
			wait := crowd(callers, func(i int) error { return errorOf(config.Set(ctx, strconv.Itoa(i), nil, coord.IfAbsent())) })
			requireOnlyOddFailed(t, wait(), coord.ErrConflict)
		})
		assert.LessOrEqual(t, spent.Trips, 3, "the rest of its batch goes again as one")
		assert.Len(t, must(config.List(ctx, "")), callers)
	})
}

func TestARefusedWriteFailsNoOther(t *testing.T) {
	metered(t, func(t *testing.T, m *meter) {
		c, bodies := m.client(), make([][]byte, callers)
		bodies[odd] = refused
		requireOnlyOddFailed(t, crowd(callers, func(i int) error { return set(t.Context(), c, i, bodies[i]) })(), coord.ErrDenied)
		assert.Len(t, must(c.Config().List(t.Context(), "")), callers-1)
	})
}

func TestAPutUnderALostHoldFailsNoOther(t *testing.T) {
	metered(t, func(t *testing.T, m *meter) {
		ctx, c, operator := t.Context(), m.client(), m.bystander()
		opts := make([][]coord.PutOption, callers)
		opts[odd] = append(opts[odd], coord.While(must(c.Lock("a").Acquire(ctx))))
		// The holder has not heard yet, so it is the store that says no.
		check(operator.Admin().Evict(ctx, must(operator.Lock("a").Contenders(ctx))[0].ID))
		requireOnlyOddFailed(t, crowd(callers, func(i int) error { return c.Queue("a").Put(ctx, nil, opts[i]...) })(), coord.ErrLost)
		assert.Equal(t, coord.QueueStats{Ready: callers - 1}, must(c.Queue("a").Stats(ctx)))
	})
}
