package recipes

import (
	"context"
	"fmt"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

func (c config) Set(ctx context.Context, key string, value []byte, conds ...coord.Condition) (int64, error) {
	version, err := c.write(ctx, []coord.Op{coord.SetOp(key, value, conds...)})
	return version, failed("set config key", key, err)
}

func (c config) Delete(ctx context.Context, key string, conds ...coord.Condition) error {
	_, err := c.write(ctx, []coord.Op{coord.DeleteOp(key, conds...)})
	return failed("delete config key", key, err)
}

func (c config) Apply(ctx context.Context, ops ...coord.Op) error {
	if len(ops) == 0 {
		return nil
	}
	if _, err := c.write(ctx, ops); err != nil {
		return fmt.Errorf("apply %d config operations: %w", len(ops), err)
	}
	return nil
}

// An edit is a checked coord.Op.
type edit struct {
	coord.Op
	query backend.Query
	// expects is its IfVersion or IfAbsent, or zero.
	expects coord.Condition
	// blame names the key in an error, if the write has several.
	blame func(error) error
}

func (c config) write(ctx context.Context, ops []coord.Op) (version int64, err error) {
	edits, holds, err := c.check(ops)
	if err != nil {
		return 0, err
	}
	err = c.client.link.Do(ctx, link.Data, func(s *link.Session, g *link.Guard) error {
		checks, err := fence(g, holds)
		if err != nil {
			return err
		}
		writes, err := c.plan(ctx, s, g, edits)
		if err != nil {
			return err
		}
		result, err := s.Write(ctx, link.Write{Ops: append(checks, writes...), Guard: g})
		switch conflict := link.AsConflict(err); {
		case err == nil:
			version = g.Floor + result.Rev
		case conflict != nil && conflict.Ops[0] < len(checks):
			return coord.ErrLost
		case conflict != nil:
			return edits[conflict.Ops[0]-len(checks)].blame(coord.ErrConflict)
		}
		return err
	})
	return version, err
}

func (c config) check(ops []coord.Op) (edits []edit, holds []coord.Hold, err error) {
	if len(ops) > coord.MaxOps {
		return nil, nil, fmt.Errorf("%w: the limit is %d operations", coord.ErrInvalid, coord.MaxOps)
	}
	size, seen := 0, make(map[string]bool, len(ops))
	for _, op := range ops {
		e := edit{Op: op, blame: func(err error) error { return err }}
		if len(ops) > 1 {
			e.blame = func(err error) error { return failed("key", op.Key, err) }
		}
		if e.query, err = c.keyQuery(op.Key); err != nil {
			return nil, nil, e.blame(err)
		}
		if seen[e.query.Path] {
			return nil, nil, e.blame(fmt.Errorf("%w: it appears twice", coord.ErrInvalid))
		}
		for _, cond := range op.Conditions {
			switch {
			case cond.Kind == coord.CondWhile:
				holds = append(holds, cond.Hold)
			case cond.Kind != coord.CondVersion && cond.Kind != coord.CondAbsent:
				return nil, nil, e.blame(fmt.Errorf("%w: a Condition is not from IfVersion, IfAbsent or While", coord.ErrInvalid))
			case e.expects.Kind != 0 && e.expects != cond:
				return nil, nil, e.blame(fmt.Errorf("%w: its conditions cannot both hold", coord.ErrConflict))
			default:
				e.expects = cond
			}
		}
		seen[e.query.Path], size, edits = true, size+len(op.Value), append(edits, e)
	}
	return edits, holds, layout.CheckValue(size)
}

// plan turns versions into revisions. A version given out under the present guard
// is its floor plus a revision. For an older one, only the node can say.
func (c config) plan(ctx context.Context, s *link.Session, g *link.Guard, edits []edit) ([]backend.Op, error) {
	places := c.client.layout
	ops := make([]backend.Op, len(edits))
	var older []int
	var queries []backend.Query
	for i, e := range edits {
		op := &ops[i]
		*op = backend.Op{Kind: backend.Put, Path: e.query.Path, Whole: len(edits) > 1, Nested: places.Dialect != layout.Own, Keep: places.Keep()}
		if e.Delete {
			op.Kind, op.Reusable = backend.Delete, true
		} else {
			op.Data = places.EncodeValue(e.Value, g.Floor)
		}
		switch {
		case e.expects.Kind == coord.CondAbsent:
			op.If = backend.Absent()
		case e.expects.Kind == coord.CondVersion && e.expects.Version > g.Floor+g.Rev:
			op.If = backend.AtRev(e.expects.Version - g.Floor)
		case e.expects.Kind == coord.CondVersion:
			older, queries = append(older, i), append(queries, e.query)
		}
	}
	if len(older) == 0 {
		return ops, nil
	}
	answers, err := s.Read(ctx, queries...)
	if err != nil {
		return nil, err
	}
	for n, i := range older {
		node := link.First(answers[n])
		if node == nil {
			return nil, edits[i].blame(coord.ErrConflict)
		}
		entry, err := places.Entry(*node, g.Floor)
		if err != nil {
			return nil, err
		}
		if entry.Version != edits[i].expects.Version {
			return nil, edits[i].blame(coord.ErrConflict)
		}
		ops[i].If = backend.AtRev(node.Rev)
	}
	return ops, nil
}
