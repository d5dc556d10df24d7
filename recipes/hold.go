package recipes

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// A hold is a place whose turn has come.
type hold struct {
	place *place
	asked chan struct{}
}

func (p *place) grant() *hold {
	h := &hold{p, make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	// A hand-off costs the store a little, so it is kept for lines that are busy.
	p.handOff = p.kind.Exclusive() && p.lines[0].HandsOff() && (p.waited || p.lines[0].Recipe == layout.Election)
	p.watching = p.watch(p.nodes(), p.drop, sync.OnceFunc(func() { close(h.asked) }))
	return h
}

func (h *hold) Context() context.Context { return holdContext{h.place.ctx, h} }

// Token rises along a line, because no two contenders join it in one write.
func (h *hold) Token() int64 { return h.place.token }

func (h *hold) Release(ctx context.Context) error {
	return h.place.failed("release", h.place.leave(ctx))
}

// A holdContext leads back to its hold, through any wrapper of the coord.Hold.
type holdContext struct {
	context.Context
	hold *hold
}

// holdKey finds the hold in one root, or with no root any hold.
type holdKey struct{ root string }

func (c holdContext) Value(key any) any {
	switch key {
	case coord.AskedKey{}:
		return (<-chan struct{})(c.hold.asked)
	case holdKey{}, holdKey{c.hold.place.guard.ID}:
		return c.hold
	}
	return c.Context.Value(key)
}

// ContenderID is h's ID in Contenders, or "" if h is not from coordkit.
func ContenderID(h coord.Hold) string {
	own, ok := h.Context().Value(holdKey{}).(*hold)
	if !ok {
		return ""
	}
	return own.place.client.contenderID(backend.Node{Path: own.place.seats[0], Created: own.place.rev})
}

// fence returns the checks that make a write depend on the holds.
func fence(g *link.Guard, holds []coord.Hold) (checks []backend.Op, err error) {
	for _, h := range holds {
		if h == nil {
			return nil, fmt.Errorf("%w: While needs a Hold", coord.ErrInvalid)
		}
		ctx := h.Context()
		own, ok := ctx.Value(holdKey{g.ID}).(*hold)
		switch {
		case ctx.Err() != nil:
			return nil, coord.ErrLost
		case !ok:
			return nil, fmt.Errorf("%w: the Hold given to While is from another store or root", coord.ErrInvalid)
		}
		for _, check := range own.place.opsOnNodes(backend.Check) {
			if !slices.ContainsFunc(checks, func(op backend.Op) bool { return op.Path == check.Path }) {
				checks = append(checks, check)
			}
		}
	}
	return checks, nil
}
