package link

import (
	"errors"
	"slices"

	"github.com/coordkit/coordkit/backend"
)

// A merged is several writes as one Txn: the receipt, if one is needed, then the
// guard, if one is needed, then their ops.
type merged struct {
	txn     backend.Txn
	calls   []*Pending
	receipt *receipt
	guardAt int
	// opAt has, for each op of each call in turn, its index in txn.
	opAt []int
}

func merge(calls []*Pending, r *receipt, checkGuard backend.Op) *merged {
	m := &merged{calls: calls, guardAt: -1}
	count := 0
	for _, c := range calls {
		count += len(c.In.Ops)
	}
	ops := make([]backend.Op, 0, count+2)
	m.opAt = make([]int, 0, count)
	if slices.ContainsFunc(calls, func(c *Pending) bool { return !c.In.Repeatable }) {
		m.receipt = r
		ops = append(ops, r.swap(nil))
	}
	var checks map[string]int
	if slices.ContainsFunc(calls, func(c *Pending) bool { return c.In.Guard != nil }) {
		m.guardAt = len(ops)
		ops = append(ops, checkGuard)
	}
	for _, c := range calls {
		for _, op := range c.In.Ops {
			at, shared := checks[op.Path]
			if !shared {
				at = len(ops)
				ops = append(ops, op)
			}
			if op.Kind == backend.Check && len(calls) > 1 {
				if checks == nil {
					checks = map[string]int{}
				}
				checks[op.Path] = at
			}
			m.opAt = append(m.opAt, at)
		}
		m.txn.Reads = append(m.txn.Reads, c.In.Reads...)
		m.txn.ReadOnConflict = m.txn.ReadOnConflict || len(c.In.Reads) > 0 && c.In.load().Conditions > 0
	}
	m.txn.Ops = ops
	return m
}

// each gives every call the indexes of its ops and its share of reads.
func (m *merged) each(reads [][]backend.Node, fn func(c *Pending, opAt []int, reads [][]backend.Node)) {
	opAt := m.opAt
	for _, c := range m.calls {
		var own [][]backend.Node
		if reads != nil {
			own, reads = reads[:len(c.In.Reads)], reads[len(c.In.Reads):]
		}
		fn(c, opAt[:len(c.In.Ops)], own)
		opAt = opAt[len(c.In.Ops):]
	}
}

func (m *merged) finishApplied(result backend.Result) {
	m.each(result.Reads, func(c *Pending, opAt []int, reads [][]backend.Node) {
		own := backend.Result{Rev: result.Rev, Reads: reads, Drawn: make([]int64, len(opAt))}
		if result.Drawn != nil {
			for i, at := range opAt {
				own.Drawn[i] = result.Drawn[at]
			}
		}
		c.Finish(own, nil)
	})
}

// finishConflicted returns the calls that were not at fault.
func (m *merged) finishConflicted(conflict *backend.Conflict, resent bool) (rest []*Pending) {
	// A failed receipt or guard says nothing of the writes' own conditions that
	// their callers could act on.
	if m.receipt != nil && slices.Contains(conflict.Ops, 0) || slices.Contains(conflict.Ops, m.guardAt) {
		return m.calls
	}
	m.each(conflict.Reads, func(c *Pending, opAt []int, reads [][]backend.Node) {
		own := &backend.Conflict{Reads: reads}
		for i, at := range opAt {
			if slices.Contains(conflict.Ops, at) {
				own.Ops = append(own.Ops, i)
			}
		}
		switch {
		case own.Ops == nil:
			rest = append(rest, c)
		case resent:
			c.Finish(backend.Result{}, errors.Join(own, backend.ErrInDoubt))
		default:
			c.Finish(backend.Result{}, own)
		}
	})
	return rest
}
