package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
)

const workers = 3

// A load is the running system: a few workers, each with a client of its own.
type load struct {
	// ctx ends with the first error.
	ctx      context.Context
	fail     context.CancelCauseFunc
	stopping chan struct{}
	running  sync.WaitGroup
	// beats gets each count while somebody listens.
	beats chan beat

	mu       sync.Mutex
	received map[int]int
}

type beat struct {
	count int
	token int64
}

func startLoad(ctx context.Context, url string) (*load, error) {
	l := &load{stopping: make(chan struct{}), beats: make(chan beat), received: map[int]int{}}
	l.ctx, l.fail = context.WithCancelCause(ctx)
	for range workers {
		c, err := coordkit.Open(ctx, url)
		if err != nil {
			return nil, errors.Join(err, l.stop())
		}
		l.running.Go(func() {
			defer c.Close()
			if err := l.work(c); err != nil {
				l.fail(err)
			}
		})
	}
	return l, nil
}

func (l *load) work(c coord.Client) error {
	for {
		select {
		case <-l.stopping:
			return nil
		default:
		}
		err := coord.WithLock(l.ctx, c.Lock("count"), func(ctx context.Context, hold coord.Hold) error { return l.count(ctx, c, hold) })
		if err == nil {
			err = l.receive(c)
		}
		if err != nil {
			return err
		}
	}
}

// count has no compare-and-swap, so two holders at once would double a number.
func (l *load) count(ctx context.Context, c coord.Client, hold coord.Hold) error {
	n, err := readCount(ctx, c)
	if err != nil {
		return err
	}
	next := []byte(strconv.Itoa(n + 1))
	if _, err := c.Config().Set(ctx, "count", next); err != nil {
		return err
	}
	select {
	case l.beats <- beat{n + 1, hold.Token()}:
	default:
	}
	return c.Queue("counts").Put(ctx, next)
}

func readCount(ctx context.Context, c coord.Client) (int, error) {
	entry, err := c.Config().Get(ctx, "count")
	if errors.Is(err, coord.ErrNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(entry.Value))
}

func (l *load) receive(c coord.Client) error {
	d, err := c.Queue("counts").Take(l.ctx)
	if err != nil {
		return err
	}
	n, err := strconv.Atoi(string(d.Body()))
	if err != nil {
		return err
	}
	l.mu.Lock()
	l.received[n]++
	l.mu.Unlock()
	return d.Ack(l.ctx)
}

// await returns after at least n more counts.
func (l *load) await(n int) (last beat, err error) {
	for range n {
		select {
		case last = <-l.beats:
		case <-l.ctx.Done():
			return last, context.Cause(l.ctx)
		}
	}
	return last, nil
}

// stop lets each worker finish its round.
func (l *load) stop() error {
	close(l.stopping)
	l.running.Wait()
	return context.Cause(l.ctx)
}

func (l *load) audit(ctx context.Context, c coord.Client) error {
	total, err := readCount(ctx, c)
	if err != nil {
		return err
	}
	for n := 1; n <= max(total, len(l.received)); n++ {
		if l.received[n] != 1 || n > total {
			return fmt.Errorf("the count is %d, and %d came through the queue %d times", total, n, l.received[n])
		}
	}
	fmt.Printf("%-9s the new store has the count %d; each came through the queue once, and no call failed\n", "done", total)
	return nil
}
