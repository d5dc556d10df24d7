package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/link"
)

// An Operator takes a migration's steps. Each can be repeated, and an Operator can
// die at any point, or work beside another, without harm.
type Operator struct{ pair *pair }

// Operate returns once it has reached the source, or a destination whose migration
// is complete.
func Operate(ctx context.Context, from, to End) (*Operator, error) {
	p, err := openPair(ctx, from, to, true)
	if err != nil {
		return nil, err
	}
	return &Operator{p}, nil
}

// Close ends the Operator's sessions.
func (o *Operator) Close() error {
	o.pair.close()
	return nil
}

// Errors of Advance and Rollback, for errors.Is.
var (
	// ErrOldClients means that clients which know only the source are still there,
	// or may be.
	ErrOldClients = errors.New("clients that know only the old store")
	// ErrUnconfirmed comes with ErrOldClients when only
	// [AdvanceOptions.NoForeignClients] is missing.
	ErrUnconfirmed = errors.New("confirm that none is left")
	// ErrSwitched means that it is too late to roll back.
	ErrSwitched = errors.New("the switch has been made, and it is the point of no return")
)

// AdvanceOptions are the settings of [Operator.Advance].
type AdvanceOptions struct {
	// To is Both, Switched or New. By default it is the next of them.
	To Phase
	// NoForeignClients confirms that no client of the library whose layout the
	// source has is left. An idle one cannot be seen.
	NoForeignClients bool
	// Progress is called, one call at a time, as the work goes on.
	Progress func(Progress)
}

// Progress says what Advance is doing.
type Progress struct {
	// Step is the phase that it is working towards.
	Step  Phase  `json:"step"`
	Doing string `json:"doing"`
	// Copied and Left count nodes.
	Copied int `json:"copied,omitempty"`
	Left   int `json:"left,omitempty"`
	// WaitingFor has the identities of the clients that have not acknowledged.
	WaitingFor []string `json:"waitingFor,omitempty"`
	// Pause is how long a seal has lasted, once it has ended.
	Pause time.Duration `json:"pause,omitempty"`
}

var resting = []Phase{Old, Both, Switched, New}

// phase reads both guards afresh. A step that is half taken counts as not taken,
// except for the switch.
func (o *Operator) phase(ctx context.Context) (Phase, error) {
	p := o.pair
	for _, end := range p.view().inUse() {
		err := end.Internals().Link.Do(ctx, link.Presence, func(s *link.Session, _ *link.Guard) error {
			if end != p.view().from && p.view().phase != New { // a rollback must work without it
				return nil
			}
			_, err := s.RefreshGuard(ctx)
			return err
		})
		if err != nil && p.done.Err() == nil {
			return "", err
		}
	}
	v := p.view()
	if v.phase == New && !v.done {
		return Switched, nil
	}
	return v.phase, nil
}

// onSource calls fn with the source's session and its present guard.
func (o *Operator) onSource(ctx context.Context, fn func(*link.Session, *link.Guard) error) error {
	return o.pair.view().from.Internals().Link.Do(ctx, link.Presence, func(s *link.Session, _ *link.Guard) error {
		g, err := s.RefreshGuard(ctx)
		if err != nil {
			return err
		}
		return fn(s, g)
	})
}

// Advance takes steps until the migration rests in opts.To and every live client
// has acknowledged that. It returns the phase that has been reached.
func (o *Operator) Advance(ctx context.Context, opts AdvanceOptions) (Phase, error) {
	start, err := o.phase(ctx)
	if err != nil {
		return "", err
	}
	// The target is fixed before the wait for another operator, so that two who
	// mean the same step take it once.
	at := slices.Index(resting, start)
	if start == Sealed {
		at = slices.Index(resting, Both)
	}
	target := slices.Index(resting, cmp.Or(opts.To, resting[min(at+1, len(resting)-1)]))
	switch {
	case target < 0:
		return start, fmt.Errorf("%w: %q is not a phase to rest in: use both, switched or new", coord.ErrInvalid, opts.To)
	case target < at:
		return start, fmt.Errorf("%w: the migration is in phase %s, past %s", coord.ErrInvalid, start, opts.To)
	case start == New || resting[target] == Old:
		return start, nil
	}
	a := &advance{Operator: o, AdvanceOptions: opts, target: resting[target]}
	err = a.alone(ctx, a.run)
	if o.pair.done.Err() != nil {
		return New, nil
	}
	if err != nil {
		return o.pair.view().phase, fmt.Errorf("advance to %s: %w", a.target, err)
	}
	return a.target, nil
}

// Rollback returns to the phase Old. It needs only the source. After the switch it
// returns [ErrSwitched]. The copy stays in the destination for the next try.
func (o *Operator) Rollback(ctx context.Context) error {
	tooLate := fmt.Errorf("roll back: %w: to return, migrate to a fresh root in the old store", ErrSwitched)
	if o.pair.view().live {
		return tooLate
	}
	return o.onSource(ctx, func(s *link.Session, g *link.Guard) error {
		switch phaseOf(g.Migration) {
		case Old:
			return nil
		case Switched, New:
			return tooLate
		case Both, Sealed:
		}
		return s.ChangeGuard(ctx, g, func(next *link.Guard) { next.Migration = link.Migration{} })
	})
}
