package recipes

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// A listing is a registration's two nodes: the instance, and a twin that only a
// newer registration deletes. The twin tells "superseded" from "deleted by
// accident", even if the newer one has left again by the time we look.
type listing struct {
	link    *link.Link
	service layout.Service
	path    string
	record  layout.Record
	// session and rev are those of the last write. session is nil before the first.
	session *link.Session
	rev     int64
	// tried is set once a write may have been applied.
	tried bool
	// born is record.Born, for other goroutines.
	born atomic.Int64
}

// A sighting is what the store has at the listing's paths.
type sighting struct {
	node, twin *backend.Node
	// record is zero unless the node is a readable instance.
	record layout.Record
}

func (l *listing) twin() string { return l.service.Twin(l.record.Owner) }

func (l *listing) look(ctx context.Context, s *link.Session) (seen sighting, err error) {
	answers, err := s.Read(ctx, backend.Query{Path: l.path, Fresh: true}, backend.Query{Path: l.twin()}, backend.Query{Path: s.PresencePath()})
	if err != nil {
		return seen, err
	}
	if len(answers[2]) == 0 { // that is why the twin is gone
		s.Abandon("its presence node was deleted")
		return seen, link.ErrAgain
	}
	if seen.node, seen.twin = link.First(answers[0]), link.First(answers[1]); seen.node != nil {
		seen.record, _ = l.service.Decode(*seen.node) // one that cannot be read is replaced
	}
	return seen, nil
}

// publish makes the store list inst, or with nil what it last listed. It reports
// whether it had to write.
func (l *listing) publish(ctx context.Context, inst *coord.Instance) (wrote bool, err error) {
	err = l.link.Do(ctx, link.Presence, func(s *link.Session, g *link.Guard) (err error) {
		var seen sighting
		if l.tried { // the first try assumes that the ID is free
			if seen, err = l.look(ctx, s); err != nil {
				return err
			}
		}
		ours := seen.record.Owner == l.record.Owner
		switch {
		case !ours && l.session == s && seen.twin == nil, !ours && l.record.Born != 0 && seen.record.Born > l.record.Born:
			return coord.ErrSuperseded
		case ours && inst == nil && l.session == s && seen.node.Rev == l.rev && seen.twin != nil:
			return nil
		}
		record := l.record
		if inst != nil {
			record.Addr, record.Meta = inst.Addr, inst.Meta
		}
		if err := s.Connected(ctx); err != nil {
			return err
		}
		wrote = true
		return l.write(s, g, record, seen)
	})
	return wrote, err
}

// write is not bound to a caller, so that the next write starts from a known state.
func (l *listing) write(s *link.Session, g *link.Guard, record layout.Record, seen sighting) error {
	record.Floor = g.Floor
	if record.Born == 0 && seen.node != nil && seen.record.Born > g.Floor+seen.node.Rev {
		record.Born = seen.record.Born + 1 // it was numbered in another store
	}
	data, err := l.service.Encode(record)
	if err != nil {
		return err
	}
	ops := []backend.Op{replace(s, l.path, data, seen.node)}
	ops[0].Keep = l.service.Keep()
	if seen.twin != nil && seen.twin.Owner == s.ID() {
		ops = append(ops, backend.Op{Kind: backend.Check, Path: l.twin(), If: backend.Present()})
	} else {
		ops = append(ops, replace(s, l.twin(), nil, seen.twin))
	}
	if older := seen.record.Owner; older != "" && older != record.Owner {
		ops = append(ops, backend.Op{Kind: backend.Delete, Path: l.service.Twin(older)})
	}
	l.tried = true
	result, err := s.Write(s.Context(), link.Write{Ops: ops, Guard: g})
	switch {
	case link.AsConflict(err) != nil || errors.Is(err, coord.ErrUnknownOutcome):
		return link.ErrAgain
	case err != nil:
		return err
	case record.Born == 0:
		record.Born = g.Floor + result.Rev
	}
	l.record, l.session, l.rev = record, s, result.Rev
	l.born.Store(record.Born)
	return nil
}

// replace puts an ephemeral node of s in the place of old, which may be nil.
func replace(s *link.Session, path string, data []byte, old *backend.Node) backend.Op {
	if old == nil {
		return backend.Op{Kind: backend.Put, Path: path, Data: data, If: backend.Absent(), Ephemeral: true}
	}
	return backend.Op{Kind: backend.Put, Path: path, Data: data, If: backend.AtRev(old.Rev), Ephemeral: old.Owner != s.ID()}
}

// remove deletes the nodes that are still ours, also those of an earlier session.
func (l *listing) remove() error {
	if !l.tried {
		return nil
	}
	ctx := l.link.Context()
	err := l.link.Do(ctx, link.Presence, func(s *link.Session, _ *link.Guard) error {
		seen, err := l.look(ctx, s)
		if err != nil {
			return err
		}
		var ops []backend.Op
		if seen.twin != nil {
			ops = append(ops, backend.Op{Kind: backend.Delete, Path: l.twin(), If: backend.Present()})
		}
		if seen.record.Owner == l.record.Owner {
			ops = append(ops, backend.Op{Kind: backend.Delete, Path: l.path, If: backend.AtRev(seen.node.Rev), Reusable: true})
		}
		if len(ops) == 0 {
			return nil
		}
		// Both conditions hold only once, so it may be sent twice.
		if _, err = s.Write(ctx, link.Write{Ops: ops, Repeatable: true}); link.AsConflict(err) != nil {
			return link.ErrAgain
		}
		return err
	})
	if err != nil && ctx.Err() != nil {
		return link.Unknown(context.Cause(ctx))
	}
	if err != nil {
		l.link.Logger.Warn("the instance stays listed until its session ends", "node", l.path, "error", err)
	}
	return err
}
