package faults

import (
	"context"
	"errors"

	"github.com/coordkit/coordkit/coord"
)

func lineCalls() []operation {
	ops := []operation{
		{"try a held lock", tryHeld(takeLock, func(s stage) coord.Lock { return s.c.Lock(s.name) })},
		{"try a held unfair lock", tryHeld(takeUnfair, func(s stage) coord.Lock { return s.c.Lock(s.name, coord.Unfair()) })},
		{"try two locks, one held", tryHeld(takeLock, func(s stage) coord.Lock { return s.c.Locks(s.name+"b", s.name) })},
		{"leave a turn queue", leaveTurnQueue},
		{"evict", evict},
		{"ask to release", askToRelease},
	}
	for _, r := range everyRecipe {
		ops = append(ops, operation{"acquire " + r.name, r.acquire}, operation{"hand on " + r.name, r.handOn})
	}
	return ops
}

func lineWaits() (ops []operation) {
	for _, r := range everyRecipe {
		ops = append(ops, operation{"wait for " + r.name, r.waitFor})
	}
	return ops
}

// outlast checks that a successor's nodes survive a late request.
func (s stage) outlast(successor coord.Hold, land func()) {
	s.t.Helper()
	land()
	if err := successor.Release(s.ctx); err != nil {
		s.t.Errorf("the successor was harmed: %v", err)
	}
}

// giveUp releases a hold whose client may have been closed.
func (s stage) giveUp(h coord.Hold) {
	s.t.Helper()
	if err := h.Release(s.ctx); err != nil && !errors.Is(err, coord.ErrClosed) {
		s.t.Errorf("release: %v", err)
	}
}

func (r recipe) acquire(s stage) trial {
	undo := r.prepared(s.t, s.other, s.name)
	var held coord.Hold
	return trial{
		call: func(ctx context.Context) (err error) {
			held, err = r.hold(ctx, s.c, s.name)
			return err
		},
		check: func(err error, land func()) {
			if err == nil {
				s.giveUp(held)
			}
			s.outlast(got(r.rival(s.ctx, s.other, s.name))(s.t), land)
			undo()
		},
	}
}

// lineUp starts a caller who must wait, and returns once it has its place.
func (r recipe) lineUp(s stage, take taker, c coord.Client) *future[coord.Hold] {
	before := len(s.contenders(s.t, s.name))
	waiter := start(s.t, func() (coord.Hold, error) { return take(s.ctx, c, s.name) })
	if !r.unlisted {
		s.awaitContenders(s.t, s.name, before+1)
	}
	return waiter
}

// handOn releases a right that was waited for and is waited for, which is when the stores hand off.
func (r recipe) handOn(s stage) trial {
	undo := r.prepared(s.t, s.other, s.name)
	first := got(r.rival(s.ctx, s.other, s.name))(s.t)
	second := r.lineUp(s, r.hold, s.c)
	must(s.t, first.Release(s.ctx))
	held := got(second.await(s.t))(s.t)
	third := r.lineUp(s, r.rival, s.other)
	return trial{
		call: held.Release,
		check: func(_ error, land func()) {
			next, err := third.await(s.t)
			if saysFull(err) { // a waiter without a node had to write
				next, err = r.rival(s.ctx, s.other, s.name)
			}
			s.outlast(got(next, err)(s.t), land)
			undo()
		},
	}
}

func (r recipe) waitFor(s stage) trial {
	undo := r.prepared(s.t, s.other, s.name)
	first := got(r.rival(s.ctx, s.other, s.name))(s.t)
	return trial{
		call: func(ctx context.Context) error {
			_, err := r.hold(ctx, s.c, s.name)
			return err
		},
		check: func(err error, land func()) {
			if err == nil {
				s.t.Error("the waiter got what another holds")
			}
			s.outlast(first, land)
			undo()
		},
	}
}

func tryHeld(take taker, lock func(stage) coord.Lock) func(stage) trial {
	return func(s stage) trial {
		held := got(take(s.ctx, s.other, s.name))(s.t)
		return trial{
			call: func(ctx context.Context) error {
				_, err := lock(s).TryAcquire(ctx)
				if errors.Is(err, coord.ErrHeld) {
					return nil
				}
				return errors.Join(err, unless(err != nil, "TryAcquire got a held lock"))
			},
			check: func(_ error, land func()) { s.outlast(held, land) },
		}
	}
}

func leaveTurnQueue(s stage) trial {
	first := got(takeTurn(s.ctx, s.other, s.name))(s.t)
	leaving := got(s.c.TurnQueue(s.name).Join(s.ctx))(s.t)
	last := got(s.other.TurnQueue(s.name).Join(s.ctx))(s.t)
	return trial{
		call: leaving.Leave,
		check: func(_ error, land func()) {
			must(s.t, first.Release(s.ctx))
			s.outlast(got(last.Wait(s.ctx))(s.t), land)
		},
	}
}

func (s stage) otherHolds() (coord.Hold, string) {
	held := got(takeLock(s.ctx, s.other, s.name))(s.t)
	return held, got(s.other.Lock(s.name).Contenders(s.ctx))(s.t)[0].ID
}

func evict(s stage) trial {
	held, id := s.otherHolds()
	return trial{
		call: func(ctx context.Context) error { return s.c.Admin().Evict(ctx, id) },
		check: func(err error, land func()) {
			s.agree(err, once(errors.Is(held.Release(s.ctx), coord.ErrLost)))
			s.outlast(got(takeLock(s.ctx, s.other, s.name))(s.t), land)
		},
	}
}

func askToRelease(s stage) trial {
	held, id := s.otherHolds()
	return trial{
		call: func(ctx context.Context) error { return s.c.Admin().AskToRelease(ctx, id) },
		check: func(err error, land func()) {
			if err == nil && !closedWithin(coord.AskedToRelease(held), patience) {
				s.t.Error("the holder was not asked")
			}
			s.outlast(held, land)
		},
	}
}
