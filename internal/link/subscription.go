package link

import (
	"context"
	"maps"
	"slices"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/flow"
)

// A Change is how a node differs from what its subscriber last saw.
type Change struct {
	Kind coord.EventKind
	backend.Node
}

// A Subscription follows a query. It keeps at most one change for each node, so
// a reader that sleeps costs no more than the answer itself.
type Subscription struct {
	mirror *mirror
	signal chan struct{}

	// The mirror's mutex guards these. pending is nil until the first answer.
	pending map[string]Change
	first   bool
	err     error
}

// Subscribe shares one watch among all who ask the same. It signals, without
// blocking, whenever there may be news; signal has room for one, or is nil.
func (l *Link) Subscribe(access Access, q backend.Query, signal chan struct{}) *Subscription {
	q.Fresh = true
	if signal == nil {
		signal = make(chan struct{}, 1)
	}
	l.mirrorMu.Lock()
	defer l.mirrorMu.Unlock()
	m := l.mirrors[q]
	if m == nil {
		ctx, stop := context.WithCancel(l.ctx)
		m = &mirror{link: l, query: q, access: access, stop: stop, nodes: map[string]backend.Node{}, subs: map[*Subscription]struct{}{}}
		l.mirrors[q] = m
		defer l.Go(func() { m.run(ctx) })
	}
	sub := &Subscription{mirror: m, signal: signal}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.subs[sub] = struct{}{}
	m.arriving = append(m.arriving, sub)
	if m.restart != nil {
		m.restart()
	}
	return sub
}

// Close ends the watch if nobody else needs it.
func (s *Subscription) Close() {
	m := s.mirror
	m.link.mirrorMu.Lock()
	defer m.link.mirrorMu.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	isThis := func(other *Subscription) bool { return other == s }
	m.arriving, m.starting = slices.DeleteFunc(m.arriving, isThis), slices.DeleteFunc(m.starting, isThis)
	if delete(m.subs, s); len(m.subs) == 0 {
		m.retire()
	}
}

// Next waits for changes. The first call gives the whole answer, even if empty.
func (s *Subscription) Next(ctx context.Context) ([]Change, error) {
	for ctx.Err() == nil {
		if changes, ok, err := s.Poll(); ok || err != nil {
			return changes, err
		}
		select {
		case <-s.signal:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// Poll is Next without the wait.
func (s *Subscription) Poll() (changes []Change, ok bool, err error) {
	s.mirror.mu.Lock()
	defer s.mirror.mu.Unlock()
	if s.err != nil || len(s.pending) == 0 && !s.first {
		return nil, false, s.err
	}
	changes = slices.AppendSeq(make([]Change, 0, len(s.pending)), maps.Values(s.pending))
	s.pending, s.first = map[string]Change{}, false
	return changes, true, nil
}

func (s *Subscription) start(nodes map[string]backend.Node) {
	s.pending, s.first = make(map[string]Change, len(nodes)), true
	for path, n := range nodes {
		s.pending[path] = Change{coord.Created, n}
	}
	s.wake()
}

func (s *Subscription) add(c Change) {
	if s.pending == nil {
		return
	}
	switch earlier := s.pending[c.Path].Kind; {
	case earlier == coord.Created && c.Kind == coord.Deleted:
		delete(s.pending, c.Path)
		s.wake()
		return
	case earlier == coord.Created:
		c.Kind = coord.Created
	case earlier == coord.Deleted:
		c.Kind = coord.Changed
	}
	s.pending[c.Path] = c
	s.wake()
}

func (s *Subscription) wake() { flow.Signal(s.signal) }
