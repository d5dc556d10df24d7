package recipes

import (
	"cmp"
	"context"
	"errors"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// An index is one version of a queue's index node, as one session saw it.
type index struct {
	layout.Index
	session *link.Session
	// version is 0 while there is no node.
	version, rev int64
}

// cachedIndex may be out of date, or nil.
func (q *queueState) cachedIndex(s *link.Session) *index {
	if x := q.index.Load(); x != nil && x.session == s {
		return x
	}
	return nil
}

func (q *queueState) remember(x *index) *index {
	for {
		old := q.index.Load()
		if old != nil && old.session == x.session && old.rev > x.rev && x.version != 0 || q.index.CompareAndSwap(old, x) {
			return x
		}
	}
}

func (q *queueState) indexQuery() backend.Query {
	return backend.Query{Path: q.paths.Index, Fresh: true}
}

func (q *queueState) readIndex(ctx context.Context, s *link.Session, g *link.Guard) (*index, error) {
	nodes, err := s.List(ctx, q.indexQuery())
	if err != nil {
		return nil, err
	}
	return q.sawIndex(ctx, s, g, link.First(nodes))
}

func (q *queueState) sawIndex(ctx context.Context, s *link.Session, g *link.Guard, n *backend.Node) (*index, error) {
	if n == nil {
		return q.rebuildIndex(ctx, s, g, backend.Absent())
	}
	if x := q.cachedIndex(s); x != nil && x.rev == n.Rev {
		return x, nil
	}
	decoded, err := layout.DecodeIndex(*n)
	if err != nil {
		q.link.Logger.Error("the index is built again from the items", "error", err)
		return q.rebuildIndex(ctx, s, g, backend.AtRev(n.Rev))
	}
	return q.remember(&index{decoded, s, n.Version, n.Rev}), nil
}

// rebuildIndex keeps the items from being lost with their index. It returns
// ErrAgain, except for a queue that has never been put to.
func (q *queueState) rebuildIndex(ctx context.Context, s *link.Session, g *link.Guard, when backend.Condition) (*index, error) {
	nodes, err := s.List(ctx, q.paths.AllItems())
	if err != nil {
		return nil, err
	}
	fresh := layout.IndexOf(nodes)
	if len(nodes) == 0 && !when.NeedsNode() {
		return q.remember(&index{Index: fresh, session: s}), nil
	}
	ops := []backend.Op{
		{Kind: backend.Put, Path: q.paths.Index, Data: fresh.Encode(), If: when},
		{Kind: backend.Put, Path: q.paths.Twin(fresh), If: backend.Absent()},
	}
	for _, n := range nodes {
		if q.paths.IsTwin(n.Path) && len(ops) < link.MaxSteps {
			ops = append(ops, backend.Op{Kind: backend.Delete, Path: n.Path})
		}
	}
	if _, err = s.Write(ctx, link.Write{Ops: ops, Guard: g}); link.AsConflict(err) != nil || errors.Is(err, coord.ErrUnknownOutcome) {
		err = nil // whoever made the index, the next try reads it
	}
	return nil, cmp.Or(err, link.ErrAgain)
}

// indexSteps is the length of what indexOps returns.
const indexSteps = 2

// indexOps require the index to be x, and replace it with next unless that is nil.
func (q *queueState) indexOps(x *index, next *layout.Index) []backend.Op {
	node := backend.Op{Kind: backend.Check, Path: q.paths.Index, If: backend.AtVersion(x.version)}
	twin := backend.Op{Kind: backend.Check, Path: q.paths.Twin(x.Index), If: backend.Present()}
	if next != nil {
		node.Kind, node.Data = backend.Put, next.Encode()
	}
	if x.version == 0 {
		node.If, twin.Kind, twin.If = backend.Absent(), backend.Put, backend.Absent()
	}
	return []backend.Op{node, twin}
}
