package cost_test

import (
	"bytes"
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/backend/memory"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/recipes"
)

// A cost counts calls of a backend.Session.
type cost struct {
	Writes, Reads, Waits, Watches int
	// Wakes are the waits that the store ended, and Updates a watch's answers after its first.
	Wakes, Updates int
	// Trips is how many round trips the caller had to wait for, one after another.
	Trips int
}

// trip is a round trip on the bubble's clock, which moves only while all are waiting.
// It is far shorter than any timer of the product, so a call that waited for one
// would show as very many trips.
const trip = 2 * time.Nanosecond

// refused in a node's data makes the store refuse the whole write.
var refused = []byte("refuse this write")

// A meter is a memory store that counts what its clients ask of it.
type meter struct {
	backend.Store
	t *testing.T

	mu    sync.Mutex
	spent cost
	// nodes counts those in all answers, and watching the watches that are open.
	nodes, watching int
}

// metered runs test in a bubble.
func metered(t *testing.T, test func(*testing.T, *meter)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, &meter{Store: memory.New(), t: t}) })
}

func (m *meter) open(store backend.Store) coord.Client {
	client := must(recipes.New(m.t.Context(), store, recipes.Config{Root: "/cost"}))
	m.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (m *meter) client() coord.Client { return m.open(m) }

// bystander is a client whose calls are not counted.
func (m *meter) bystander() coord.Client { return m.open(m.Store) }

// settle lets calls in the background finish, but no timer of the product fire.
func settle() {
	time.Sleep(100 * time.Microsecond)
	synctest.Wait()
}

// measure returns the cost of fn, with all that it sets off at once.
func (m *meter) measure(fn func()) (spent cost) {
	settle()
	m.note(func() { m.spent, m.nodes = cost{}, 0 })
	start := time.Now()
	fn()
	trips := int((time.Since(start) + trip - 1) / trip)
	settle()
	m.note(func() { spent = m.spent })
	spent.Trips = trips
	return spent
}

func (m *meter) note(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *meter) Connect(ctx context.Context, cfg backend.SessionConfig) (backend.Session, error) {
	session, err := m.Store.Connect(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return meteredSession{session, m}, nil
}

type meteredSession struct {
	backend.Session
	m *meter
}

func travel() { time.Sleep(trip / 2) }

func (s meteredSession) answered(answers ...[]backend.Node) {
	s.m.note(func() {
		for _, nodes := range answers {
			s.m.nodes += len(nodes)
		}
	})
	travel()
}

func (s meteredSession) Read(ctx context.Context, queries ...backend.Query) ([][]backend.Node, error) {
	s.m.note(func() { s.m.spent.Reads++ })
	travel()
	answers, err := s.Session.Read(ctx, queries...)
	s.answered(answers...)
	return answers, err
}

func (s meteredSession) Commit(ctx context.Context, txn backend.Txn) (backend.Result, error) {
	s.m.note(func() { s.m.spent.Writes++ })
	travel()
	for _, op := range txn.Ops {
		if bytes.Contains(op.Data, refused) {
			travel()
			return backend.Result{}, coord.ErrDenied
		}
	}
	result, err := s.Session.Commit(ctx, txn)
	s.answered(result.Reads...)
	return result, err
}

func (s meteredSession) Await(ctx context.Context, w backend.Wait) (backend.Gone, error) {
	s.m.note(func() { s.m.spent.Waits++ })
	gone, err := s.Session.Await(ctx, w)
	if err == nil {
		s.m.note(func() { s.m.spent.Wakes++ })
		travel()
	}
	return gone, err
}

func (s meteredSession) Watch(ctx context.Context, q backend.Query, update func(backend.Update)) error {
	s.m.note(func() { s.m.spent.Watches++; s.m.watching++ })
	defer s.m.note(func() { s.m.watching-- })
	travel()
	return s.Session.Watch(ctx, q, func(u backend.Update) {
		if !u.Reset {
			s.m.note(func() { s.m.spent.Updates++ })
		}
		s.answered(u.Nodes)
		update(u)
	})
}

// together calls fn with 0 to n-1 at one moment, and returns each call's error.
func together(n int, fn func(i int) error) []error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = fn(i) })
	}
	wg.Wait()
	return errs
}

func errorOf[T any](_ T, err error) error { return err }
