package migrate

import (
	"context"
	"fmt"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// onDestination calls fn with the destination's session and guard.
func (p *pair) onDestination(ctx context.Context, fn func(*link.Session, *link.Guard) error) error {
	to, err := p.destination(ctx)
	if err != nil {
		return err
	}
	return to.Internals().Link.Do(ctx, link.Presence, fn)
}

// claim marks the destination as this source's, which shuts plain clients out of
// it. It refuses one that holds anything but an earlier copy of this source.
func (p *pair) claim(ctx context.Context, sourceID string, recheck bool) (destinationID string, err error) {
	err = p.onDestination(ctx, func(s *link.Session, g *link.Guard) error {
		m := g.Migration
		destinationID = g.ID
		claimed := m.Destination && m.PeerID == sourceID
		switch {
		case claimed && (m.Phase != Old || !recheck):
			return nil
		case !claimed && m.PeerID != "" && (m.Phase != Old || m.Peer != p.from.String()): // unless the source was wiped
			return fmt.Errorf("%w: the destination %s is part of another migration, with %s", coord.ErrInvalid, &p.to, m.Peer)
		}
		if err := p.checkEmpty(ctx, s); err != nil || claimed {
			return err
		}
		return s.ChangeGuard(ctx, g, func(next *link.Guard) {
			next.Migration = link.Migration{PeerID: sourceID, Destination: true, Phase: Old, Peer: p.from.String()}
		})
	})
	return destinationID, err
}

func (p *pair) checkEmpty(ctx context.Context, s *link.Session) error {
	members, err := listMembers(ctx, s)
	if err != nil {
		return err
	}
	for _, m := range members {
		if !m.Migrating {
			return fmt.Errorf("%w: the destination %s is in use by %q", coord.ErrInvalid, &p.to, m.Identity)
		}
	}
	nodes, err := s.List(ctx, p.to.layout.Everything(backend.Stats))
	for _, n := range nodes {
		if p.to.layout.ClassOf(n) != layout.Passing || p.to.layout.IsStranger(n) {
			return fmt.Errorf("%w: the destination %s holds other data, such as %q: move to a fresh root", coord.ErrInvalid, &p.to, n.Path)
		}
	}
	return err
}

// goLive repeats in the destination a switch that the source has recorded. Any
// client does it, so that an operator who dies in between pauses nobody.
func (p *pair) goLive(ctx context.Context) error {
	return p.onDestination(ctx, func(s *link.Session, g *link.Guard) error {
		if !g.Migration.Destination || isLive(g.Migration) {
			return nil
		}
		return s.ChangeGuard(ctx, g, func(next *link.Guard) { next.Migration.Phase = Switched })
	})
}

// sealLife is how long clients put up with a seal. Then they take it for the work
// of an operator that has died, and lift it. That fails the switch, which checks
// the guard.
func (p *pair) sealLife() time.Duration { return p.ttl / 2 }

func unseal(ctx context.Context, s *link.Session, g *link.Guard) error {
	return s.ChangeGuard(ctx, g, func(next *link.Guard) { next.Migration.Phase = Both })
}
