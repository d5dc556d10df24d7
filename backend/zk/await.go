package zk

import (
	"context"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/dial"
)

// handOffGap is the longest wait for the second event of a hand-off.
const handOffGap = 20 * time.Millisecond

// Await watches each node. A holder hands off by writing to its node and deleting
// it in one step, which fires the data watch with "changed" and at once the child
// watch with "deleted". Any other end of the node fires "deleted" alone, and any
// other write "changed" alone.
func (s *session) Await(ctx context.Context, w backend.Wait) (backend.Gone, error) {
	for {
		gone, err := dial.Retry(ctx, s.accepted, refusal, func(c *connection) (backend.Gone, error) { return s.awaitOn(ctx, c, w) })
		if err != nil || gone.Path != "" {
			return gone, err
		}
	}
}

// awaitOn returns no path when a watch has fired and must be set again.
func (s *session) awaitOn(ctx context.Context, c *connection, w backend.Wait) (backend.Gone, error) {
	l := s.watches.listen()
	defer l.close()
	paths := w.Paths()
	missing, err := s.arm(ctx, c, l, w)
	if err != nil {
		return backend.Gone{}, err
	}
	heard := map[string]events{}
	var gap <-chan time.Time
	for {
		for path, what := range l.take() {
			heard[path] |= what &^ childrenChanged
		}
		for _, path := range paths {
			if missing[path] || heard[path]&deleted != 0 {
				handedOff := w.HandOff && path != w.Own && heard[path] == dataChanged|deleted && heard[w.Own] == 0
				return backend.Gone{Path: path, HandedOff: handedOff}, nil
			}
		}
		if len(heard) > 0 && gap == nil {
			gap = time.After(handOffGap)
		}
		select {
		case <-l.signal:
		case <-gap:
			return backend.Gone{}, nil
		case <-c.lost:
			return backend.Gone{}, zk.ErrConnectionClosed
		case <-ctx.Done():
			return backend.Gone{}, ctx.Err()
		case <-s.Context().Done():
			return backend.Gone{}, dial.ErrSessionEnded
		}
	}
}

// arm sets the watches that the session does not have yet.
func (s *session) arm(ctx context.Context, c *connection, l *listener, w backend.Wait) (missing map[string]bool, err error) {
	var keys []watchKey
	need := func(key watchKey) {
		if l.add(key.path); !s.watches.isArmed(key) {
			keys = append(keys, key)
		}
	}
	for _, path := range w.Paths() {
		need(watchKey{path, false})
	}
	if w.HandOff {
		need(watchKey{w.Ahead[0], true})
	}
	if len(keys) == 0 {
		return nil, nil
	}
	return once(ctx, s, c, func(*connection) (map[string]bool, error) {
		exists := make([]bool, len(keys))
		err := s.pipeline(len(keys), func(i int) (err error) {
			if keys[i].children {
				_, exists[i], err = s.list(keys[i].path, true)
				return err
			}
			n, err := s.fetch(keys[i].path, true)
			exists[i] = n != nil
			return err
		})
		missing := map[string]bool{}
		for i, key := range keys {
			missing[key.path] = missing[key.path] || !exists[i]
		}
		return missing, err
	})
}
