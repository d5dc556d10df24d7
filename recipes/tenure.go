package recipes

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/link"
)

// A tenure is the life of a right that rests on ephemeral nodes: a place in a
// line, or the claim on an item.
type tenure struct {
	link    *link.Link
	session *link.Session
	// rev is the revision at which the nodes were made.
	rev    int64
	ctx    context.Context
	cancel context.CancelCauseFunc
}

func newTenure(l *link.Link, s *link.Session, rev int64) tenure {
	ctx, cancel := context.WithCancelCause(s.Context())
	// A goroutine can see the session end before ctx does, and must not give it another cause.
	end := func(cause error) { cancel(cmp.Or(context.Cause(s.Context()), cause)) }
	return tenure{l, s, rev, coord.Polled(ctx, s.Poll), end}
}

// briefTenure is how long a right goes unwatched. Most end sooner, and so save
// the store a watch.
const briefTenure = 5 * time.Millisecond

// watch calls lost if one of the nodes is deleted, and touched if one is written to.
func (t *tenure) watch(paths []string, lost, touched func()) *time.Timer {
	return time.AfterFunc(briefTenure, func() {
		for _, path := range paths {
			if t.ctx.Err() == nil {
				t.link.Go(func() { t.watchNode(path, lost, touched) })
			}
		}
	})
}

func (t *tenure) watchNode(path string, lost, touched func()) {
	err := t.session.WatchNode(t.ctx, path, func(n *backend.Node) {
		switch {
		case t.ctx.Err() != nil:
		case n == nil || n.Created != t.rev:
			t.link.Logger.Warn("hold lost", "reason", "its node was deleted", "node", path)
			lost()
		case n.Rev != t.rev:
			touched()
		}
	})
	if t.ctx.Err() == nil && !errors.Is(err, link.ErrAgain) { // a session's end is on its way to ctx
		t.link.Logger.Warn("hold lost", "reason", err, "node", path)
		lost()
	}
}

// removeEventually goes on with a write that deletes our nodes until the store
// applies it, which it reports, or its condition fails, or the session takes the nodes with it.
func (t *tenure) removeEventually(ops ...backend.Op) (applied bool) {
	s := t.session
	for {
		_, err := s.Write(s.Context(), link.Write{Ops: ops, Repeatable: true})
		if err == nil || link.AsConflict(err) != nil || !link.Sleep(s.Context(), t.link.TTL/10) {
			return err == nil
		}
	}
}
