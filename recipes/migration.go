package recipes

import (
	"context"
	"errors"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// Internals is what package migrate needs of a Client to keep one Hold,
// registration or delivery in two stores. It may change in any release.
type Internals struct {
	Link   *link.Link
	Layout layout.Layout
	client *Client
}

// Internals is for package migrate.
func (c *Client) Internals() Internals { return Internals{c.link, c.layout, c} }

// Enter takes a place in the line of a Lock, Election or TurnQueue of this client.
// Unless it is patient, Wait returns ErrHeld instead of waiting. oldToken is the
// token to keep while this root is a destination that has not gone live.
func (Internals) Enter(ctx context.Context, recipe any, value string, patient bool, oldToken int64) (coord.Place, error) {
	c := recipe.(interface{ asContest() contest }).asContest()
	c.oldToken = oldToken
	p, err := c.join(ctx, value, patient)
	if err != nil {
		return nil, c.failed("line up for", err)
	}
	t := newTurn(p)
	t.justListed, t.impatient = true, !patient
	return t, nil
}

func (c contest) asContest() contest { return c }

// Lines is the part of Admin.Status that needs no access to data.
func (in Internals) Lines(ctx context.Context, name string) ([]coord.LineStatus, error) {
	return admin{in.client}.lines(ctx, func(other string) bool { return name == "" || name == other })
}

// RegisterAlso lists an instance here too, with the seniority that first has in
// another store, so that both stores pick the same of two equal IDs.
func (in Internals) RegisterAlso(ctx context.Context, service string, inst coord.Instance, first coord.Registration) (coord.Registration, error) {
	reg, err := registry{in.client}.register(ctx, service, inst, first.(*registration).born.Load())
	if err != nil {
		return nil, failed("register in service", service, err)
	}
	return reg, nil
}

// A Claim is a coord.Delivery of this package.
type Claim interface {
	coord.Delivery
	// Gone ends when the claim is lost or its verdict has been carried out. Unlike
	// Context, it does not start a watch.
	Gone() context.Context
	// Drop gives up the claim and leaves the item as it is.
	Drop()
}

func (d *delivery) Gone() context.Context { return d.gone }

func (d *delivery) Drop() { d.lose() }

// Adopt claims here the items that claims hold in the root from, whether or not
// they have been copied yet. Those that it could not claim are nil.
func (in Internals) Adopt(ctx context.Context, from layout.Layout, claims []Claim) (adopted []Claim, err error) {
	adopted = make([]Claim, len(claims))
	err = in.Link.Do(ctx, link.Presence, func(s *link.Session, _ *link.Guard) error {
		queues, items := make([]*queueState, len(claims)), make([]layout.Item, len(claims))
		writes := make([]link.Write, len(claims))
		for i, claim := range claims {
			d := claim.(*delivery)
			paths := d.queue.paths.Moved(from, in.Layout)
			queues[i] = in.client.queues.get(paths.Index, func() *queueState { return newQueueState(in.client.core, paths) })
			items[i] = paths.Copy(d.item)
			writes[i].Ops = []backend.Op{{Kind: backend.Put, Path: items[i].Claim(), If: backend.Absent(), Ephemeral: true}}
		}
		var errs []error
		for i, pending := range s.Submit(writes...) {
			result, err := pending.Result()
			if err != nil {
				errs = append(errs, errors.New(err.Error())) // not ErrAgain: the others are claimed
				continue
			}
			adopted[i] = claims[i].(*delivery).twinIn(queues[i].newDelivery(s, result.Rev, items[i], 0, backend.Present()))
		}
		return errors.Join(errs...)
	})
	return adopted, err
}

func (d *delivery) twinIn(twin *delivery) *delivery {
	twin.stored, twin.body, twin.attempt, twin.claimIs = d.stored, d.body, d.attempt, backend.AtRev(twin.rev)
	twin.name, twin.maxAttempts = d.name, d.maxAttempts
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.deadline.IsZero() && d.ctx.Err() == nil {
		twin.loseAt(d.deadline)
	}
	return twin
}
