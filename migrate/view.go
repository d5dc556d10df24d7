package migrate

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/link"
	"github.com/coordkit/coordkit/recipes"
)

// A view is the state of the migration as one client knows it.
type view struct {
	phase Phase
	// rev is that of the source's guard.
	rev        int64
	live, done bool
	// from is nil if it was never reached. to is nil until it has been, and while
	// mismatch says that it is not this migration's.
	from, to *recipes.Client
	mismatch error
	// changed ends when there may be a later view.
	changed context.Context
}

// view reads the guards that the clients have now, so it is never behind a write
// that has just succeeded.
func (p *pair) view() view {
	p.mu.Lock()
	v := view{phase: Old, from: p.from.client, to: p.to.client, changed: p.changed}
	sourceErr := p.from.err
	p.mu.Unlock()
	var source *link.Guard
	if v.from != nil {
		source = v.from.Internals().Link.Guard()
		v.phase, v.rev = phaseOf(source.Migration), source.Rev
	}
	if v.to != nil && p.done.Err() == nil {
		v.mismatch = p.match(source, sourceErr, v.to.Internals().Link.Guard())
	}
	if v.done = p.done.Err() != nil; v.done {
		v.phase = New
	}
	if v.live = p.live.Err() != nil; v.live && v.phase != New {
		v.phase = Switched
	}
	if v.mismatch != nil {
		v.to = nil
	}
	return v
}

// match checks that the two roots are the ends of one migration. source may be nil.
func (p *pair) match(source *link.Guard, sourceErr error, destination *link.Guard) error {
	m := destination.Migration
	// Once the data has moved, the source may be switched off or wiped.
	ours := m.Peer == p.from.String() || source != nil && m.PeerID == source.ID ||
		source == nil && errors.Is(sourceErr, context.DeadlineExceeded) && withoutHosts(m.Peer) == withoutHosts(p.from.String())
	// Only a finished destination can have become the source of another migration.
	movedOn := !m.Destination && source != nil && phaseOf(source.Migration) == New && source.Migration.PeerID == destination.ID
	if ours && isLive(m) || movedOn {
		if p.markLive(); m.Phase == New || movedOn {
			p.markDone()
		}
		return nil
	}
	switch {
	case source == nil || p.live.Err() != nil:
	case source.ID == destination.ID:
		return fmt.Errorf("%w: from and to are the same root", coord.ErrInvalid)
	case phaseOf(source.Migration) != Old && source.Migration.PeerID != destination.ID:
		return fmt.Errorf("%w: %s is being moved to %s, and %s is not that root, or has been wiped",
			coord.ErrInvalid, &p.from, source.Migration.Peer, &p.to)
	}
	return nil
}

func withoutHosts(url string) string {
	scheme, rest, _ := strings.Cut(url, "://")
	_, root, _ := strings.Cut(rest, "/")
	return strings.TrimSuffix(scheme, "s") + ":" + root
}

// inUse lists the ends that may have contenders and instances, the source first.
func (v view) inUse() []*recipes.Client {
	switch {
	case v.done:
		return []*recipes.Client{v.to}
	case v.phase == Old || v.to == nil:
		return []*recipes.Client{v.from}
	}
	return []*recipes.Client{v.from, v.to}
}

// deciding is the end that has the data, and so the one whose half of a Hold gives
// the token and the fence.
func (v view) deciding() *recipes.Client {
	if v.live {
		return v.to
	}
	return v.from
}

// paused means that neither end is known to have the data.
func (v view) paused() bool { return !v.live && v.phase != Old && v.phase != Both }
