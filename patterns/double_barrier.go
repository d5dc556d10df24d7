package patterns

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/coordkit/coordkit/coord"
)

// MaxParties is the most parties of a [DoubleBarrier] or a [Transaction].
const MaxParties = 256

// A DoubleBarrier makes a number of parties start a piece of work together and
// end it together. Each such group is a round, and later arrivals gather for the
// next, so a name can be used again at once.
//
// A party that dies or gives up, between arriving in Enter and arriving in Leave,
// breaks its round: all the others get [ErrBroken]. Later rounds are not affected.
type DoubleBarrier struct {
	name    string
	parties int
	record  record[rounds]

	mu sync.Mutex
	// live has this value's Rounds until they have cleaned up.
	live map[*Round]struct{}
}

// NewDoubleBarrier returns the double barrier called name. A caller that finds
// others gathering with another number of parties gets coord.ErrInvalid.
func NewDoubleBarrier(c coord.Client, name string, parties int) *DoubleBarrier {
	return &DoubleBarrier{name: name, parties: parties, record: newRecord[rounds](c, "double-barrier", name), live: map[*Round]struct{}{}}
}

// Enter returns when all parties have arrived. If ctx ends first, the caller has
// given up. If its session is lost first, it gets coord.ErrLost.
func (b *DoubleBarrier) Enter(ctx context.Context) (*Round, error) {
	round, err := b.enter(ctx)
	return round, failed("enter double barrier", b.name, err)
}

func (b *DoubleBarrier) enter(ctx context.Context) (*Round, error) {
	if b.parties < 1 || b.parties > MaxParties {
		return nil, fmt.Errorf("%w: %d parties, and the limits are 1 and %d", coord.ErrInvalid, b.parties, MaxParties)
	}
	b.awaitCleanUps(ctx)
	me := party(newID())
	hold, err := me.begin(ctx, b.record.space)
	if err != nil {
		return nil, err
	}
	r := b.startRound(context.WithoutCancel(ctx), me, hold)
	select {
	case <-r.started:
		return r, nil
	case <-r.ctx.Done():
		return nil, r.ending(ctx)
	case <-ctx.Done():
		r.end(ErrBroken)
		return nil, ctx.Err()
	}
}

// Waiting counts the parties that have arrived for the next round. Dead ones count
// until another party notices.
func (b *DoubleBarrier) Waiting(ctx context.Context) (int, error) {
	s, err := b.record.read(ctx)
	if at := slices.IndexFunc(s.value, roundState.isGathering); at >= 0 && err == nil {
		return len(s.value[at].Members), nil
	}
	return 0, failed("count those at double barrier", b.name, err)
}

// awaitCleanUps keeps a caller who tries again from meeting its own last try.
func (b *DoubleBarrier) awaitCleanUps(ctx context.Context) {
	b.mu.Lock()
	live := slices.Collect(maps.Keys(b.live))
	b.mu.Unlock()
	for _, r := range live {
		if r.ctx.Err() != nil {
			r.awaitCleanUp(ctx)
		}
	}
}

// A Round is one party's part in a round that has started. End it with Leave or
// Break.
type Round struct {
	barrier *DoubleBarrier
	me      presence
	hold    coord.Hold
	// ctx ends with coord.ErrReleased if, and only if, all parties have left.
	ctx context.Context
	end context.CancelCauseFunc

	leave                           func()
	started, leaving, left, cleaned chan struct{}
}

func (b *DoubleBarrier) startRound(lasting context.Context, me presence, hold coord.Hold) *Round {
	r := &Round{
		barrier: b, me: me, hold: hold,
		started: make(chan struct{}), leaving: make(chan struct{}), left: make(chan struct{}), cleaned: make(chan struct{}),
	}
	r.ctx, r.end = whileHeld(lasting, hold.Context())
	r.leave = sync.OnceFunc(func() { close(r.leaving) })
	b.mu.Lock()
	defer b.mu.Unlock()
	b.live[r] = struct{}{}
	go func() {
		r.run(lasting)
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.live, r)
		close(r.cleaned)
	}()
	return r
}

// Context ends when the round does, so that work can stop early. Its cause is
// [ErrBroken], coord.ErrLost, coord.ErrClosed, or coord.ErrReleased once all have left.
func (r *Round) Context() context.Context { return r.ctx }

// Leave returns when all parties have called it. If ctx ends first the caller still
// counts as having left, and may call again to go on waiting. With coord.ErrLost
// the caller cannot know how the round ended for the others.
func (r *Round) Leave(ctx context.Context) error {
	r.leave()
	var err error
	select {
	case <-r.ctx.Done():
		if err = r.ending(ctx); errors.Is(err, coord.ErrReleased) {
			return nil
		}
	case <-ctx.Done():
		if err = ctx.Err(); !isClosed(r.left) {
			err = unknown(err)
		}
	}
	return failed("leave double barrier", r.barrier.name, err)
}

// Break gives the other parties [ErrBroken], in the background. After Leave it does
// nothing, so defer it.
func (r *Round) Break() {
	if !isClosed(r.leaving) {
		r.end(ErrBroken)
	}
}

// ending says why the round has ended. If the store is within reach it lets the
// clean-up finish first, since the caller may be about to close its client.
func (r *Round) ending(ctx context.Context) error {
	cause := context.Cause(r.ctx)
	if !lostSession(cause) {
		r.awaitCleanUp(ctx)
	}
	return cause
}

func (r *Round) awaitCleanUp(ctx context.Context) {
	select {
	case <-r.cleaned:
	case <-ctx.Done():
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// run is the party's whole life in the store. It ends soon after the client closes.
func (r *Round) run(lasting context.Context) {
	err := r.join()
	if err == nil {
		var leaver sync.WaitGroup
		defer leaver.Wait()
		leaver.Go(r.leaveWhenAsked)
		err = r.follow()
	}
	if err == nil {
		r.end(coord.ErrReleased)
		_ = r.hold.Release(lasting) // the client finishes it
		return
	}
	r.fail(err)
	// The release comes first: it fences off our writes that are still on their way,
	// and of parties that clean up at once, the last then finds the others gone.
	_ = r.hold.Release(lasting)
	for lostSession(r.cleanUp(lasting)) { // whatever else fails, the next Enter sweeps up
	}
}

// fail prefers the Hold's own account of why it has ended.
func (r *Round) fail(err error) {
	if r.ctx.Err() == nil {
		r.end(err)
	}
}

func (r *Round) join() error {
	b := r.barrier
	gone, err := b.findGone(r.ctx, r.me)
	if err != nil {
		return err
	}
	_, err = b.record.update(r.ctx, func(all *rounds) (bool, error) {
		all.sweep(gone)
		return true, all.admit(r.me.id, b.parties)
	}, coord.While(r.hold))
	return err
}

// follow returns nil when all parties have left.
func (r *Round) follow() error {
	record, start := r.barrier.record, sync.OnceFunc(func() { close(r.started) })
	err := vigil[rounds]{
		step: func(all rounds) ([]presence, bool, error) {
			round := all.of(r.me.id)
			switch {
			case round == nil:
				return nil, true, nil
			case round.Broken:
				return nil, true, ErrBroken
			case round.isFull():
				start()
			}
			return round.watchedBy(r.me.id), false, nil
		},
		ended: func(ctx context.Context, p presence) error {
			_, err := record.update(ctx, func(all *rounds) (bool, error) { return all.desert(p.id), nil })
			return err
		},
	}.keep(r.ctx, record)
	if err != nil {
		return err
	}
	// A broken round is removed too, but only once all its parties are gone.
	gone, err := r.me.hasEnded(r.ctx, record.space)
	if gone {
		return coord.ErrLost
	}
	return err
}

func (r *Round) leaveWhenAsked() {
	select {
	case <-r.ctx.Done():
		return
	case <-r.leaving:
	}
	_, err := r.barrier.record.update(r.ctx, func(all *rounds) (bool, error) { return all.leave(r.me.id), nil }, coord.While(r.hold))
	if err != nil {
		r.fail(err)
		return
	}
	close(r.left)
}

func (r *Round) cleanUp(ctx context.Context) error {
	gone, err := r.barrier.findGone(ctx, r.me)
	if err != nil {
		return err
	}
	_, err = r.barrier.record.update(ctx, func(all *rounds) (bool, error) {
		deserted := all.desert(r.me.id)
		return all.sweep(gone) || deserted, nil
	})
	return err
}

// findGone finds the parties of each round that has no live one but me. It may find
// some others that are gone.
func (b *DoubleBarrier) findGone(ctx context.Context, me presence) (map[string]bool, error) {
	s, err := b.record.read(ctx)
	if err != nil {
		return nil, err
	}
	gone := map[string]bool{}
	for _, round := range s.value {
		for _, id := range round.Members {
			if gone[id] = id == me.id; !gone[id] {
				if gone[id], err = party(id).hasEnded(ctx, b.record.space); err != nil {
					return nil, err
				}
			}
			if !gone[id] {
				break
			}
		}
	}
	return gone, nil
}
