package recipes

import (
	"context"
	"errors"
	"fmt"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// A verdict is an Ack, or a Nack with its options.
type verdict struct {
	ack bool
	coord.NackOptions
}

// A fate is a verdict that is being carried out.
type fate struct {
	verdict
	done chan struct{}
	err  error
}

// decide ends the context before anything is written, so that the consumer is
// told before the next one can start. fresh means that the caller carries it out.
func (d *delivery) decide(v verdict) (f *fate, fresh bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.fate != nil && d.fate.ack != v.ack:
		return nil, false, coord.ErrReleased
	case d.fate != nil:
		return d.fate, false, nil
	case d.session.Context().Err() != nil:
		return nil, false, context.Cause(d.session.Context())
	case d.dropped:
		return nil, false, coord.ErrLost
	}
	d.cancel(coord.ErrReleased)
	if d.timeout != nil {
		d.timeout.Stop()
	}
	d.fate = &fate{verdict: v, done: make(chan struct{})}
	return d.fate, true, nil
}

// ops carry out a verdict.
func (d *delivery) ops(v verdict) []backend.Op {
	claim := backend.Op{Kind: backend.Delete, Path: d.item.Claim(), If: d.claimIs}
	state := backend.Op{Kind: backend.Delete, Path: d.item.State(), If: d.stateIs}
	body := backend.Op{Kind: backend.Delete, Path: d.item.Path, If: backend.Present()}
	if v.ack {
		return []backend.Op{claim, state, body}
	}
	attempts := d.attempt
	if v.Uncounted {
		attempts--
	}
	if !v.Bury && (d.maxAttempts == 0 || attempts < d.maxAttempts) {
		state.Kind, state.Data = backend.Put, layout.State{Attempts: attempts, Due: dueAfter(v.After)}.Encode()
		return []backend.Op{claim, state}
	}
	if !v.Bury {
		v.Reason = fmt.Sprintf("no attempts left after %d", attempts)
	}
	dead := layout.EncodeDead(coord.DeadItem{Body: d.stored, Attempts: attempts, Reason: v.Reason}, d.item.Bucket.Priority)
	return []backend.Op{claim, state, body, {Kind: backend.Put, Path: d.queue.paths.Dead(d.item.ID), Data: dead}}
}

// settle gives deliveries of one queue a verdict, and waits for the outcome.
func settle(ctx context.Context, ds []*delivery, v verdict) error {
	var errs []error
	var undecided []*delivery
	fates := make([]*fate, len(ds))
	for i, d := range ds {
		f, fresh, err := d.decide(v)
		if fates[i] = f; err != nil {
			errs = append(errs, failed("item", d.ID(), err))
		} else if fresh {
			undecided = append(undecided, d)
		}
	}
	if len(undecided) > 0 {
		ds[0].link.Go(func() { carryOut(undecided, v) })
	}
	for i, f := range fates {
		if f == nil {
			continue
		}
		select {
		case <-f.done:
			errs = append(errs, failed("item", ds[i].ID(), f.err))
		case <-ctx.Done():
			return errors.Join(append(errs, link.Unknown(ctx.Err()))...)
		}
	}
	return errors.Join(errs...)
}

// giveBack undoes claims that no caller has seen. It buries an item that has no
// attempts left.
func giveBack(ds []*delivery) {
	err := settle(ds[0].link.Context(), ds, verdict{NackOptions: coord.NackOptions{Uncounted: true}})
	if errors.Is(err, link.ErrPaused) {
		for _, d := range ds {
			d.lose()
		}
	}
}

// carryOut makes one write for each delivery, so that a lost one fails alone.
// The link sends them together.
func carryOut(ds []*delivery, v verdict) {
	for len(ds) > 0 {
		s := ds[0].session
		guard, refusal := s.Admit(link.Data)
		var sent, again []*delivery
		var writes []link.Write
		for _, d := range ds {
			switch {
			case d.session != s:
				again = append(again, d)
			case s.Context().Err() != nil:
				d.conclude(context.Cause(s.Context()))
			case refusal != nil:
				d.conclude(refusal)
			default:
				sent, writes = append(sent, d), append(writes, link.Write{Ops: d.ops(v), Guard: guard})
			}
		}
		for i, pending := range s.Submit(writes...) {
			if _, err := pending.Result(); errors.Is(err, link.ErrAgain) {
				again = append(again, sent[i])
			} else {
				sent[i].conclude(err)
			}
		}
		ds = again
	}
}

func (d *delivery) conclude(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f := d.fate
	switch f.err = err; {
	case err == nil:
		d.leave(coord.ErrReleased)
		d.queue.consumer.letGo(d, !f.ack)
	case errors.Is(err, link.ErrPaused):
		d.fate = nil
	case link.AsConflict(err) != nil:
		f.err = coord.ErrLost
		d.dropLocked()
	default:
		d.dropLocked()
	}
	close(f.done)
}
