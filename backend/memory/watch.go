package memory

import (
	"context"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/flow"
)

// A watcher gathers the changes to its queries, the latest for each path.
type watcher struct {
	changes map[string]change
	signal  chan struct{}
}

// A change has no node if it is a deletion.
type change struct {
	node      *backend.Node
	handedOff bool
}

// watchLocked returns a new watcher and the function that removes it.
func (s *Store) watchLocked(queries ...backend.Query) (*watcher, func()) {
	w := &watcher{changes: map[string]change{}, signal: make(chan struct{}, 1)}
	for _, q := range queries {
		if s.watchers[q.Path] == nil {
			s.watchers[q.Path] = map[*watcher]backend.Query{}
		}
		s.watchers[q.Path][w] = q
	}
	return w, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, q := range queries {
			if delete(s.watchers[q.Path], w); len(s.watchers[q.Path]) == 0 {
				delete(s.watchers, q.Path)
			}
		}
	}
}

func (s *Store) notify(path string, c change) {
	for at := path; ; at = backend.Parent(at) {
		for w, q := range s.watchers[at] {
			if q.Matches(path) {
				w.changes[path] = c
				flow.Signal(w.signal)
			}
		}
		if at == "" {
			return
		}
	}
}

// next waits for changes and for a whole wire to bring them.
func (s *session) next(ctx context.Context, w *watcher) (map[string]change, error) {
	select {
	case <-w.signal:
	case <-ctx.Done():
	case <-s.Context().Done():
	}
	if err := s.lock(ctx); err != nil {
		return nil, err
	}
	defer s.store.mu.Unlock()
	changes := w.changes
	w.changes = map[string]change{}
	return changes, nil
}

func (s *session) Watch(ctx context.Context, q backend.Query, update func(backend.Update)) error {
	if err := s.lock(ctx); err != nil {
		return err
	}
	w, stop := s.store.watchLocked(q)
	defer stop()
	first := s.store.tree.answer(q)
	s.store.mu.Unlock()

	update(backend.Update{Reset: true, Nodes: first})
	for {
		changes, err := s.next(ctx, w)
		if err != nil {
			return err
		}
		var u backend.Update
		for path, c := range changes {
			if c.node == nil {
				u.Deleted = append(u.Deleted, path)
			} else {
				u.Nodes = append(u.Nodes, *c.node)
			}
		}
		update(u)
	}
}
