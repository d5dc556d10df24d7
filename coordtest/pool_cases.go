package coordtest

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/patterns"
)

func poolCases() []Case {
	return about("Pool",
		plain(NoItemLost, "failed jobs are tried again or buried", poolRetries),
		plain(Deadline, "a shutdown hands jobs back uncounted", poolShutsDown),
		withFaults(ToldFirst, "a handler is stopped before its job moves, and the pool goes on", poolExpires),
	)
}

func (t *trial) runPool(pool patterns.Pool, q coord.Queue, handle patterns.Handler) *pending[struct{}] {
	return launch(t, func(ctx context.Context) error { return pool.Run(ctx, q, handle) })
}

func (t *trial) queueReaches(q coord.Queue, want coord.QueueStats) {
	t.eventually(func(a *assert.Assertions) { a.Equal(want, must(q.Stats(t.ctx))) })
}

func poolRetries(t *trial) {
	q := t.client("a").Queue(contested, coord.MaxAttempts(3))
	t.put(q, "good", "fails once", "panics once", "poison", "always fails")
	var reports atomic.Int64
	pool := patterns.Pool{Workers: 2, MinBackoff: time.Millisecond, OnError: func(patterns.Job, error) { reports.Add(1) }}
	run := t.runPool(pool, q, func(_ context.Context, job patterns.Job) error {
		switch body := string(job.Body); {
		case body == "panics once" && job.Attempt == 1:
			panic("a bug")
		case body == "fails once" && job.Attempt == 1, body == "always fails":
			return errors.New("busy")
		case body == "poison":
			return patterns.Permanent(errors.New("unreadable"))
		}
		return nil
	})
	t.queueReaches(q, coord.QueueStats{Dead: 2})
	run.cancel()
	t.ErrorIs(errOf(run.result()), context.Canceled)

	attempts := map[string]int{}
	for dead, err := range q.Dead(t.ctx) {
		t.NoError(err)
		attempts[string(dead.Body)] = dead.Attempts
	}
	t.Equal(map[string]int{"poison": 1, "always fails": 3}, attempts)
	t.EqualValues(1+1+1+3, reports.Load())
}

func poolShutsDown(t *trial) {
	worker, q := t.client("a"), t.client("b").Queue(contested)
	t.put(q, "interrupted", "finishes", "not begun")
	var running atomic.Int64
	run := t.runPool(patterns.Pool{Workers: 2}, worker.Queue(contested, coord.MaxAttempts(1)), func(ctx context.Context, job patterns.Job) error {
		running.Add(1)
		if <-ctx.Done(); string(job.Body) == "finishes" {
			return nil
		}
		return ctx.Err()
	})
	t.eventually(func(a *assert.Assertions) { a.EqualValues(2, running.Load()) })
	run.cancel()
	t.ErrorIs(errOf(run.result()), context.Canceled)
	t.queueReaches(q, coord.QueueStats{Ready: 2})
	t.take(q, "interrupted", 1)
	t.take(q, "not begun", 1)
}

func poolExpires(t *trial) {
	a, q := t.faultyClient("a"), t.client("b").Queue(contested)
	t.put(q, "job")
	handling := make(chan context.Context, 1)
	t.runPool(patterns.Pool{OnError: func(patterns.Job, error) {}}, a.Queue(contested), func(ctx context.Context, job patterns.Job) error {
		if job.Attempt == 1 {
			handling <- ctx
			<-ctx.Done()
		}
		return nil
	})
	t.eventually(func(a *assert.Assertions) { a.Len(handling, 1) })
	a.Cut()
	moved := t.take(q, "job", 2)
	t.hasEnded(<-handling, coord.ErrLost)
	t.NoError(moved.Nack(t.ctx))
	t.heal(a)
	t.queueReaches(q, coord.QueueStats{})
}
