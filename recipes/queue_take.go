package recipes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// linger keeps a consumer's watches between the takes of a busy worker.
const linger = 100 * time.Millisecond

// A consumer serves all of a client's takers of one queue, in rounds, so that they
// never race each other.
type consumer struct {
	queue *queueState
	// signal has the next round start.
	signal chan struct{}

	mu      sync.Mutex
	takers  []*taker
	running bool
	// held has the IDs that this client has claimed, and stirred the buckets in
	// which it has let one go since the last round.
	held    map[string]*delivery
	stirred map[layout.Bucket]bool

	// The running goroutine owns these.
	scanner scanner
	watches map[backend.Query]*link.Subscription
}

type taker struct {
	want int
	// left is guarded by the consumer's mutex. Until it is set, the taker waits.
	left bool
	done chan struct{}
	got  []*delivery
	err  error
}

func (q queue) Take(ctx context.Context) (coord.Delivery, error) {
	ds, err := q.TakeUpTo(ctx, 1)
	if err != nil {
		return nil, err
	}
	return ds[0], nil
}

func (q queue) TakeUpTo(ctx context.Context, n int) (ds []coord.Delivery, err error) {
	if err = q.err; n < 1 {
		err = fmt.Errorf("%w: asked for %d items, and the least is 1", coord.ErrInvalid, n)
	}
	for err == nil && len(ds) == 0 {
		var got []*delivery
		got, err = q.consumer.take(ctx, min(n, roundItems))
		for _, d := range got {
			if d.begin(q) {
				ds = append(ds, d)
			}
		}
	}
	return ds, failed("take from queue", q.name, err)
}

func (c *consumer) take(ctx context.Context, n int) ([]*delivery, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	t := &taker{want: n, done: make(chan struct{})}
	c.mu.Lock()
	c.takers = append(c.takers, t)
	if !c.running {
		c.running = true
		c.queue.link.Go(c.run)
	}
	c.mu.Unlock()
	flow.Signal(c.signal)

	select {
	case <-t.done:
	case <-ctx.Done():
		c.mu.Lock()
		c.dismiss(t, nil, ctx.Err())
		c.takers = slices.DeleteFunc(c.takers, hasLeft)
		c.mu.Unlock()
		flow.Signal(c.signal)
	}
	return t.got, t.err
}

func hasLeft(t *taker) bool { return t.left }

// dismiss needs the mutex. The first answer to a taker stands.
func (c *consumer) dismiss(t *taker, got []*delivery, err error) {
	if !t.left {
		t.left, t.got, t.err = true, got, err
		close(t.done)
	}
}

func (c *consumer) run() {
	l := c.queue.link
	for c.awaitTakers() {
		if err := l.Do(l.Context(), link.Data, c.serve); err != nil {
			c.mu.Lock()
			for _, t := range c.takers {
				c.dismiss(t, nil, err)
			}
			c.takers = nil
			c.mu.Unlock()
		}
	}
}

// awaitTakers returns false once it has given up the running goroutine's state.
func (c *consumer) awaitTakers() bool {
	var timeout <-chan time.Time
	for {
		c.mu.Lock()
		wanted, watching := len(c.takers) > 0, len(c.watches) > 0
		c.running = wanted || watching
		c.mu.Unlock()
		if wanted || !watching {
			return wanted
		}
		if timeout == nil {
			timeout = time.After(linger)
		}
		select {
		case <-c.signal:
			continue
		case <-timeout:
		case <-c.queue.link.Context().Done():
		}
		c.watchOnly(nil)
	}
}

func (c *consumer) waiting() []*taker {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.takers)
}

// demand is how many items the takers who have not left are waiting for.
func (c *consumer) demand(takers []*taker) (want int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range takers {
		if !t.left {
			want += t.want
		}
	}
	return min(want, roundItems)
}

func (c *consumer) serve(s *link.Session, g *link.Guard) error {
	select {
	case <-c.signal:
	default:
	}
	// A taker who comes later may have seen a write that this round's read has not.
	takers := c.waiting()
	if c.demand(takers) == 0 {
		return nil
	}
	r := &round{consumer: c, session: s, guard: g, takers: takers, pool: map[string]*delivery{}}
	found, err := r.claimHead()
	c.handOut(r.takers, r.close(found.picks))
	switch {
	case errors.Is(err, coord.ErrUnknownOutcome):
		return link.ErrAgain
	case err == nil && len(found.picks) == 0:
		return c.awaitChange(s, g, found)
	case len(found.spare) > 0:
		c.watchOnly(nil)
	}
	return err
}

// handOut gives every taker one item before any gets more. What was claimed for
// a taker who has left goes back, uncounted.
func (c *consumer) handOut(takers []*taker, claimed []*delivery) {
	c.mu.Lock()
	takers = slices.DeleteFunc(takers, hasLeft)
	for i, t := range takers {
		if len(claimed) == 0 {
			break
		}
		share := min(t.want, max(1, len(claimed)-(len(takers)-i-1)))
		c.dismiss(t, claimed[:share], nil)
		claimed = claimed[share:]
	}
	c.takers = slices.DeleteFunc(c.takers, hasLeft)
	c.mu.Unlock()
	if len(claimed) > 0 {
		giveBack(claimed)
	}
}

// awaitChange waits for anything that could make an item ready. A new watch
// signals with its first answer, so nothing slips in between the read and it.
func (c *consumer) awaitChange(s *link.Session, g *link.Guard, found survey) error {
	c.watchOnly(append(c.queue.listQueries(found.lively), c.queue.indexQuery()))
	for _, sub := range c.watches {
		if _, _, err := sub.Poll(); err != nil {
			c.watchOnly(nil)
			if errors.Is(err, link.ErrPaused) { // Do knows whether it still is
				err = nil
			}
			return cmp.Or(err, link.ErrAgain)
		}
	}
	var due <-chan time.Time
	if found.nextDue != never {
		due = time.After(time.Until(time.UnixMilli(found.nextDue)))
	}
	select {
	case <-c.signal:
	case <-due:
	case <-g.Stale():
	case <-s.Context().Done():
	}
	return nil
}

func (c *consumer) watchOnly(queries []backend.Query) {
	kept := make(map[backend.Query]*link.Subscription, len(queries))
	for _, q := range queries {
		if kept[q] = c.watches[q]; kept[q] == nil {
			kept[q] = c.queue.link.Subscribe(link.Data, q, c.signal)
		}
		delete(c.watches, q)
	}
	for _, sub := range c.watches {
		sub.Close()
	}
	c.watches = kept
}

func (c *consumer) hold(d *delivery) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held[d.item.ID] = d
}

// letGo notes that d's claim is gone, and wakes the takers if its item may be back.
func (c *consumer) letGo(d *delivery, back bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held[d.item.ID] == d {
		delete(c.held, d.item.ID)
	}
	if c.stirred[d.item.Bucket] = true; back {
		flow.Signal(c.signal)
	}
}
