package recipes

import (
	"context"
	"iter"
	"slices"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// deadPerRead bounds the bodies in memory at once.
const deadPerRead = 60

func (q queue) Dead(ctx context.Context) iter.Seq2[coord.DeadItem, error] {
	return func(yield func(coord.DeadItem, error) bool) {
		ids, err := q.deadIDs(ctx)
		if err == nil {
			err = q.eachDead(ctx, ids, func(some []buried) error {
				for _, item := range some {
					if err := flow.Emit(yield, item.DeadItem); err != nil {
						return err
					}
				}
				return nil
			})
		}
		flow.Finish(yield, failed("list the dead items of queue", q.name, err))
	}
}

func (q queue) deadIDs(ctx context.Context) ([]string, error) {
	if q.err != nil {
		return nil, q.err
	}
	all := q.paths.AllDead()
	all.Fresh = true
	nodes, _, err := q.link.Read(ctx, link.Data, all)
	ids := make([]string, len(nodes))
	for i, n := range nodes {
		if ids[i] = n.Name(); n.Path != q.paths.Dead(ids[i]) {
			return nil, layout.Corrupt(n.Path, "a dead item")
		}
	}
	slices.Sort(ids)
	return ids, err
}

type buried struct {
	coord.DeadItem
	priority int
}

// readDead answers for each of ids.
func (q queue) readDead(ctx context.Context, ids []string, detail backend.Detail) (answers [][]backend.Node, err error) {
	queries := make([]backend.Query, len(ids))
	for i, id := range ids {
		queries[i] = backend.Query{Path: q.paths.Dead(id), Detail: detail, Fresh: true}
	}
	err = q.link.Do(ctx, link.Data, func(s *link.Session, _ *link.Guard) (err error) {
		answers, err = s.Read(ctx, queries...)
		return err
	})
	return answers, err
}

// eachDead passes over the items that have been redriven meanwhile.
func (q queue) eachDead(ctx context.Context, ids []string, handle func([]buried) error) error {
	for some := range slices.Chunk(ids, deadPerRead) {
		answers, err := q.readDead(ctx, some, backend.Full)
		if err != nil {
			return err
		}
		var items []buried
		for _, n := range slices.Concat(answers...) {
			item, priority, err := layout.DecodeDead(n)
			if err != nil {
				return err
			}
			items = append(items, buried{item, priority})
		}
		if err := handle(items); err != nil {
			return err
		}
	}
	return nil
}

func (q queue) Redrive(ctx context.Context, ids ...string) (err error) {
	if len(ids) == 0 {
		ids, err = q.deadIDs(ctx)
	} else {
		ids = slices.Compact(slices.Sorted(slices.Values(ids)))
		err = q.checkDead(ctx, ids)
	}
	if err == nil {
		err = q.eachDead(ctx, ids, func(some []buried) error { return q.revive(ctx, some) })
	}
	return failed("redrive in queue", q.name, err)
}

func (q queue) checkDead(ctx context.Context, ids []string) error {
	if q.err != nil {
		return q.err
	}
	for _, id := range ids {
		if err := layout.CheckName(id); err != nil {
			return failed("item", id, err)
		}
	}
	answers, err := q.readDead(ctx, ids, backend.Stats)
	for i, nodes := range answers {
		if len(nodes) == 0 {
			return failed("item", ids[i], coord.ErrNotFound)
		}
	}
	return err
}

// revive deletes each dead node in the write that puts its item back.
func (q queue) revive(ctx context.Context, items []buried) error {
	for len(items) > 0 {
		err := q.link.Do(ctx, link.Data, func(s *link.Session, g *link.Guard) error {
			p := &put{session: s, guard: g, priority: items[0].priority}
			for _, item := range items {
				unbury := backend.Op{Kind: backend.Delete, Path: q.paths.Dead(item.ID), If: backend.Present()}
				if item.priority != p.priority || !p.add(q.queueState, newItem{item.ID, item.Body}, unbury) {
					break
				}
			}
			err := q.send(ctx, p)
			if conflict := link.AsConflict(err); conflict != nil { // another caller was quicker
				items = slices.Delete(items, conflict.Ops[0], conflict.Ops[0]+1)
				return nil
			}
			if err == nil {
				items = items[len(p.items):]
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
