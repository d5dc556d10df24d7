package workload

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
)

func ids(ctx context.Context, t *trial) error {
	next, err := t.clients[0].IDs(ctx)
	if err != nil {
		return err
	}
	var highest atomic.Int64
	drawn := make([][]int64, t.Workers)
	t.verify = func(context.Context) error {
		all := slices.Concat(drawn...)
		slices.Sort(all)
		if repeats := len(all) - len(slices.Compact(all)); repeats > 0 {
			return fmt.Errorf("%d IDs were repeats", repeats)
		}
		return nil
	}
	return t.repeat(t.Workers, func(ctx context.Context, worker int) (int, error) {
		before := highest.Load()
		id, err := next(ctx)
		if err != nil {
			return 0, err
		}
		if id <= before {
			return 0, fmt.Errorf("ID %d came after %d", id, before)
		}
		for before < id && !highest.CompareAndSwap(before, id) {
			before = highest.Load()
		}
		drawn[worker] = append(drawn[worker], id)
		return 1, nil
	})
}
