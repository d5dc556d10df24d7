package link

import (
	"bytes"
	"context"
	"errors"
	"sync"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

// A mirror keeps the answer to one query up to date, across sessions, for all
// who subscribe to it.
type mirror struct {
	link   *Link
	query  backend.Query
	access Access
	stop   context.CancelFunc

	mu    sync.Mutex
	nodes map[string]backend.Node
	subs  map[*Subscription]struct{}
	// A newcomer must not start from an answer older than its call, so it waits
	// in arriving for a watch to begin, and in starting for that watch's answer.
	arriving, starting []*Subscription
	// restart is set once the present watch has given its first answer.
	restart context.CancelFunc
}

func (m *mirror) run(ctx context.Context) {
	err := m.link.Do(ctx, m.access, func(s *Session, _ *Guard) error {
		watching, restart := context.WithCancel(ctx)
		defer restart()
		m.mu.Lock()
		m.starting, m.arriving, m.restart = append(m.starting, m.arriving...), nil, nil
		m.mu.Unlock()
		err := s.Watch(watching, m.query, func(u backend.Update) { m.apply(u, restart) })
		if errors.Is(err, context.Canceled) {
			return ErrAgain
		}
		return err
	})

	l := m.link
	l.mirrorMu.Lock()
	defer l.mirrorMu.Unlock()
	m.retire()
	m.mu.Lock()
	defer m.mu.Unlock()
	for sub := range m.subs {
		sub.err = err
		sub.wake()
	}
}

// retire needs the link's mirrorMu.
func (m *mirror) retire() {
	m.stop()
	if m.link.mirrors[m.query] == m {
		delete(m.link.mirrors, m.query)
	}
}

func (m *mirror) apply(u backend.Update, restart context.CancelFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if u.Reset {
		u.Deleted = m.missingFrom(u.Nodes)
	}
	for _, path := range u.Deleted {
		if _, known := m.nodes[path]; known {
			delete(m.nodes, path)
			m.publish(Change{coord.Deleted, backend.Node{Path: path}})
		}
	}
	for _, n := range u.Nodes {
		old, known := m.nodes[n.Path]
		switch {
		case !known:
			m.publish(Change{coord.Created, n})
		case old.Rev != n.Rev || !bytes.Equal(old.Data, n.Data): // a restored store reuses revisions
			m.publish(Change{coord.Changed, n})
		}
		m.nodes[n.Path] = n
	}
	// A name may have come and gone, and a subscriber's own read may have seen it.
	if m.query.Detail == backend.Names {
		for sub := range m.subs {
			sub.wake()
		}
	}
	for _, sub := range m.starting {
		sub.start(m.nodes)
	}
	m.starting, m.restart = nil, restart
	if len(m.arriving) > 0 {
		restart()
	}
}

func (m *mirror) missingFrom(nodes []backend.Node) (missing []string) {
	if len(m.nodes) == 0 {
		return nil
	}
	present := make(map[string]struct{}, len(nodes))
	for _, n := range nodes {
		present[n.Path] = struct{}{}
	}
	for path := range m.nodes {
		if _, ok := present[path]; !ok {
			missing = append(missing, path)
		}
	}
	return missing
}

func (m *mirror) publish(c Change) {
	for sub := range m.subs {
		sub.add(c)
	}
}
