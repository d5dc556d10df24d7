package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// An advance is one call of Advance.
type advance struct {
	*Operator
	AdvanceOptions
	target, step Phase
	// left means that the migration has been seen past Old.
	left   bool
	copied bool
}

func (a *advance) report(progress Progress) {
	if progress.Step = cmp.Or(a.step, a.target); a.Progress != nil {
		a.Progress(progress)
	}
}

// alone keeps operators from undoing each other's work. Safety does not rest on
// it: every write of theirs checks a guard.
func (a *advance) alone(ctx context.Context, fn func(context.Context) error) error {
	lock := a.pair.view().from.Space("migration").Lock("operator")
	if others, err := lock.Contenders(ctx); err == nil && len(others) > 0 {
		a.report(Progress{Doing: "waiting for another operator", WaitingFor: []string{others[0].Identity}})
	}
	return coord.WithLock(ctx, lock, func(ctx context.Context, _ coord.Hold) error { return fn(ctx) })
}

func (a *advance) run(ctx context.Context) error {
	return a.onSource(ctx, func(s *link.Session, g *link.Guard) error {
		phase := phaseOf(g.Migration)
		if phase == Old && a.left {
			return errors.New("the migration was rolled back meanwhile")
		}
		a.left = a.left || phase != Old
		arrived := slices.Index(resting, phase) >= slices.Index(resting, a.target)
		var err error
		switch {
		case phase == Old:
			a.step = Both
			a.report(Progress{Doing: "checking the destination and the clients"})
			err = a.enterBoth(ctx, s, g)
		case phase == Sealed: // its operator has died
			err = unseal(ctx, s, g)
		case phase == Both && arrived:
			return a.restInBoth(ctx, s, g)
		case phase == Both:
			a.step = Switched
			err = a.switchOver(ctx, s, g)
		default:
			return a.leaveSource(ctx, s, g)
		}
		return cmp.Or(err, link.ErrAgain)
	})
}

func (a *advance) enterBoth(ctx context.Context, s *link.Session, g *link.Guard) error {
	p := a.pair
	if _, err := p.claim(ctx, g.ID, false); err != nil {
		return err
	}
	// Now that it is marked, no plain client can arrive in it unseen.
	destination, err := p.claim(ctx, g.ID, true)
	if err != nil {
		return err
	}
	if _, err := a.awaitAcks(ctx, s, g, destination); err != nil {
		return err
	}
	// The long part comes before the step is recorded. An advance that is cut short
	// there and repeated thus means this step again, and not the switch.
	if a.target == Both {
		if err := a.copyAhead(ctx, s, g); err != nil {
			return err
		}
		if _, err := a.awaitAcks(ctx, s, g, destination); err != nil {
			return err
		}
	}
	return s.ChangeGuard(ctx, g, func(next *link.Guard) {
		next.Migration = link.Migration{PeerID: destination, Phase: Both, Peer: p.to.String()}
	})
}

func (a *advance) restInBoth(ctx context.Context, s *link.Session, g *link.Guard) error {
	a.step = Both
	if _, err := a.awaitAcks(ctx, s, g, g.Migration.PeerID); err != nil {
		return err
	}
	return a.copyAhead(ctx, s, g)
}

// copyAhead copies the bulk, once for each call of Advance.
func (a *advance) copyAhead(ctx context.Context, s *link.Session, g *link.Guard) error {
	if a.copied {
		return nil
	}
	err := a.withCopier(ctx, s, g, func(c *copier) error { return c.pass(ctx) })
	a.copied = err == nil
	return err
}

// leaveSource finishes the switch, and takes the last step if that is the target.
func (a *advance) leaveSource(ctx context.Context, s *link.Session, g *link.Guard) error {
	a.step = g.Migration.Phase
	if err := a.pair.goLive(ctx); err != nil {
		return err
	}
	if _, err := a.awaitAcks(ctx, s, g, g.Migration.PeerID); err != nil || a.target != New {
		return err
	}
	if g.Migration.Phase == Switched {
		a.step = New
		a.report(Progress{Doing: "moving the lines out of the old store"})
		return cmp.Or(s.ChangeGuard(ctx, g, func(next *link.Guard) { next.Migration.Phase = New }), link.ErrAgain)
	}
	err := a.pair.onDestination(ctx, func(s *link.Session, g *link.Guard) error {
		return s.ChangeGuard(ctx, g, func(next *link.Guard) { next.Migration.Phase = New })
	})
	a.pair.view() // it notices that this is done
	return err
}

// awaitAcks returns once every migrating client has carried out the phase of g,
// and lists the clients that do not migrate. It returns ErrAgain if g changes.
func (a *advance) awaitAcks(ctx context.Context, s *link.Session, g *link.Guard, destination string) (plain []string, err error) {
	var reported []string
	for pause := time.Millisecond; ; pause = min(pause*3/2, 100*time.Millisecond) {
		members, err := listMembers(ctx, s)
		if err != nil {
			return nil, err
		}
		r := callRoll(members, link.Ack{Rev: g.Rev, Destination: destination})
		if len(r.waiting) == 0 {
			return r.plain, nil
		}
		if pause > 20*time.Millisecond && !slices.Equal(r.waiting, reported) {
			reported = r.waiting
			a.report(Progress{Doing: "waiting for clients to acknowledge " + string(phaseOf(g.Migration)), WaitingFor: r.waiting})
		}
		select {
		case <-time.After(pause):
		case <-g.Stale():
			return nil, link.ErrAgain
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for %s to acknowledge %s: %w", quoted(r.waiting), phaseOf(g.Migration), ctx.Err())
		}
	}
}

// refuseOldClients is nil if it is safe to seal.
func (a *advance) refuseOldClients(plain, foreign []string) error {
	switch dialect := a.pair.from.layout.Dialect; {
	case len(plain) > 0:
		return fmt.Errorf("%w are connected: %s", ErrOldClients, quoted(plain))
	case len(foreign) > 0:
		return fmt.Errorf("%w own these nodes: %s", ErrOldClients, quoted(foreign))
	case dialect != layout.Own && !a.NoForeignClients:
		return fmt.Errorf("%w may be idle, and cannot be seen with layout=%s: %w", ErrOldClients, dialect, ErrUnconfirmed)
	}
	return nil
}

func quoted(names []string) string {
	const most = 50
	parts := make([]string, 0, min(len(names), most)+1)
	for _, name := range names[:min(len(names), most)] {
		parts = append(parts, fmt.Sprintf("%q", name))
	}
	if len(names) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(parts, ", ")
}
