package patterns

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"

	"github.com/coordkit/coordkit/coord"
)

// A presence is a participant's sign of life: its term as leader of an election,
// under a value that is never used again. Others can watch a term, and it never
// comes back once it has ended, as a registration would. A participant writes
// under While(its term), so whoever has seen the term end and then reads the
// record knows all that the participant will ever have written.
type presence struct{ election, id string }

func newID() string { return rand.Text()[:16] }

func (p presence) begin(ctx context.Context, space coord.Client) (coord.Hold, error) {
	return space.Election(p.election).Campaign(ctx, p.id)
}

// hasEnded and awaitEnd are for a presence that is known to have begun.
func (p presence) hasEnded(ctx context.Context, space coord.Client) (bool, error) {
	leader, err := space.Election(p.election).Leader(ctx)
	if err != nil && !errors.Is(err, coord.ErrNotFound) {
		return false, err
	}
	return leader.Value != p.id, nil
}

func (p presence) awaitEnd(ctx context.Context, space coord.Client) error {
	for leader, err := range space.Election(p.election).Observe(ctx) {
		if err != nil || leader.Value != p.id {
			return err
		}
	}
	return errWatchEnded
}

// A vigil follows a record, and the presences that its state depends on.
type vigil[T any] struct {
	// step is given each state. It names those to watch from now on.
	step func(T) (watch []presence, done bool, err error)
	// ended is called, on another goroutine, when one of them has ended. The last
	// state may be out of date by then. An error ends the vigil.
	ended func(context.Context, presence) error
}

func (v vigil[T]) keep(outer context.Context, r record[T]) error {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, fail := context.WithCancelCause(outer)
	defer fail(nil)

	stops := map[presence]context.CancelFunc{}
	start := func(p presence) context.CancelFunc {
		watching, stop := context.WithCancel(ctx)
		watchers.Go(func() {
			if err := v.watch(watching, r.space, p); err != nil && watching.Err() == nil {
				fail(err)
			}
		})
		return stop
	}
	err := r.watch(ctx, func(state T) (bool, error) {
		wanted, done, err := v.step(state)
		for p, stop := range stops {
			if !slices.Contains(wanted, p) {
				stop()
				delete(stops, p)
			}
		}
		for _, p := range wanted {
			if stops[p] == nil {
				stops[p] = start(p)
			}
		}
		return done, err
	})
	if errors.Is(err, context.Canceled) && outer.Err() == nil {
		return context.Cause(ctx)
	}
	return err
}

func (v vigil[T]) watch(ctx context.Context, space coord.Client, p presence) error {
	if err := p.awaitEnd(ctx, space); err != nil {
		return err
	}
	for {
		// ended looks before it writes, so it is safe to repeat in a new session.
		if err := v.ended(ctx, p); !lostSession(err) {
			return err
		}
	}
}

// lostSession reports whether a write failed, or may have, only because its
// session or its Hold was lost.
func lostSession(err error) bool { return errors.Is(err, coord.ErrLost) }

// whileHeld returns a context that also ends with held, and with its cause.
func whileHeld(ctx, held context.Context) (context.Context, context.CancelCauseFunc) {
	inner, cancel := context.WithCancelCause(ctx)
	poll := func() {
		if held.Err() != nil {
			cancel(context.Cause(held))
		}
	}
	stop := context.AfterFunc(held, poll)
	return coord.Polled(inner, poll), func(cause error) {
		stop()
		cancel(cause)
	}
}
