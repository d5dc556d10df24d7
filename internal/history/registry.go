package history

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/coordkit/coordkit/coord"
)

// contestedID is the one that clients take from each other.
const contestedID = "contested"

// A registryTrial has each client register, update and deregister in one service.
type registryTrial struct {
	scope
	sets views

	mu       sync.Mutex
	listings []*listing
}

// A listing is a registration and what it may be showing.
type listing struct {
	coord.Registration
	// addrs has the last that was acknowledged, and those in doubt since.
	addrs []string
}

func (t *registryTrial) join(m *member) {
	var own *listing
	t.work(m, "instance", func(w *worker) {
		switch {
		case own == nil:
			own = t.register(w)
		case own.Context().Err() != nil || w.oneIn(4):
			_, _ = w.call(own.Deregister)
			own = nil
		case w.oneIn(2):
			t.update(w, own)
		default: // an Update would hide a failure to heal
			w.linger()
		}
	})
	open := func(ctx context.Context) iter.Seq2[[]coord.Instance, error] { return m.Registry().Watch(ctx, t.name) }
	watch(t.scope, m, open, func(set []coord.Instance) { t.sets.show(m, set) })
}

func (t *registryTrial) register(w *worker) *listing {
	inst := coord.Instance{ID: w.id, Addr: w.fresh()}
	if w.oneIn(3) {
		inst.ID = contestedID
	}
	l := &listing{addrs: []string{inst.Addr}}
	_, err := w.call(func(ctx context.Context) (err error) {
		l.Registration, err = w.client.Registry().Register(ctx, t.name, inst)
		return err
	})
	if err != nil {
		return nil
	}
	t.succeeded()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.listings = append(t.listings, l)
	return l
}

func (t *registryTrial) update(w *worker, l *listing) {
	addr := w.fresh()
	_, err := w.call(func(ctx context.Context) error { return l.Update(ctx, coord.Instance{Addr: addr}) }, coord.ErrSuperseded)
	if err == nil {
		l.addrs = nil
		t.succeeded()
	}
	if !refused(err) {
		l.addrs = append(l.addrs, addr)
	}
}

// settle wants exactly the live registrations listed, and every watch to say so.
func (t *registryTrial) settle(ctx context.Context, m *member) error {
	listed, err := m.Registry().Instances(ctx, t.name)
	if err != nil {
		return err
	}
	live := slices.DeleteFunc(slices.Clone(t.listings), func(l *listing) bool { return l.Context().Err() != nil })
	for _, l := range live {
		if !slices.ContainsFunc(listed, func(i coord.Instance) bool { return i.ID == l.ID() && slices.Contains(l.addrs, i.Addr) }) {
			return fmt.Errorf("%s: %s is registered at %v, and the store has %v", t.name, l.ID(), l.addrs, listed)
		}
	}
	if len(listed) != len(live) {
		return fmt.Errorf("%s: %d are registered, and the store has %v", t.name, len(live), listed)
	}
	if err := t.sets.agree(t.scope, listed); err != nil {
		return err
	}
	for _, l := range live { // or they would pile up from round to round
		err = errors.Join(err, l.Deregister(ctx))
	}
	return err
}

func (t *registryTrial) check() {
	for _, l := range t.listings {
		cause := context.Cause(l.Context())
		if errors.Is(cause, coord.ErrDenied) || errors.Is(cause, coord.ErrSuperseded) && l.ID() != contestedID {
			t.failf(ErrUnexpected, "the registration %s at %v ended with: %v", l.ID(), l.addrs, cause)
		}
	}
}
