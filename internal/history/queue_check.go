package history

import (
	"cmp"
	"fmt"
	"slices"
)

func (d *delivery) String() string {
	return fmt.Sprintf("{%s attempt %d, live %d to %d, ack %t: %v}", d.id, d.attempt, d.from, d.until, d.acked, d.outcome)
}

func (t *queueTrial) check() {
	t.tenures.look()
	for body, it := range t.items {
		slices.SortFunc(it.deliveries, func(a, b *delivery) int { return cmp.Compare(a.from, b.from) })
		if kind, problem := it.verdict(); kind != nil {
			t.failf(kind, "item %s %s; put: %v; deliveries: %v", body, problem, it.outcome, it.deliveries)
		}
	}
}

// verdict is for an item of a queue that has been drained.
func (it *item) verdict() (kind error, problem string) {
	mayBeGone := slices.ContainsFunc(it.deliveries, func(d *delivery) bool { return d.acked && !refused(d.outcome) })
	switch {
	case !it.wasPut:
		return ErrOutcome, "was never put"
	case refused(it.outcome) && len(it.deliveries) > 0:
		return ErrOutcome, "was delivered, though its Put failed"
	case (it.outcome == nil || len(it.deliveries) > 0) && !mayBeGone:
		return ErrQueue, "is gone without an Ack"
	}
	// A delivery that had ended when it was handed out has no known place in the order.
	var last *delivery
	buried := false
	for _, d := range it.deliveries {
		switch {
		case d.id != it.deliveries[0].id:
			return ErrOutcome, "was put twice"
		case d.until == 0:
			continue
		case last == nil:
		case d.from < last.until:
			return ErrQueue, "had two consumers at once"
		case last.acked && last.outcome == nil:
			return ErrQueue, "came back after its Ack"
		case d.attempt <= last.attempt && !buried:
			return ErrQueue, "had an attempt that was not counted"
		}
		last, buried = d, d.buried
	}
	return nil, ""
}
