package migrate

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/internal/link"
	"github.com/coordkit/coordkit/recipes"
)

// A line is a Lock, an Election or a TurnQueue.
type line struct {
	client *Client
	// first is the recipe as the caller asked for it. second is its fair form, for
	// a contender that the source has already chosen.
	first, second *handle[any]
}

func (c *Client) line(opts []coord.LockOption, build func(coord.Client, ...coord.LockOption) any) *line {
	return &line{
		c,
		newHandle(c, func(end coord.Client) any { return build(end, opts...) }),
		newHandle(c, func(end coord.Client) any { return build(end) }),
	}
}

// Lock implements coord.Client.
func (c *Client) Lock(name string, opts ...coord.LockOption) coord.Lock {
	return c.line(opts, func(end coord.Client, opts ...coord.LockOption) any { return end.Lock(name, opts...) })
}

// Locks implements coord.Client.
func (c *Client) Locks(names ...string) coord.Lock {
	return c.line(nil, func(end coord.Client, _ ...coord.LockOption) any { return end.Locks(names...) })
}

// Semaphore implements coord.Client.
func (c *Client) Semaphore(name string, permits int, opts ...coord.LockOption) coord.Lock {
	return c.line(opts, func(end coord.Client, opts ...coord.LockOption) any { return end.Semaphore(name, permits, opts...) })
}

// RWLock implements coord.Client.
func (c *Client) RWLock(name string, opts ...coord.LockOption) coord.RWLock {
	return rwLock{
		c.line(opts, func(end coord.Client, opts ...coord.LockOption) any { return end.RWLock(name, opts...).Read() }),
		c.line(opts, func(end coord.Client, opts ...coord.LockOption) any { return end.RWLock(name, opts...).Write() }),
	}
}

type rwLock struct{ read, write *line }

func (l rwLock) Read() coord.Lock  { return l.read }
func (l rwLock) Write() coord.Lock { return l.write }

// Election implements coord.Client.
func (c *Client) Election(name string, opts ...coord.LockOption) coord.Election {
	return c.line(opts, func(end coord.Client, opts ...coord.LockOption) any { return end.Election(name, opts...) })
}

// TurnQueue implements coord.Client.
func (c *Client) TurnQueue(name string) coord.TurnQueue {
	return c.line(nil, func(end coord.Client, _ ...coord.LockOption) any { return end.TurnQueue(name) })
}

// finished is the destination's own recipe once the source is out of use, or nil.
func (l *line) finished() any {
	if l.client.done.Err() == nil {
		return nil
	}
	return l.first.on(l.client.view().to)
}

func (l *line) Acquire(ctx context.Context) (coord.Hold, error) {
	if lock, ok := l.finished().(coord.Lock); ok {
		return lock.Acquire(ctx)
	}
	return l.acquire(ctx, "", true)
}

func (l *line) TryAcquire(ctx context.Context) (coord.Hold, error) {
	if lock, ok := l.finished().(coord.Lock); ok {
		return lock.TryAcquire(ctx)
	}
	return l.acquire(ctx, "", false)
}

func (l *line) Campaign(ctx context.Context, value string) (coord.Hold, error) {
	if election, ok := l.finished().(coord.Election); ok {
		return election.Campaign(ctx, value)
	}
	return l.acquire(ctx, value, true)
}

// acquire lines up again whenever it loses its place.
func (l *line) acquire(ctx context.Context, value string, patient bool) (coord.Hold, error) {
	for ctx.Err() == nil {
		s := l.newSeat(value, patient)
		err := s.reach(ctx, s.granted)
		if err == nil {
			return s, nil
		}
		if s.cancel(err); errors.Is(err, coord.ErrHeld) {
			select { // so that the caller's next try does not meet this one
			case <-s.ended:
			case <-ctx.Done():
			}
		}
		if !errors.Is(err, coord.ErrLost) {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

func (l *line) Contenders(ctx context.Context) (contenders []coord.Contender, err error) {
	err = l.client.ask(ctx, func(ctx context.Context, v view) (err error) {
		if contenders, err = l.first.on(v.deciding()).(coord.Lock).Contenders(ctx); err != nil || !v.live || v.done {
			return err
		}
		old, err := l.first.on(v.from).(coord.Lock).Contenders(ctx)
		contenders = withWaiters(contenders, old)
		return err
	})
	return contenders, err
}

// withWaiters adds, after the switch, those who still wait in the source. A holder
// is listed by its half in the destination, so that evicting it breaks its fence.
func withWaiters(contenders, inSource []coord.Contender) []coord.Contender {
	return append(contenders, slices.DeleteFunc(inSource, func(c coord.Contender) bool { return c.Holding })...)
}

func (l *line) Leader(ctx context.Context) (leader coord.Leader, err error) {
	err = l.client.read(ctx, func(ctx context.Context, end *recipes.Client) (err error) {
		if leader, err = l.first.on(end).(coord.Election).Leader(ctx); err == nil && !l.client.decides(end) {
			return link.ErrPaused
		}
		return err
	})
	return leader, err
}

func (l *line) Observe(ctx context.Context) iter.Seq2[coord.Leader, error] {
	return func(yield func(coord.Leader, error) bool) {
		last, highest := coord.Leader{Token: -1}, int64(0)
		flow.Finish(yield, l.client.read(ctx, func(ctx context.Context, end *recipes.Client) error {
			// The destination may still show a leader that the source has seen replaced.
			seenBefore := highest
			for leader, err := range l.first.on(end).(coord.Election).Observe(ctx) {
				switch {
				case err != nil:
					return err
				case !l.client.decides(end):
					return link.ErrPaused
				case leader == last || leader.Token != 0 && leader.Token < seenBefore:
					continue
				}
				if last, highest = leader, max(highest, leader.Token); !yield(leader, nil) {
					break
				}
			}
			return nil
		}))
	}
}

func (l *line) Join(ctx context.Context) (coord.Place, error) {
	if queue, ok := l.finished().(coord.TurnQueue); ok {
		return queue.Join(ctx)
	}
	for ctx.Err() == nil {
		s := l.newSeat("", true)
		err := s.reach(ctx, s.joined)
		if err == nil {
			return turn{s}, nil
		}
		if s.cancel(err); !errors.Is(err, coord.ErrLost) {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// A turn is a seat whose caller waits when it likes.
type turn struct{ seat *seat }

func (t turn) Wait(ctx context.Context) (coord.Hold, error) {
	t.seat.check()
	if err := t.seat.reach(ctx, t.seat.granted); err != nil {
		return nil, err
	}
	return t.seat, nil
}

func (t turn) Leave(ctx context.Context) error { return t.seat.Release(ctx) }

// Ahead counts in the line that the seat is in first. That may change meanwhile.
func (t turn) Ahead(ctx context.Context) (int, error) {
	s := t.seat
	for s.ctx.Err() == nil {
		s.mu.Lock()
		place := s.old.place
		if place == nil {
			place = s.new.place
		}
		s.mu.Unlock()
		if place != nil {
			if ahead, err := place.Ahead(ctx); !errors.Is(err, coord.ErrReleased) {
				return ahead, err
			}
		} else if !link.Sleep(ctx, time.Millisecond) {
			return 0, ctx.Err()
		}
	}
	return 0, context.Cause(s.ctx)
}
