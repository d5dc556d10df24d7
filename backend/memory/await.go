package memory

import (
	"context"

	"github.com/coordkit/coordkit/backend"
)

func (s *session) Await(ctx context.Context, wait backend.Wait) (backend.Gone, error) {
	paths := wait.Paths()
	queries := make([]backend.Query, len(paths))
	for i, path := range paths {
		queries[i].Path = path
	}
	if err := s.lock(ctx); err != nil {
		return backend.Gone{}, err
	}
	own := s.store.tree.get(wait.Own)
	for _, path := range paths {
		if n := s.store.tree.get(path); n == nil || own != nil && n.Created > own.Created {
			s.store.mu.Unlock()
			return backend.Gone{Path: path}, nil
		}
	}
	w, stop := s.store.watchLocked(queries...)
	defer stop()
	s.store.mu.Unlock()

	for {
		changes, err := s.next(ctx, w)
		if err != nil {
			return backend.Gone{}, err
		}
		for _, path := range paths {
			// Version 1 is a successor whose creation hid the deletion.
			if c, changed := changes[path]; changed && (c.node == nil || c.node.Version == 1) {
				return backend.Gone{Path: path, HandedOff: c.handedOff && wait.HandOff}, nil
			}
		}
	}
}
