package migrate

import (
	"context"
	"errors"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/internal/link"
	"github.com/coordkit/coordkit/recipes"
)

// read calls fn on the end that has the data, waits out a seal, and calls it again
// if the data has moved meanwhile.
func (c *core) read(ctx context.Context, fn func(context.Context, *recipes.Client) error) error {
	for {
		v := c.view()
		if v.live {
			return fn(ctx, v.to)
		}
		if v.mismatch != nil && v.phase != Sealed && v.paused() {
			return v.mismatch
		}
		if v.paused() {
			if err := c.await(ctx, v); err != nil {
				return err
			}
			continue
		}
		// A client that is cut off from the source learns of the switch from the
		// destination, and must not go on waiting for the source.
		until, stop := flow.Either(ctx, c.live)
		err := fn(until, v.from)
		stop()
		// It looks again at once: the refusal may be of a seal that has been lifted.
		if !c.outdated(ctx, err, c.live) {
			return err
		}
	}
}

// decides reports whether what has just been read from end still counts. The
// source's lines go on after the switch, but with tokens that no Hold has.
func (c *core) decides(end *recipes.Client) bool {
	v := c.view()
	return !v.paused() && v.deciding() == end
}

// outdated reports whether err came of the migration moving on, with nothing applied.
func (c *core) outdated(ctx context.Context, err error, moved context.Context) bool {
	if err == nil || ctx.Err() != nil || c.ctx.Err() != nil || errors.Is(err, coord.ErrUnknownOutcome) {
		return false
	}
	return errors.Is(err, link.ErrPaused) || moved.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, coord.ErrClosed))
}

// write is read for a call that the client must see the end of before it
// acknowledges a seal.
func (c *core) write(ctx context.Context, fn func(context.Context, *recipes.Client) error) error {
	return c.read(ctx, func(ctx context.Context, end *recipes.Client) error {
		if c.live.Err() == nil {
			c.addWriters(1)
			defer c.addWriters(-1)
		}
		return fn(ctx, end)
	})
}

func (c *core) addWriters(n int) {
	c.tenantMu.Lock()
	defer c.tenantMu.Unlock()
	if c.writers += n; c.writers == 0 {
		flow.Signal(c.progress)
	}
}

// ask calls fn, which changes nothing, again whenever the view changes under it.
func (c *core) ask(ctx context.Context, fn func(context.Context, view) error) error {
	for {
		v := c.view()
		until, stop := flow.Either(ctx, v.changed)
		err := fn(until, v)
		stop()
		if err != nil && c.ctx.Err() != nil {
			return coord.ErrClosed
		}
		if !c.outdated(ctx, err, v.changed) && !c.outdated(ctx, err, c.done) {
			return err
		}
	}
}
