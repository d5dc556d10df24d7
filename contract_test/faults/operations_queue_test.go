package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/coordkit/coordkit/coord"
)

// A write has room for about 120 new items, 30 claims or 40 acknowledgements, so these take two.
const manyItems, manyDeliveries = 130, 45

var queueCalls = []operation{
	{"put", put(1, func(stage) (coord.PutOption, func()) { return coord.Priority(0), nothing })},
	{"put many", put(manyItems, func(stage) (coord.PutOption, func()) { return coord.Priority(7), nothing })},
	{"put with a delay", put(1, func(stage) (coord.PutOption, func()) { return coord.Delay(time.Millisecond), nothing })},
	{"put while holding", put(1, func(s stage) (coord.PutOption, func()) { return s.whileHeld() })},
	{"take many", takeMany},
	{"take and time out", takeAndTimeOut},
	{"ack", ack(1)},
	{"ack many", ack(manyDeliveries)},
	{"nack with a delay", nack(2, coord.After(time.Millisecond))},
	{"nack uncounted", nack(1, coord.Uncounted())},
	{"bury", bury(0, coord.Bury("poison"))},
	{"nack the last attempt", bury(1)},
	{"redrive", redrive},
}

func bodies(n int) (all [][]byte) {
	for i := range n {
		all = append(all, fmt.Appendf(nil, "%04d", i))
	}
	return all
}

func (s stage) whileHeld() (coord.Condition, func()) {
	held := got(takeLock(s.ctx, s.other, s.name))(s.t)
	return coord.While(held), func() { must(s.t, held.Release(s.ctx)) }
}

func (s stage) stats() coord.QueueStats { return got(s.other.Queue(s.name).Stats(s.ctx))(s.t) }

// drain consumes all that is in the queue, once any claims have been given up.
func (s stage) drain() (all []coord.Delivery) {
	for q := s.other.Queue(s.name); ; {
		var stats coord.QueueStats
		eventually(s.t, func() error {
			stats = s.stats()
			return unless(stats.Taken == 0, "items stay claimed: %+v", stats)
		})
		if stats.Ready+stats.Delayed == 0 {
			return all
		}
		some := got(q.TakeUpTo(s.ctx, manyItems))(s.t)
		must(s.t, q.AckAll(s.ctx, some))
		all = append(all, some...)
	}
}

func (s stage) wantBodies(ds []coord.Delivery, n int) {
	s.t.Helper()
	same := func(d coord.Delivery, body []byte) bool { return string(d.Body()) == string(body) }
	if !slices.EqualFunc(ds, bodies(n), same) {
		s.t.Errorf("%d items came out, want the first %d once each and in order", len(ds), n)
	}
}

func put(n int, option func(stage) (coord.PutOption, func())) func(stage) trial {
	return func(s stage) trial {
		opt, undo := option(s)
		var consumed []coord.Delivery
		var in int
		return trial{
			call: func(ctx context.Context) (err error) {
				in, err = s.c.Queue(s.name).PutAll(ctx, bodies(n), opt)
				return err
			},
			meanwhile: func() { consumed = s.drain() },
			check: func(err error, land func()) {
				land()
				if errors.Is(err, coord.ErrUnknownOutcome) {
					// A client's puts to one queue go in turn, so this one settles the one in doubt, unless Close has.
					_ = s.c.Queue(s.name).Put(s.ctx, nil)
				}
				consumed = slices.DeleteFunc(append(consumed, s.drain()...), func(d coord.Delivery) bool { return len(d.Body()) == 0 })
				if errors.Is(err, coord.ErrUnknownOutcome) {
					in = max(in, len(consumed))
				}
				if s.wantBodies(consumed, in); err == nil && in != n {
					s.t.Errorf("PutAll says that %d of %d are in", in, n)
				}
				undo()
			},
		}
	}
}

func (s stage) fill(n int) { got(s.other.Queue(s.name).PutAll(s.ctx, bodies(n)))(s.t) }

func takeMany(s stage) trial {
	s.fill(manyDeliveries)
	var taken []coord.Delivery
	return trial{
		call: func(ctx context.Context) (err error) {
			taken, err = s.c.Queue(s.name).TakeUpTo(ctx, manyDeliveries)
			return err
		},
		check: func(err error, land func()) {
			must(s.t, s.c.Queue(s.name).AckAll(s.ctx, taken))
			land()
			if slices.ContainsFunc(taken, func(d coord.Delivery) bool { return d.Attempt() != 1 }) {
				s.t.Error("an attempt was counted twice")
			}
			for len(taken) < manyDeliveries {
				some := got(s.other.Queue(s.name).TakeUpTo(s.ctx, manyDeliveries))(s.t)
				must(s.t, s.other.Queue(s.name).AckAll(s.ctx, some))
				taken = append(taken, some...)
			}
			// Items that are being handed back may be overtaken.
			if err != nil {
				slices.SortFunc(taken, func(a, b coord.Delivery) int { return slices.Compare(a.Body(), b.Body()) })
			}
			s.wantBodies(append(taken, s.drain()...), manyDeliveries)
		},
	}
}

func takeAndTimeOut(s stage) trial {
	s.fill(1)
	return trial{
		call: func(ctx context.Context) error {
			_, err := s.c.Queue(s.name, coord.AckTimeout(time.Millisecond)).Take(ctx)
			return err
		},
		check: func(_ error, land func()) { s.succeed(land) },
	}
}

// succeed has the other client take and finish the one item.
func (s stage) succeed(land func()) coord.Delivery {
	s.t.Helper()
	next := got(s.other.Queue(s.name).Take(s.ctx))(s.t)
	land()
	if err := next.Ack(s.ctx); err != nil {
		s.t.Errorf("the next consumer was harmed: %v", err)
	}
	s.wantBodies(append(s.drain(), next), 1)
	return next
}

func (s stage) taken(n int, opts ...coord.QueueOption) (coord.Queue, []coord.Delivery) {
	s.fill(n)
	q := s.c.Queue(s.name, opts...)
	return q, got(q.TakeUpTo(s.ctx, n))(s.t)
}

func ack(n int) func(stage) trial {
	return func(s stage) trial {
		q, ds := s.taken(n)
		return trial{
			call: func(ctx context.Context) error { return q.AckAll(ctx, ds) },
			check: func(err error, land func()) {
				land()
				back := len(s.drain())
				if err == nil || n == 1 {
					s.agree(err, once(back == 0))
				}
			},
		}
	}
}

func nack(nextAttempt int, opt coord.NackOption) func(stage) trial {
	return func(s stage) trial {
		_, ds := s.taken(1)
		return trial{
			call: func(ctx context.Context) error { return ds[0].Nack(ctx, opt) },
			check: func(err error, land func()) {
				if next := s.succeed(land); err == nil && next.Attempt() != nextAttempt {
					s.t.Errorf("the next attempt is %d, want %d", next.Attempt(), nextAttempt)
				}
			},
		}
	}
}

func bury(maxAttempts int, opts ...coord.NackOption) func(stage) trial {
	return func(s stage) trial {
		_, ds := s.taken(1, coord.MaxAttempts(maxAttempts))
		return trial{
			call: func(ctx context.Context) error { return ds[0].Nack(ctx, opts...) },
			check: func(err error, land func()) {
				back := s.drain()
				s.agree(err, s.stats().Dead)
				must(s.t, s.other.Queue(s.name).Redrive(s.ctx))
				land()
				s.wantBodies(append(back, s.drain()...), 1)
				if stats := s.stats(); stats.Dead != 0 {
					s.t.Errorf("the item was buried again: %+v", stats)
				}
			},
		}
	}
}

func redrive(s stage) trial {
	_, ds := s.taken(1)
	must(s.t, ds[0].Nack(s.ctx, coord.Bury("poison")))
	var consumed []coord.Delivery
	return trial{
		call:      func(ctx context.Context) error { return s.c.Queue(s.name).Redrive(ctx, ds[0].ID()) },
		meanwhile: func() { consumed = s.drain() },
		check: func(err error, land func()) {
			s.agree(err, 1-s.stats().Dead)
			must(s.t, s.other.Queue(s.name).Redrive(s.ctx))
			land()
			s.wantBodies(append(consumed, s.drain()...), 1)
		},
	}
}
