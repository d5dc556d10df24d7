package recipes

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// A delivery is a claim on an item.
type delivery struct {
	tenure
	queue *queueState
	item  layout.Item
	// stored is what gets buried, whatever the caller does to its copy in body.
	stored, body []byte
	attempt      int
	// stateIs fences its writes: whoever claims the item next changes the state. An
	// adopted item's state is a copy of unknown version, so claimIs does it.
	stateIs, claimIs backend.Condition
	// name and maxAttempts are those of the handle that took it.
	name        string
	maxAttempts int
	watching    sync.Once
	// gone outlasts ctx while a verdict is on its way.
	gone  context.Context
	leave context.CancelCauseFunc

	mu       sync.Mutex
	timeout  *time.Timer
	deadline time.Time
	fate     *fate
	dropped  bool
}

func (q *queueState) newDelivery(s *link.Session, rev int64, item layout.Item, attempt int, stateIs backend.Condition) *delivery {
	d := &delivery{tenure: newTenure(q.link, s, rev), queue: q, item: item, attempt: attempt, stateIs: stateIs, claimIs: backend.Present()}
	gone, leave := context.WithCancelCause(s.Context())
	d.gone, d.leave = coord.Polled(gone, s.Poll), leave
	q.consumer.hold(d)
	return d
}

// begin applies the taker's options, and reports whether it may have the item.
func (d *delivery) begin(q queue) bool {
	d.name, d.maxAttempts = q.name, q.options.MaxAttempts
	if d.maxAttempts > 0 && d.attempt > d.maxAttempts { // its last consumer died, or timed out
		d.link.Go(func() { giveBack([]*delivery{d}) })
		return false
	}
	if q.options.AckTimeout > 0 {
		d.loseAt(time.Now().Add(q.options.AckTimeout))
	}
	return true
}

func (d *delivery) loseAt(deadline time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.deadline, d.timeout = deadline, time.AfterFunc(time.Until(deadline), d.lose)
}

func (d *delivery) ID() string   { return d.item.ID }
func (d *delivery) Body() []byte { return d.body }
func (d *delivery) Attempt() int { return d.attempt }

// Context starts the watch on the claim: until now, nobody could have been told.
func (d *delivery) Context() context.Context {
	d.watching.Do(func() {
		if d.ctx.Err() == nil {
			d.watch([]string{d.item.Claim()}, d.lose, func() {})
		}
	})
	return deliveryContext{d.ctx, d}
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
	return c.Context.Value(key)
}

func deliveryOf(d coord.Delivery) (*delivery, error) {
	own, ok := d.(*delivery)
	if !ok && d != nil {
		own, ok = d.Context().Value(deliveryKey{}).(*delivery)
	}
	if !ok {
		return nil, fmt.Errorf("%w: a Delivery is not from coordkit", coord.ErrInvalid)
	}
	return own, nil
}

func (d *delivery) Ack(ctx context.Context) error {
	return failed("acknowledge in queue", d.name, settle(ctx, []*delivery{d}, verdict{ack: true}))
}

func (d *delivery) Nack(ctx context.Context, opts ...coord.NackOption) error {
	return failed("hand back in queue", d.name, settle(ctx, []*delivery{d}, verdict{NackOptions: coord.NewNackOptions(opts...)}))
}

func (q queue) AckAll(ctx context.Context, ds []coord.Delivery) error {
	own, err := make([]*delivery, len(ds)), q.err
	for i := 0; err == nil && i < len(ds); i++ {
		if own[i], err = deliveryOf(ds[i]); err == nil && own[i].queue != q.queueState {
			err = fmt.Errorf("%w: item %s was taken from another queue or by another client", coord.ErrInvalid, own[i].ID())
		}
	}
	if err == nil {
		err = settle(ctx, own, verdict{ack: true})
	}
	return failed("acknowledge in queue", q.name, err)
}

// lose gives up an item that has no verdict yet.
func (d *delivery) lose() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.fate == nil {
		d.dropLocked()
	}
}

// drop ends the delivery as lost, and removes its claim in the background.
func (d *delivery) drop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dropLocked()
}

func (d *delivery) dropLocked() {
	if d.dropped {
		return
	}
	d.dropped = true
	d.cancel(coord.ErrLost)
	d.leave(coord.ErrLost)
	d.link.Go(func() {
		d.removeEventually(backend.Op{Kind: backend.Delete, Path: d.item.Claim(), If: backend.AtRev(d.rev)})
		d.queue.consumer.letGo(d, true)
	})
}
