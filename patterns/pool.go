package patterns

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/coordkit/coordkit/coord"
)

// A Job is a queue's item, as a [Handler] sees it.
type Job struct {
	// ID is the same on each attempt.
	ID   string
	Body []byte
	// Attempt counts from 1.
	Attempt int
}

// A Handler does one job. Nil acknowledges it. An error or a panic hands it back for
// another attempt after a back-off, unless the error is [Permanent]. ctx ends when
// the job is lost to another consumer, and at shutdown.
//
// A job is done at least once, so a Handler must bear repeats.
type Handler func(ctx context.Context, job Job) error

// Permanent marks a Handler's error as one that another attempt cannot cure: the job
// goes to the dead letters at once. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// A Pool runs a Handler on a queue's items. The zero value is usable. The queue's
// own options, coord.MaxAttempts and coord.AckTimeout, apply as well.
type Pool struct {
	// Workers is how many jobs run at once. The default is 1.
	Workers int
	// MinBackoff is the delay after a job's first failure: by default a second. It
	// doubles with each attempt up to MaxBackoff: by default five minutes. Up to a
	// quarter is taken off at random, so that jobs do not come back in step.
	MinBackoff, MaxBackoff time.Duration
	// Grace is how long running handlers may go on after Run's context has ended.
	Grace time.Duration
	// OnError hears of each failed attempt, and of each job that could not be
	// acknowledged or handed back. Workers call it concurrently. By default these go
	// to [slog.Default].
	OnError func(Job, error)
}

// settleTime is how long a shutdown waits for the store to take a job back. After it
// the client goes on trying, but a Close would make the attempt count.
const settleTime = 2 * time.Second

// Run works until ctx ends or a Take fails, and returns that error once all its
// handlers have returned. A job whose handler fails after the shutdown has ended its
// context is handed back at once, and the attempt does not count. On a dead network
// Run waits two seconds for that.
func (p Pool) Run(ctx context.Context, queue coord.Queue, handle Handler) error {
	p, err := p.withDefaults()
	if err == nil && handle == nil {
		err = fmt.Errorf("%w: there is no handler", coord.ErrInvalid)
	}
	if err != nil {
		return fmt.Errorf("run a worker pool: %w", err)
	}
	taking, stopTaking := context.WithCancel(ctx)
	defer stopTaking()
	working, stopWorking := outlast(taking, p.Grace)
	defer stopWorking()

	var workers sync.WaitGroup
	failures := make(chan error, p.Workers)
	for range p.Workers {
		workers.Go(func() {
			defer stopTaking()
			failures <- p.work(taking, working, queue, handle)
		})
	}
	workers.Wait()
	return <-failures
}

func (p Pool) withDefaults() (Pool, error) {
	if p.Workers < 0 || min(p.MinBackoff, p.MaxBackoff, p.Grace) < 0 {
		return p, fmt.Errorf("%w: a setting is negative", coord.ErrInvalid)
	}
	p.Workers = max(p.Workers, 1)
	p.MaxBackoff = cmp.Or(p.MaxBackoff, max(5*time.Minute, p.MinBackoff))
	p.MinBackoff = cmp.Or(p.MinBackoff, min(time.Second, p.MaxBackoff))
	if p.MinBackoff > p.MaxBackoff {
		return p, fmt.Errorf("%w: MinBackoff is above MaxBackoff", coord.ErrInvalid)
	}
	if p.OnError == nil {
		p.OnError = func(job Job, err error) { slog.Error("job failed", "id", job.ID, "attempt", job.Attempt, "error", err) }
	}
	return p, nil
}

// outlast returns a context that ends d after ctx does.
func outlast(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	if d == 0 {
		return context.WithCancel(ctx)
	}
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(d):
			cancel()
		case <-later.Done():
		}
	})
	return later, func() {
		stop()
		cancel()
	}
}

func (p Pool) work(taking, working context.Context, queue coord.Queue, handle Handler) error {
	for {
		item, err := queue.Take(taking)
		if err != nil {
			return err
		}
		job := Job{item.ID(), item.Body(), item.Attempt()}
		result := errShutDown
		if taking.Err() == nil {
			result = attempt(working, item, job, handle)
		}
		settling, cancel := outlast(taking, settleTime)
		if err := p.settle(settling, item, job, result); err != nil {
			p.OnError(job, err)
		}
		cancel()
	}
}

var (
	errShutDown = errors.New("the pool is shutting down")
	errExited   = errors.New("the handler ended its goroutine")
)

// attempt gives the handler a goroutine of its own, so that runtime.Goexit costs no worker.
func attempt(working context.Context, item coord.Delivery, job Job, handle Handler) error {
	ctx, cancel := whileHeld(working, item.Context())
	defer cancel(coord.ErrReleased)
	result := errExited
	var handler sync.WaitGroup
	handler.Go(func() {
		result = guarded(func() error {
			err := handle(ctx, job)
			if err != nil && working.Err() != nil && !isPermanent(err) {
				return errShutDown
			}
			return err
		})
	})
	handler.Wait()
	return result
}

func isPermanent(err error) bool { return errors.As(err, new(permanent)) }

// settle returns what OnError should hear of.
func (p Pool) settle(ctx context.Context, item coord.Delivery, job Job, result error) error {
	switch {
	case result == nil:
		return item.Ack(ctx)
	case errors.Is(result, errShutDown):
		return item.Nack(ctx, coord.Uncounted())
	case isPermanent(result):
		return errors.Join(result, item.Nack(ctx, coord.Bury(result.Error())))
	}
	return errors.Join(result, item.Nack(ctx, coord.After(p.backoff(job.Attempt))))
}

func (p Pool) backoff(attempt int) time.Duration {
	delay := p.MaxBackoff
	if doublings := max(attempt-1, 0); p.MinBackoff <= p.MaxBackoff>>doublings {
		delay = p.MinBackoff << doublings
	}
	return delay - rand.N(delay/4+1)
}
