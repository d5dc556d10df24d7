package migrate

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/recipes"
)

// A delivery was taken from the source. While the source is sealed, the client
// claims its item in the destination too, so that it is still this consumer's
// after the switch.
type delivery struct {
	recipes.Claim
	core   *core
	queue  queue
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	adopted recipes.Claim
	watched bool
	fate    *fate
}

// A fate is an Ack or a Nack that is being carried out.
type fate struct {
	ack  bool
	done chan struct{}
	err  error
}

func (c *core) track(q queue, claim recipes.Claim) *delivery {
	d := &delivery{Claim: claim, core: c, queue: q}
	d.ctx, d.cancel = c.newRight()
	c.tenantMu.Lock()
	defer c.tenantMu.Unlock()
	c.deliveries[d] = struct{}{}
	context.AfterFunc(claim.Gone(), d.check)
	return d
}

// check ends a delivery that has lost a claim that still counts.
func (d *delivery) check() {
	d.mu.Lock()
	adopted := d.adopted
	var cause error
	if adopted != nil { // under the mutex, or one that is dropped on purpose could count
		cause = context.Cause(adopted.Gone())
	}
	d.mu.Unlock()
	if gone := context.Cause(d.Gone()); cause == nil && gone != nil && (adopted == nil || !d.core.view().live) {
		cause = gone
	}
	if cause == nil {
		return
	}
	if errors.Is(cause, coord.ErrClosed) { // if it is this client, ctx has ended already
		cause = coord.ErrLost
	}
	d.cancel(cause)
	if d.Drop(); adopted != nil {
		adopted.Drop()
	}
	d.core.tenantMu.Lock()
	defer d.core.tenantMu.Unlock()
	delete(d.core.deliveries, d)
}

func (c *core) liveDeliveries() []*delivery {
	c.tenantMu.Lock()
	defer c.tenantMu.Unlock()
	return slices.Collect(maps.Keys(c.deliveries))
}

// adoptDeliveries first waits for the takes that began before the seal.
func (c *core) adoptDeliveries(ctx context.Context, v view) error {
	err := c.until(ctx, func() bool {
		c.tenantMu.Lock()
		defer c.tenantMu.Unlock()
		return c.writers == 0
	})
	if err != nil {
		return err
	}
	var ds []*delivery
	var claims []recipes.Claim
	for _, d := range c.liveDeliveries() {
		d.mu.Lock()
		if d.adopted == nil && d.Gone().Err() == nil {
			ds, claims = append(ds, d), append(claims, d.Claim)
		}
		d.mu.Unlock()
	}
	if len(ds) == 0 {
		return nil
	}
	to, err := c.destination(ctx)
	if err != nil {
		return err
	}
	adopted, err := to.Internals().Adopt(ctx, v.from.Internals().Layout, claims)
	for i, claim := range adopted {
		if claim != nil {
			ds[i].adopt(claim)
		}
	}
	return err
}

func (d *delivery) adopt(claim recipes.Claim) {
	d.mu.Lock()
	if d.adopted = claim; d.watched {
		claim.Context()
	}
	d.mu.Unlock()
	context.AfterFunc(claim.Gone(), d.check)
	d.check()
}

// placeDeliveries drops the claims in the end that does not have the data.
func (c *core) placeDeliveries(v view) {
	if v.paused() {
		return
	}
	for _, d := range c.liveDeliveries() {
		if v.live {
			d.Drop()
			continue
		}
		d.mu.Lock()
		adopted := d.adopted
		d.adopted = nil
		d.mu.Unlock()
		if adopted != nil {
			adopted.Drop()
		}
	}
}

func (d *delivery) Context() context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.watched { // asking a claim for its context starts the watch on it
		d.watched = true
		if d.Claim.Context(); d.adopted != nil {
			d.adopted.Context()
		}
	}
	return deliveryContext{coord.Polled(d.ctx, d.check), d}
}

// A deliveryContext leads back to its delivery, through any wrapper.
type deliveryContext struct {
	context.Context
	delivery *delivery
}

type deliveryKey struct{}

func (c deliveryContext) Value(key any) any {
	if key == (deliveryKey{}) {
		return c.delivery
	}
	if value := c.Context.Value(key); value != nil {
		return value
	}
	claim := c.delivery.claimIn(c.delivery.core.view().deciding())
	if claim == nil {
		claim = c.delivery.Claim
	}
	return claim.Gone().Value(key) // backend.Deadline finds the session this way
}

// deliveryOf is nil for one that was not taken from the source.
func deliveryOf(d coord.Delivery) *delivery {
	own, ok := d.(*delivery)
	if _, direct := d.(recipes.Claim); !ok && !direct && d != nil {
		own, _ = d.Context().Value(deliveryKey{}).(*delivery)
	}
	return own
}

// claimIn is nil if the delivery did not make it to the destination.
func (d *delivery) claimIn(end *recipes.Client) recipes.Claim {
	if end == d.core.view().from {
		return d.Claim
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.adopted
}
