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
		if problem, kind := it.verdict(); kind != nil {
			t.failf(kind, "item %s %s; put: %v; deliveries: %v", body, problem, it.outcome, it.deliveries)
		}
	}
}

// verdict is for an item of a queue that has been drained.
func (it *item) verdict() (problem string, kind error) {
	mayBeGone := slices.ContainsFunc(it.deliveries, func(d *delivery) bool { return d.acked && !refused(d.outcome) })
	switch {
	case !it.wasPut:
		return "was never put", ErrOutcome
	case refused(it.outcome) && len(it.deliveries) > 0:
		return "was delivered, though its Put failed", ErrOutcome
	case (it.outcome == nil || len(it.deliveries) > 0) && !mayBeGone:
		return "is gone without an Ack", ErrQueue
	}
	// A delivery that had ended when it was handed out has no known place in the order.
	var last *delivery
	buried := false
	for _, d := range it.deliveries {
		switch {
		case d.id != it.deliveries[0].id:
			return "was put twice", ErrOutcome
		case d.until == 0:
			continue
		case last == nil:
		case d.from < last.until:
			return "had two consumers at once", ErrQueue
		case last.acked && last.outcome == nil:
			return "came back after its Ack", ErrQueue
		case d.attempt <= last.attempt && !buried:
			return "had an attempt that was not counted", ErrQueue
		}
		last, buried = d, d.buried
	}
	return "", nil
}
