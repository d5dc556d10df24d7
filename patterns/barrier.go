package patterns

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/coordkit/coordkit/coord"
)

// A Barrier holds up any number of waiters from the time that somebody raises it
// until that one lowers it. If the raiser dies, the barrier is broken: waiters,
// later ones too, get [ErrBroken] until somebody raises it again.
type Barrier struct {
	name   string
	record record[barrierState]
}

// barrierState is zero while the barrier is down.
type barrierState struct {
	Raiser string `json:"raiser"`
	// First is who raised it when it was last down. By it, a waiter whose watch
	// has merged changes tells a lowering from the take-over of a broken barrier.
	First string `json:"first"`
}

func raiser(id string) presence { return presence{"raiser", id} }

// NewBarrier returns the barrier called name, which is down until it is raised.
func NewBarrier(c coord.Client, name string) *Barrier {
	return &Barrier{name, newRecord[barrierState](c, "barrier", name)}
}

// Wait returns nil if the barrier is down, or once it has been lowered, even if it
// is up again by then.
func (b *Barrier) Wait(ctx context.Context) error {
	var first string
	return failed("wait at barrier", b.name, vigil[barrierState]{
		step: func(s barrierState) ([]presence, bool, error) {
			if s.First == "" || first != "" && s.First != first {
				return nil, true, nil
			}
			first = s.First
			return []presence{raiser(s.Raiser)}, false, nil
		},
		ended: func(ctx context.Context, p presence) error {
			s, err := b.record.read(ctx)
			if err == nil && s.value.Raiser == p.id {
				return ErrBroken
			}
			return err
		},
	}.keep(ctx, b.record))
}

// Raise puts the barrier up. It waits while another has it up, and takes over a
// broken one. If it fails with coord.ErrUnknownOutcome the barrier may be up for a
// moment, or broken if the client's session has ended too.
func (b *Barrier) Raise(ctx context.Context) (*Raised, error) {
	for inDoubt := false; ; {
		raised, err := b.raise(ctx)
		switch unsure := errors.Is(err, coord.ErrUnknownOutcome); {
		case lostSession(err):
			inDoubt = inDoubt || unsure
			continue
		case err != nil && inDoubt && !unsure:
			err = unknown(err)
		}
		return raised, failed("raise barrier", b.name, err)
	}
}

func (b *Barrier) raise(ctx context.Context) (*Raised, error) {
	me := raiser(newID())
	hold, err := me.begin(ctx, b.record.space)
	if err != nil {
		return nil, err
	}
	// The write outlives ctx: only one whose outcome is known can be undone.
	lasting := context.WithoutCancel(ctx)
	written := make(chan error)
	go func() {
		state, err := b.record.update(lasting, func(s *barrierState) (bool, error) {
			s.Raiser, s.First = me.id, cmp.Or(s.First, me.id)
			return true, nil
		}, coord.While(hold))
		if err != nil {
			_ = hold.Release(lasting) // the client finishes it
		}
		select {
		case written <- err:
		case <-ctx.Done():
			_ = b.letGo(lasting, hold, err == nil && state.First == me.id)
		}
	}()
	select {
	case err := <-written:
		if err != nil {
			return nil, err
		}
		return &Raised{barrier: b, hold: hold, done: make(chan struct{})}, nil
	case <-ctx.Done():
		return nil, unknown(ctx.Err())
	}
}

// letGo ends a raiser's presence, which breaks the barrier unless it is lowered first.
func (b *Barrier) letGo(ctx context.Context, hold coord.Hold, lower bool) error {
	if !lower || hold.Context().Err() != nil {
		return hold.Release(ctx)
	}
	err := b.record.space.Config().Delete(ctx, recordKey, coord.While(hold))
	_ = hold.Release(ctx) // the delete has decided the outcome
	return err
}

// A Raised barrier is up until Lower, Break or the loss of the client's session.
type Raised struct {
	barrier *Barrier
	hold    coord.Hold

	decide  sync.Once
	lowered bool
	done    chan struct{}
	err     error
}

// Context ends as a coord.Hold's does. With coord.ErrLost, the barrier is broken.
func (r *Raised) Context() context.Context { return r.hold.Context() }

// Lower lets the waiters pass. If ctx ends, it is finished in the background, and
// another call gives its result. It returns coord.ErrLost if it came too late, and
// coord.ErrReleased after Break.
func (r *Raised) Lower(ctx context.Context) error {
	r.letGo(true)
	err := coord.ErrReleased
	if r.lowered {
		select {
		case <-r.done:
			err = r.err
		case <-ctx.Done():
			err = unknown(ctx.Err())
		}
	}
	return failed("lower barrier", r.barrier.name, err)
}

// Break gives the waiters [ErrBroken], in the background. After Lower it does
// nothing, so defer it.
func (r *Raised) Break() { r.letGo(false) }

// letGo's goroutine ends with the session at the latest.
func (r *Raised) letGo(lower bool) {
	r.decide.Do(func() {
		r.lowered = lower
		go func() {
			defer close(r.done)
			r.err = r.barrier.letGo(context.Background(), r.hold, lower)
		}()
	})
}
