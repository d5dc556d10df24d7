package zk

import (
	"context"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/dial"
)

// Watch starts afresh on each connection.
func (s *session) Watch(ctx context.Context, q backend.Query, update func(backend.Update)) error {
	// watchOn may still be in a call of the client's when this returns.
	var mu sync.Mutex
	returned := false
	defer func() {
		mu.Lock()
		defer mu.Unlock()
		returned = true
	}()
	_, err := retry(ctx, s, func(c *connection) (struct{}, error) {
		return struct{}{}, s.watchOn(ctx, c, q, func(u backend.Update) {
			mu.Lock()
			defer mu.Unlock()
			if !returned {
				update(u)
			}
		})
	})
	return err
}

func (s *session) watchOn(ctx context.Context, c *connection, q backend.Query, update func(backend.Update)) error {
	w := newWalker(s, q, s.watches.listen())
	defer w.listener.close()
	for fresh := q.Fresh; ; fresh = false {
		if err := c.read(fresh, func() error { return w.settle(ctx, c) }); err != nil {
			return err
		}
		if u := w.takeUpdate(); u.Reset || len(u.Nodes)+len(u.Deleted) > 0 || q.Detail == backend.Names {
			update(u)
		}
		select {
		case <-w.listener.signal: // it is still set for the events that settle has taken but not read
		case <-c.lost:
			return zk.ErrConnectionClosed
		case <-ctx.Done():
			return ctx.Err()
		case <-s.Context().Done():
			return dial.ErrSessionEnded
		}
	}
}

// settle reads what has changed, until the answer shows no half of a whole write.
// The server sends a write's events before any reply that shows the write. So the
// answer is whole if, after the last reply, nothing in it has an event waiting, or
// the edition has none.
func (w *walker) settle(ctx context.Context, c *connection) error {
	for round := 0; ; round++ {
		// One round is usually enough, so the edition is watched again only if it
		// was not. That comes before the events to be read are taken.
		if w.query.Whole && !w.editionWatched && round > 0 {
			w.listener.add(w.session.editionPath())
			if _, err := w.session.fetch(w.session.editionPath(), true); err != nil {
				return err
			}
			w.editionWatched = true
		}
		w.note(w.listener.take())
		if err := w.refresh(ctx); err != nil {
			return err
		}
		if dial.IsLost(c) {
			return zk.ErrConnectionClosed
		}
		if !w.query.Whole {
			return nil
		}
		w.note(w.listener.take())
		if w.editionWatched || len(w.toList)+len(w.toFetch) == 0 {
			return nil
		}
	}
}
