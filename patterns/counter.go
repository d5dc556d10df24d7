package patterns

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/coordkit/coordkit/coord"
)

// A Counter is a lasting int64 that starts at 0. The calls that wait on one Counter
// at the same moment share a write, so share it among goroutines.
type Counter struct {
	name   string
	record record[int64]

	mu sync.Mutex
	// known is the last state seen. If it is out of date, the write fails its check.
	known snapshot[int64]
	crowd *crowd
}

// A crowd is callers whose calls overlap. A goroutine serves them until the last
// one leaves, so no caller's context can end another's write.
type crowd struct {
	callers int
	waiting []*change
	news    chan struct{}
	stop    func()
}

// A change is one call. The Counter's mutex guards sent and abandoned.
type change struct {
	apply           func(int64) (int64, error)
	sent, abandoned bool

	done   chan struct{}
	result int64
	err    error
}

// NewCounter returns the counter called name. At 0 it takes no room in the store.
func NewCounter(c coord.Client, name string) *Counter {
	return &Counter{name: name, record: newRecord[int64](c, "counter", name)}
}

// Get sees every change that finished before the call.
func (c *Counter) Get(ctx context.Context) (int64, error) {
	s, err := c.record.read(ctx)
	return s.value, failed("read counter", c.name, err)
}

// Add adds delta, which may be negative, and returns the sum. A sum that does not
// fit is [ErrOverflow], for that caller alone.
func (c *Counter) Add(ctx context.Context, delta int64) (int64, error) {
	sum, err := c.submit(ctx, func(n int64) (int64, error) {
		if sum := n + delta; (sum > n) == (delta > 0) {
			return sum, nil
		}
		return 0, fmt.Errorf("%w: %d%+d", ErrOverflow, n, delta)
	})
	return sum, failed("add to counter", c.name, err)
}

var errDiffers = errors.New("the counter has another value")

// CompareAndSwap sets the counter to value if it is old, and reports whether it was.
func (c *Counter) CompareAndSwap(ctx context.Context, old, value int64) (bool, error) {
	_, err := c.submit(ctx, func(n int64) (int64, error) {
		if n != old {
			return 0, errDiffers
		}
		return value, nil
	})
	if errors.Is(err, errDiffers) {
		return false, nil
	}
	return err == nil, failed("swap counter", c.name, err)
}

// Watch yields the present value and then each new one. It may skip values, but
// always reaches the latest. An error, such as that of ctx, is its last item.
func (c *Counter) Watch(ctx context.Context) iter.Seq2[int64, error] {
	return func(yield func(int64, error) bool) {
		var last *int64
		err := c.record.watch(ctx, func(n int64) (bool, error) {
			repeated := last != nil && *last == n
			last = &n
			return !repeated && !yield(n, nil), nil
		})
		if err != nil {
			yield(0, failed("watch counter", c.name, err))
		}
	}
}

func (c *Counter) submit(ctx context.Context, apply func(int64) (int64, error)) (int64, error) {
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	call := &change{apply: apply, done: make(chan struct{})}
	defer c.depart(c.arrive(call))
	select {
	case <-call.done:
		return call.result, call.err
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch call.abandoned = true; {
	case isClosed(call.done):
		return call.result, call.err
	case call.sent:
		return 0, unknown(ctx.Err())
	}
	c.crowd.waiting = slices.DeleteFunc(c.crowd.waiting, isAbandoned)
	return 0, ctx.Err()
}

func isAbandoned(call *change) bool { return call.abandoned }

func (c *Counter) arrive(call *change) *crowd {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.crowd == nil {
		ctx, cancel := context.WithCancel(context.Background())
		var server sync.WaitGroup
		fresh := &crowd{news: make(chan struct{}, 1), stop: func() { cancel(); server.Wait() }}
		server.Go(func() { c.serve(ctx, fresh) })
		c.crowd = fresh
	}
	c.crowd.callers++
	c.crowd.waiting = append(c.crowd.waiting, call)
	select {
	case c.crowd.news <- struct{}{}:
	default:
	}
	return c.crowd
}

func (c *Counter) depart(from *crowd) {
	c.mu.Lock()
	from.callers--
	last := from.callers == 0
	if last {
		c.crowd = nil
	}
	c.mu.Unlock()
	if last {
		from.stop()
	}
}

func (c *Counter) serve(ctx context.Context, from *crowd) {
	for {
		select {
		case <-from.news:
			c.commit(ctx, from)
			runtime.Gosched() // lets those just served come back in time for the next write
		case <-ctx.Done():
			return
		}
	}
}

// commit serves all who wait, with one write that succeeds.
func (c *Counter) commit(ctx context.Context, from *crowd) {
	began := time.Now()
	for conflicts := 0; ; conflicts++ {
		err := c.attempt(ctx, from)
		if !errors.Is(err, coord.ErrConflict) {
			return
		}
		if conflicts > 0 { // the first was no race, only an old memory
			giveWay(ctx, conflicts-1, time.Since(began))
		}
		began = time.Now()
		s, err := c.record.read(ctx)
		c.mu.Lock()
		if err == nil {
			c.known = s
		} else {
			finish(from.waiting, err)
			from.waiting = nil
		}
		c.mu.Unlock()
	}
}

// attempt finishes those who wait, or after a conflict has them wait on.
func (c *Counter) attempt(ctx context.Context, from *crowd) error {
	c.mu.Lock()
	before, calls := c.known, from.waiting
	value := before.value
	from.waiting = nil
	for _, call := range calls {
		call.sent = true
		if call.result, call.err = call.apply(value); call.err == nil {
			value = call.result
		}
	}
	c.mu.Unlock()
	if len(calls) == 0 {
		return nil
	}

	after, err := c.store(ctx, before, value)
	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(err, coord.ErrConflict) {
		for _, call := range calls {
			call.sent = false
		}
		from.waiting = append(slices.DeleteFunc(calls, isAbandoned), from.waiting...)
		return err
	}
	if err == nil {
		c.known = after
	}
	finish(calls, err)
	return err
}

// store needs no write for an unchanged value, but must still show that the answers
// were worked out from the present one.
func (c *Counter) store(ctx context.Context, before snapshot[int64], value int64) (snapshot[int64], error) {
	if value != before.value {
		return c.record.swap(ctx, before.version, value)
	}
	now, err := c.record.read(ctx)
	if err == nil && now.value != value {
		err = coord.ErrConflict
	}
	return now, err
}

func finish(calls []*change, err error) {
	for _, call := range calls {
		if err != nil {
			call.result, call.err = 0, err
		}
		close(call.done)
	}
}
