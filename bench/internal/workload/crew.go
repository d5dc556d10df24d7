package workload

import (
	"context"
	"math"
	"sync"
	"time"
)

// A crew's workers run only during a turn, and park between turns. So a line of
// a thousand waiters is built once, and no turn pays for building or draining it.
type crew struct {
	ctx        context.Context
	stop       context.CancelCauseFunc
	goroutines sync.WaitGroup
	// parkers is how many workers can park: of those who want one lock, only its holder.
	parkers int
	// quota ends a turn early.
	quota  int
	rested chan time.Time

	mu           sync.Mutex
	deadline     time.Time
	done, parked int
	resume       chan struct{}
}

func newCrew(ctx context.Context) *crew {
	c := &crew{quota: math.MaxInt, rested: make(chan time.Time, 1), resume: make(chan struct{})}
	c.ctx, c.stop = context.WithCancelCause(ctx)
	return c
}

// spawn runs fn until the crew stops. An error stops the crew.
func (c *crew) spawn(fn func(context.Context) error) {
	c.goroutines.Go(func() {
		if err := fn(c.ctx); err != nil {
			c.stop(err)
		}
	})
}

// repeat has n workers call step, which says how many operations it did. It
// returns once they have parked for their first turn.
func (c *crew) repeat(n int, step func(ctx context.Context, worker int) (int, error)) error {
	c.parkers = n
	for worker := range n {
		c.spawn(func(ctx context.Context) (err error) {
			for did := 0; err == nil && c.count(did); {
				did, err = step(ctx, worker)
			}
			return err
		})
	}
	_, err := c.awaitRest()
	return err
}

// count adds n operations, parks if the turn is over, and reports whether to go on.
func (c *crew) count(n int) bool {
	c.mu.Lock()
	c.done += n
	now, resume := time.Now(), c.resume
	if now.Before(c.deadline) && c.done < c.quota {
		c.mu.Unlock()
		return c.ctx.Err() == nil
	}
	if c.parked++; c.parked == c.parkers {
		c.rested <- now
	}
	c.mu.Unlock()
	select {
	case <-resume:
		return true
	case <-c.ctx.Done():
		return false
	}
}

func (c *crew) awaitRest() (time.Time, error) {
	select {
	case at := <-c.rested:
		return at, nil
	case <-c.ctx.Done():
		return time.Time{}, context.Cause(c.ctx)
	}
}

// work is one turn. The operations under way at its deadline count, and so does their time.
func (c *crew) work(_ context.Context, d time.Duration) (float64, error) {
	c.mu.Lock()
	start := time.Now()
	c.deadline, c.done, c.parked = start.Add(d), 0, 0
	close(c.resume)
	c.resume = make(chan struct{})
	c.mu.Unlock()
	end, err := c.awaitRest()
	c.mu.Lock()
	defer c.mu.Unlock()
	return float64(c.done) / end.Sub(start).Seconds(), err
}

func (c *crew) sleep(d time.Duration) error {
	select {
	case <-time.After(d):
	case <-c.ctx.Done():
	}
	return context.Cause(c.ctx)
}
