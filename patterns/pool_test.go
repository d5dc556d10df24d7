package patterns_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
	"github.com/coordkit/coordkit/patterns"
)

func queueWith(c coord.Client, bodies ...string) coord.Queue {
	for _, body := range bodies {
		check(c.Queue("x").Put(ctx, []byte(body)))
	}
	return c.Queue("x")
}

// startPool returns a function that shuts the pool down and gives Run's result.
func startPool(pool patterns.Pool, queue coord.Queue, handle patterns.Handler) func() error {
	running, cancel := context.WithCancel(ctx)
	result := begin(func() error { return pool.Run(running, queue, handle) })
	return func() error {
		cancel()
		return <-result
	}
}

func ignore(patterns.Job, error) {}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		var starts []time.Time
		const attempts = 70 // past the point where a shift would overflow
		pool := patterns.Pool{MinBackoff: time.Second, MaxBackoff: 5 * time.Second, OnError: ignore}
		done := make(chan struct{})
		stop := startPool(pool, queueWith(sim.NewClient("a"), "job"), func(_ context.Context, job patterns.Job) error {
			if starts = append(starts, time.Now()); job.Attempt < attempts {
				return errors.New("busy")
			}
			close(done)
			return nil
		})
		<-done
		require.ErrorIs(t, stop(), context.Canceled)
		require.Len(t, starts, attempts)
		for i, want := 1, time.Second; i < attempts; i, want = i+1, min(2*want, pool.MaxBackoff) {
			assert.WithinRange(t, starts[i], starts[i-1].Add(want*3/4), starts[i-1].Add(want+10*time.Millisecond))
		}
	})
}

func TestWorkerOutlivesAPanicAndAGoexit(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		reports, queue := make(chan error, 2), queueWith(sim.NewClient("a"), "panic", "exit", "good")
		stop := startPool(patterns.Pool{OnError: func(_ patterns.Job, err error) { reports <- err }}, queue, func(_ context.Context, job patterns.Job) error {
			switch string(job.Body) {
			case "panic":
				panic("a bug")
			case "exit":
				runtime.Goexit()
			}
			return nil
		})
		var panicked *patterns.PanicError
		require.ErrorAs(t, <-reports, &panicked)
		assert.Equal(t, "a bug", panicked.Value)
		assert.Contains(t, string(panicked.Stack), "pool_test.go")
		assert.ErrorContains(t, <-reports, "ended its goroutine")
		assert.Equal(t, coord.QueueStats{Delayed: 2}, must(queue.Stats(ctx)))
		assert.ErrorIs(t, stop(), context.Canceled)
	})
}

func TestGraceLetsShortJobsFinish(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		worker := sim.NewClient("a")
		stop := startPool(patterns.Pool{Workers: 2, Grace: time.Minute}, queueWith(worker, "30s", "1h", "1s"), func(ctx context.Context, job patterns.Job) error {
			select {
			case <-time.After(must(time.ParseDuration(string(job.Body)))):
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		began := time.Now()
		require.ErrorIs(t, stop(), context.Canceled)
		assert.Equal(t, time.Minute, time.Since(began))

		require.NoError(t, worker.Close()) // too late to make the attempt count
		left := map[string]int{}
		for _, item := range must(sim.NewClient("b").Queue("x").TakeUpTo(ctx, 3)) {
			left[string(item.Body())] = item.Attempt()
		}
		assert.Equal(t, map[string]int{"1h": 1, "1s": 1}, left)
	})
}

func TestShutdownOnADeadNetworkIsBoundedAndReported(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		c, reports := sim.NewClient("a"), make(chan error, 1)
		stop := startPool(patterns.Pool{OnError: func(_ patterns.Job, err error) { reports <- err }}, queueWith(c, "job"), func(ctx context.Context, _ patterns.Job) error {
			<-ctx.Done()
			return ctx.Err()
		})
		c.Cut()
		began := time.Now()
		require.ErrorIs(t, stop(), context.Canceled)
		assert.Equal(t, 2*time.Second, time.Since(began))
		assert.ErrorIs(t, <-reports, coord.ErrUnknownOutcome)

		c.Heal()
		synctest.Wait()
		assert.Equal(t, 1, must(c.Queue("x").Take(ctx)).Attempt())
	})
}

func TestBadPoolsAreRefused(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		queue := queueWith(sim.NewClient("a"), "job")
		for _, pool := range []patterns.Pool{{Workers: -1}, {Grace: -1}, {MinBackoff: time.Hour, MaxBackoff: time.Second}} {
			assert.ErrorIs(t, pool.Run(ctx, queue, func(context.Context, patterns.Job) error { return nil }), coord.ErrInvalid)
		}
		assert.ErrorIs(t, patterns.Pool{}.Run(ctx, queue, nil), coord.ErrInvalid)
		assert.Equal(t, coord.QueueStats{Ready: 1}, must(queue.Stats(ctx)))
	})
}
