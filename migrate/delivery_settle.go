package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/link"
	"github.com/coordkit/coordkit/recipes"
)

func (d *delivery) Ack(ctx context.Context) error { return d.queue.ackTracked(ctx, []*delivery{d}) }

func (d *delivery) Nack(ctx context.Context, opts ...coord.NackOption) error {
	f, fresh := d.decide(false)
	if fresh {
		d.core.spawn(func() {
			d.carryOut(f, func(ctx context.Context, claim recipes.Claim) error { return claim.Nack(ctx, opts...) })
		})
	}
	return f.wait(ctx)
}

func (q queue) ackTracked(ctx context.Context, ds []*delivery) error {
	var undecided []*delivery
	fates := make([]*fate, len(ds))
	for _, d := range ds {
		if d.core != q.client.core || d.queue.name != q.name || !slices.Equal(d.queue.client.spaces, q.client.spaces) {
			return fmt.Errorf("%w: item %s was taken from another queue or by another client", coord.ErrInvalid, d.ID())
		}
	}
	for i, d := range ds {
		var fresh bool
		if fates[i], fresh = d.decide(true); fresh {
			undecided = append(undecided, d)
		}
	}
	q.client.spawn(func() { q.ackTogether(undecided) })
	errs := make([]error, len(fates))
	for i, f := range fates {
		if errs[i] = f.wait(ctx); ctx.Err() != nil {
			break
		}
	}
	return errors.Join(errs...)
}

// ackTogether lets the acknowledgements share writes. Repeating one then gives its
// own result, or carries it out if a seal came between.
func (q queue) ackTogether(ds []*delivery) {
	if len(ds) > 1 {
		_ = q.client.write(q.client.ctx, func(ctx context.Context, end *recipes.Client) error {
			var claims []coord.Delivery
			for _, d := range ds {
				if claim := d.claimIn(end); claim != nil {
					claims = append(claims, claim)
				}
			}
			_ = q.on(end).AckAll(ctx, claims)
			return nil
		})
	}
	for _, d := range ds {
		d.carryOut(d.fate, func(ctx context.Context, claim recipes.Claim) error { return claim.Ack(ctx) })
	}
}

// decide ends the context before anything is written. fresh means that the caller
// carries the fate out.
func (d *delivery) decide(ack bool) (f *fate, fresh bool) {
	d.check()
	d.mu.Lock()
	defer d.mu.Unlock()
	refusal := context.Cause(d.ctx)
	switch {
	case d.fate != nil && d.fate.ack == ack:
		return d.fate, false
	case d.fate != nil:
		refusal = coord.ErrReleased
	case refusal == nil:
		d.cancel(coord.ErrReleased)
		d.fate = &fate{ack: ack, done: make(chan struct{})}
		return d.fate, true
	}
	f = &fate{done: make(chan struct{}), err: refusal}
	close(f.done)
	return f, false
}

func (d *delivery) carryOut(f *fate, verdict func(context.Context, recipes.Claim) error) {
	defer close(f.done)
	f.err = d.core.write(d.core.ctx, func(ctx context.Context, end *recipes.Client) error {
		if errors.Is(context.Cause(d.Gone()), coord.ErrReleased) { // it was carried out before the seal
			return nil
		}
		if claim := d.claimIn(end); claim != nil {
			return verdict(ctx, claim)
		}
		d.Drop()
		return verdict(ctx, d.Claim) // it says whether it was lost before or after it was sent
	})
	switch closed := context.Cause(d.core.ctx); {
	case closed == nil || !errors.Is(f.err, context.Canceled):
	case errors.Is(f.err, coord.ErrUnknownOutcome):
		f.err = link.Unknown(closed)
	default:
		f.err = closed
	}
}

func (f *fate) wait(ctx context.Context) error {
	select {
	case <-f.done:
		return f.err
	case <-ctx.Done():
		return link.Unknown(ctx.Err())
	}
}
