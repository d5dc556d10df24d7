package history

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/coordkit/coordkit/coord"
)

const permits = 2

// A lineTrial has its clients contend for one lock, election or the like.
type lineTrial struct {
	scope
	tenures tenures
	fence   *fence
	leaders views

	mu     sync.Mutex
	grants []*grant
}

// A grant is one Hold.
type grant struct {
	*tenure
	client *member
	asked  int64
	token  int64
	shared bool
}

func newLineTrial(s scope) *lineTrial {
	return &lineTrial{scope: s, tenures: tenures{round: s.round}, fence: newFence(s)}
}

func (t *lineTrial) elects() bool { return t.workload == Election || t.workload == UnfairElection }

func (t *lineTrial) join(m *member) {
	t.work(m, "a", t.contend)
	if m.slot == 0 { // goroutines that share a client exclude each other too
		t.work(m, "b", t.contend)
	}
	if t.elects() {
		t.observe(m)
	}
}

func (t *lineTrial) contend(w *worker) {
	g, value := &grant{client: w.client, asked: t.round.tick()}, w.fresh()
	hold := t.acquire(w, g, value)
	if hold == nil {
		return
	}
	g.tenure, g.token = t.tenures.begin(hold.Context()), hold.Token()
	t.succeeded()
	t.mu.Lock()
	t.grants = append(t.grants, g)
	t.mu.Unlock()

	if t.elects() && w.oneIn(2) {
		t.confirmLeader(w, hold, value)
	}
	w.linger()
	if !g.shared {
		t.fence.write(w, hold)
	}
	t.tenures.look()
	_, _ = w.call(hold.Release, coord.ErrLost)
	if !g.shared && w.oneIn(8) {
		t.fence.write(w, hold)
	}
}

// acquire returns nil if it got nothing.
func (t *lineTrial) acquire(w *worker, g *grant, value string) (hold coord.Hold) {
	if t.workload == Turn {
		return t.awaitTurn(w)
	}
	var opts []coord.LockOption
	if (t.workload == UnfairLock || t.workload == UnfairElection) && !w.oneIn(5) { // a few fair ones among them
		opts = append(opts, coord.Unfair())
	}
	var get func(context.Context) (coord.Hold, error)
	var expected []error
	if t.elects() {
		get = func(ctx context.Context) (coord.Hold, error) {
			return w.client.Election(t.name, opts...).Campaign(ctx, value)
		}
	} else if lock := t.lock(w, g, opts); w.oneIn(5) {
		get, expected = lock.TryAcquire, []error{coord.ErrHeld}
	} else {
		get = lock.Acquire
	}
	_, _ = w.call(func(ctx context.Context) (err error) {
		hold, err = get(ctx)
		return err
	}, expected...)
	return hold
}

func (t *lineTrial) lock(w *worker, g *grant, opts []coord.LockOption) coord.Lock {
	switch {
	case t.workload == Semaphore:
		g.shared = true
		return w.client.Semaphore(t.name, permits)
	case t.workload == RWLock && w.oneIn(2):
		g.shared = true
		return w.client.RWLock(t.name).Read()
	case t.workload == RWLock:
		return w.client.RWLock(t.name).Write()
	case t.workload == Lock && w.oneIn(4):
		return w.client.Locks(t.name+"-too", t.name)
	}
	return w.client.Lock(t.name, opts...)
}

func (t *lineTrial) awaitTurn(w *worker) (hold coord.Hold) {
	var place coord.Place
	_, err := w.call(func(ctx context.Context) (err error) {
		place, err = w.client.TurnQueue(t.name).Join(ctx)
		return err
	})
	if err != nil {
		return nil
	}
	for range 2 { // the place outlasts a Wait
		_, err = w.call(func(ctx context.Context) (err error) {
			hold, err = place.Wait(ctx)
			return err
		}, coord.ErrLost)
		if err == nil {
			return hold
		}
	}
	_, _ = w.call(place.Leave, coord.ErrLost)
	return nil
}

func (t *lineTrial) confirmLeader(w *worker, hold coord.Hold, value string) {
	var leader coord.Leader
	_, err := w.call(func(ctx context.Context) (err error) {
		leader, err = w.client.Election(t.name).Leader(ctx)
		return err
	}, coord.ErrNotFound)
	answered := err == nil || errors.Is(err, coord.ErrNotFound)
	if own := (coord.Leader{Value: value, Token: hold.Token()}); answered && leader != own && hold.Context().Err() == nil {
		t.failf(ErrHolders, "Leader gave %v during the term of %v", leader, own)
	}
}

func (t *lineTrial) observe(m *member) {
	var highest int64
	open := func(ctx context.Context) iter.Seq2[coord.Leader, error] { return m.Election(t.name).Observe(ctx) }
	watch(t.scope, m, open, func(leader coord.Leader) {
		if leader.Token != 0 && leader.Token <= highest {
			t.failf(ErrWatch, "%s observed %v after the token %d", m, leader, highest)
		}
		highest = max(highest, leader.Token)
		t.leaders.show(m, leader)
	})
}

// settle wants the line empty: whatever a failed call left must go by itself.
func (t *lineTrial) settle(ctx context.Context, m *member) error {
	for _, name := range []string{t.name, t.name + "-too"} {
		status, err := m.Admin().Status(ctx, name)
		if err != nil {
			return err
		}
		if len(status.Lines) > 0 {
			return fmt.Errorf("%s: nobody contends, but the store has %+v", name, status.Lines)
		}
	}
	switch t.workload {
	case UnfairLock: // its gate is not in the status
		hold, err := m.Lock(t.name, coord.Unfair()).TryAcquire(ctx)
		if err != nil {
			return err
		}
		return hold.Release(ctx)
	case Election, UnfairElection:
		return t.leaders.agree(t.scope, coord.Leader{})
	}
	return nil
}
