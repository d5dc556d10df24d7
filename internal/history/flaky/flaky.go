// Package flaky puts a bad network in front of a backend.Store. It takes each
// liberty that the store contract allows and the memory store does not: calls
// take time, the answers to one Read are of different moments, and a Commit can
// be left in doubt.
package flaky

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/link"
)

// A Mishap is what becomes of one Commit.
type Mishap string

// The mishaps.
const (
	// LostRequest is never applied, and ends in doubt.
	LostRequest Mishap = "lost request"
	// LostReply is applied, and ends in doubt.
	LostReply Mishap = "lost reply"
	// LateRequest ends in doubt at once, and reaches the store after the delay.
	LateRequest Mishap = "late request"
	// SlowRequest reaches the store after the delay.
	SlowRequest Mishap = "slow request"
	// SlowReply is applied, and answered after the delay.
	SlowReply Mishap = "slow reply"
	// LostReads is answered without the Txn's Reads.
	LostReads Mishap = "lost reads"
)

// Mishaps lists them all.
func Mishaps() []Mishap {
	return []Mishap{LostRequest, LostReply, LateRequest, SlowRequest, SlowReply, LostReads}
}

// latency is the longest that an undisturbed message takes.
const latency = time.Millisecond

// A Store is one client's network.
type Store struct {
	backend.Store
	inFlight sync.WaitGroup

	mu      sync.Mutex
	random  *rand.Rand
	planned []plan
}

type plan struct {
	mishap Mishap
	delay  time.Duration
}

// New returns a network that so far only takes time.
func New(store backend.Store, seed uint64) *Store {
	return &Store{Store: store, random: rand.New(rand.NewPCG(seed, 0))}
}

// Plan has a mishap befall the next Commit that has none planned.
func (s *Store) Plan(mishap Mishap, delay time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.planned = append(s.planned, plan{mishap, delay})
}

// Calm drops the mishaps that have not begun.
func (s *Store) Calm() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.planned = nil
}

// Wait returns when no late request is on its way. Call it after closing the client.
func (s *Store) Wait() { s.inFlight.Wait() }

func (s *Store) nextPlan() (p plan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.planned) > 0 {
		p, s.planned = s.planned[0], s.planned[1:]
	}
	return p
}

func (s *Store) intN(n int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.random.IntN(n)
}

// travel reports whether a message arrived before ctx ended.
func (s *Store) travel(ctx context.Context, delay time.Duration) bool {
	return link.Sleep(ctx, delay+time.Duration(s.intN(int(latency))))
}

// Connect implements backend.Store.
func (s *Store) Connect(ctx context.Context, cfg backend.SessionConfig) (backend.Session, error) {
	inner, err := s.Store.Connect(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return &session{inner, s}, nil
}

type session struct {
	backend.Session
	net *Store
}

func (s *session) Commit(ctx context.Context, txn backend.Txn) (backend.Result, error) {
	p := s.net.nextPlan()
	var there, back time.Duration
	switch p.mishap {
	case LostRequest:
		return backend.Result{}, backend.ErrInDoubt
	case LateRequest:
		s.deliverLate(txn, p.delay)
		return backend.Result{}, backend.ErrInDoubt
	case SlowRequest:
		there = p.delay
	case SlowReply:
		back = p.delay
	case LostReads:
		txn.Reads = nil
	}
	if !s.net.travel(ctx, there) {
		s.deliverLate(txn, there)
		return backend.Result{}, backend.ErrInDoubt
	}
	result, err := s.Session.Commit(ctx, txn)
	if !s.net.travel(ctx, back) || p.mishap == LostReply {
		return backend.Result{Litter: result.Litter}, backend.ErrInDoubt
	}
	if len(txn.Reads) == 0 {
		result.Reads = nil
		if conflict := link.AsConflict(err); conflict != nil {
			conflict.Reads = nil
		}
	}
	return result, err
}

func (s *session) deliverLate(txn backend.Txn, delay time.Duration) {
	s.net.inFlight.Go(func() {
		if s.net.travel(s.Context(), delay) {
			_, _ = s.Session.Commit(s.Context(), txn)
		}
	})
}

// Read answers the queries one by one, from a random one on.
func (s *session) Read(ctx context.Context, queries ...backend.Query) ([][]backend.Node, error) {
	answers := make([][]backend.Node, len(queries))
	first := s.net.intN(len(queries) + 1)
	for n := range queries {
		i := (first + n) % len(queries)
		s.net.travel(ctx, 0)
		answer, err := s.Session.Read(ctx, queries[i])
		if err != nil {
			return nil, err
		}
		answers[i] = answer[0]
	}
	return answers, nil
}

func (s *session) Await(ctx context.Context, w backend.Wait) (backend.Gone, error) {
	gone, err := s.Session.Await(ctx, w)
	s.net.travel(ctx, 0)
	return gone, err
}

func (s *session) Watch(ctx context.Context, q backend.Query, update func(backend.Update)) error {
	return s.Session.Watch(ctx, q, func(u backend.Update) {
		if s.net.travel(ctx, 0) {
			update(u)
		}
	})
}
