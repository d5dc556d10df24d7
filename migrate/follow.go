package migrate

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/internal/link"
)

// A tenant is a contender or a registration: something that must be in the right
// stores before the client acknowledges a phase.
type tenant struct {
	core *core
	// settled is the view.rev that it has last carried out.
	settled atomic.Int64
	left    atomic.Bool
}

// enrol comes before the tenant's first view. So a tenant that follow misses has
// seen the new phase by itself.
func (c *core) enrol() *tenant {
	t := &tenant{core: c}
	c.tenantMu.Lock()
	defer c.tenantMu.Unlock()
	c.tenants[t] = struct{}{}
	return t
}

func (t *tenant) settle(v view) {
	t.settled.Store(v.rev)
	flow.Signal(t.core.progress)
}

func (t *tenant) leave() {
	t.core.tenantMu.Lock()
	defer t.core.tenantMu.Unlock()
	delete(t.core.tenants, t)
	t.left.Store(true)
	flow.Signal(t.core.progress)
}

// follow carries out and acknowledges each phase.
func (c *core) follow() {
	for {
		v := c.view()
		c.placeDeliveries(v)
		if v.done {
			return
		}
		err := v.from.Internals().Link.Do(v.changed, link.Presence, func(s *link.Session, g *link.Guard) error {
			if g.Rev != v.rev {
				return nil
			}
			return c.carryOut(v, s, g)
		})
		if err != nil && v.changed.Err() == nil && !errors.Is(err, context.Canceled) {
			c.logger.Warn("the migration's phase is not acknowledged", "phase", v.phase, "error", err)
			link.Sleep(v.changed, c.ttl)
		} else {
			<-v.changed.Done()
		}
		if c.ctx.Err() != nil {
			return
		}
	}
}

func (c *core) carryOut(v view, s *link.Session, g *link.Guard) error {
	ctx := v.changed
	if v.phase == Sealed {
		c.spawn(func() { c.outwaitSeal(s, g) })
	}
	// An acknowledgement also shows that this client can reach the right destination.
	destination, err := c.claim(ctx, g.ID, false)
	if err != nil {
		return err
	}
	switch v.phase {
	case Sealed:
		err = c.adoptDeliveries(ctx, v)
	case Switched, New:
		err = c.goLive(ctx)
	case Old, Both:
	}
	if err != nil {
		return err
	}
	c.tenantMu.Lock()
	tenants := slices.Collect(maps.Keys(c.tenants))
	c.tenantMu.Unlock()
	for _, t := range tenants {
		if err := c.until(ctx, func() bool { return t.left.Load() || t.settled.Load() == v.rev }); err != nil {
			return err
		}
	}
	return s.Acknowledge(ctx, g, destination)
}

// outwaitSeal keeps its time whatever happens in the destination meanwhile.
func (c *core) outwaitSeal(s *link.Session, sealed *link.Guard) {
	select {
	case <-time.After(c.sealLife()):
		if unseal(s.Context(), s, sealed) == nil {
			c.logger.Warn("the migration's seal has lapsed")
		}
	case <-sealed.Stale():
	case <-s.Context().Done():
	}
}

func (c *core) until(ctx context.Context, caughtUp func() bool) error {
	for !caughtUp() {
		select {
		case <-c.progress:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
