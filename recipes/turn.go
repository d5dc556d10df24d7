package recipes

import (
	"context"
	"errors"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// A turnQueue is a lock whose joining and waiting are separate calls.
type turnQueue struct{ contest }

// TurnQueue implements coord.Client.
func (c *Client) TurnQueue(name string) coord.TurnQueue {
	return turnQueue{c.contest(layout.Turn, name, nil)}
}

func (q turnQueue) Join(ctx context.Context) (coord.Place, error) {
	p, err := q.join(ctx, "", true)
	if err != nil {
		return nil, q.failed("line up for", err)
	}
	return newTurn(p), nil
}

// A turn is a place that, unlike a lock's, is not taken again once it is lost.
type turn struct {
	place *place
	// waiter is held by the one Wait that is at work, and guards hold.
	waiter chan struct{}
	hold   *hold
	// justListed spares the first Wait a read, and impatient makes it a try.
	justListed, impatient bool
}

func newTurn(p *place) *turn { return &turn{place: p, waiter: make(chan struct{}, 1)} }

func (t *turn) Ahead(ctx context.Context) (int, error) {
	ahead, err := t.place.list(ctx, true)
	if err = t.explain(err); err != nil {
		return 0, t.place.failed("count those ahead in", err)
	}
	return len(ahead[0]), nil
}

func (t *turn) Wait(ctx context.Context) (coord.Hold, error) {
	h, err := t.wait(ctx)
	if err = t.explain(err); err != nil {
		return nil, t.place.failed("wait for", err)
	}
	return h, nil
}

func (t *turn) wait(ctx context.Context) (*hold, error) {
	select {
	case t.waiter <- struct{}{}:
		defer func() { <-t.waiter }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if t.hold != nil {
		return t.hold, nil
	}
	p := t.place
	// Once it has left, its path may be a successor's.
	ctx, stop := flow.Either(ctx, p.ctx)
	defer stop()
	if !t.justListed {
		ahead, err := p.list(ctx, false)
		if err != nil {
			return nil, err
		}
		p.ahead = ahead
	}
	t.justListed = false
	if err := p.wait(ctx, !t.impatient); err != nil {
		return nil, err
	}
	t.hold = p.grant()
	return t.hold, nil
}

// explain prefers the reason why the place has ended.
func (t *turn) explain(err error) error {
	if errors.Is(err, errEvicted) || errors.Is(err, link.ErrAgain) {
		t.place.session.Poll()
		t.place.drop()
	}
	if cause := context.Cause(t.place.ctx); cause != nil {
		return cause
	}
	return err
}

func (t *turn) Leave(ctx context.Context) error { return t.place.failed("leave", t.place.leave(ctx)) }
