package coordtest

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/patterns"
)

func counterCases() []Case {
	return about("Counter",
		plain(Basics, "add, swap and watch", counterBasics),
		plain(Basics, "overflow is refused", counterOverflows),
		plain(WriteHappensOnce, "each concurrent add gets a sum of its own", counterIsContended),
		plain(WriteHappensOnce, "a cancelled add counts only if its outcome is unknown", counterAddsCancelled),
		withFaults(WriteHappensOnce, "adds ride out a cut and an expiry", counterIsCut),
	)
}

func counterOf(c coord.Client) *patterns.Counter { return patterns.NewCounter(c, contested) }

func counterBasics(t *trial) {
	a, b := counterOf(t.client("a")), counterOf(t.client("b"))
	values := follow(t, b.Watch)
	t.Zero(values.next())
	t.EqualValues(5, must(a.Add(t.ctx, 5)))
	values.reaches(5)
	t.EqualValues(-2, must(b.Add(t.ctx, -7)))

	// Each of these finds that the other has changed it since its last call.
	t.False(must(a.CompareAndSwap(t.ctx, 5, 9)))
	t.True(must(b.CompareAndSwap(t.ctx, -2, 0)))
	t.True(must(a.CompareAndSwap(t.ctx, 0, 9)))
	t.EqualValues(9, must(b.Add(t.ctx, 0)))
	t.EqualValues(9, must(b.Get(t.ctx)))
	values.reaches(9)
}

func counterOverflows(t *trial) {
	a, b := counterOf(t.client("a")), counterOf(t.client("b"))
	t.EqualValues(int64(math.MaxInt64), must(a.Add(t.ctx, math.MaxInt64)))
	t.ErrorIs(errOf(b.Add(t.ctx, 1)), patterns.ErrOverflow)
	t.EqualValues(-1, must(a.Add(t.ctx, math.MinInt64)))
	t.ErrorIs(errOf(a.Add(t.ctx, math.MinInt64)), patterns.ErrOverflow)
	t.Zero(must(b.Add(t.ctx, 1)), "it was full when this handle last saw it")
}

func counterIsContended(t *trial) {
	counters := []*patterns.Counter{counterOf(t.client("a")), counterOf(t.client("b")), counterOf(t.client("c"))}
	const callers, each = 12, 8
	var sums sync.Map
	t.together(callers, func(i int) {
		for range each {
			_, repeated := sums.LoadOrStore(must(counters[i%len(counters)].Add(t.ctx, 1)), true)
			t.False(repeated)
		}
	})
	t.EqualValues(callers*each, must(counters[0].Get(t.ctx)))
}

// A tally bounds what a counter may hold.
type tally struct{ sure, unsure atomic.Int64 }

func (y *tally) note(err error) {
	if err == nil {
		y.sure.Add(1)
	} else if errors.Is(err, coord.ErrUnknownOutcome) {
		y.unsure.Add(1)
	}
}

func (y *tally) check(t *trial, n int64) {
	t.GreaterOrEqual(n, y.sure.Load())
	t.LessOrEqual(n, y.sure.Load()+y.unsure.Load())
}

func counterAddsCancelled(t *trial) {
	counter := counterOf(t.client("a"))
	var adds tally
	t.together(3, func(i int) {
		for round := range 24 {
			if i == 0 {
				must(counter.Add(t.ctx, 1)) // whatever becomes of those that it shares a write with
				adds.note(nil)
			} else {
				adds.note(errOf(counter.Add(t.racing(round), 1)))
			}
		}
	})
	adds.check(t, must(counter.Get(t.ctx)))
}

func counterIsCut(t *trial) {
	a, b := t.faultyClient("a"), t.client("b")
	counter := counterOf(a)
	values := follow(t, counter.Watch)
	t.cutBriefly(a, func() { t.together(4, func(int) { must(counter.Add(t.ctx, 1)) }) })
	values.reaches(4)

	t.cutUntilExpired(a, b)
	t.EqualValues(14, must(counterOf(b).Add(t.ctx, 10)))
	adder := launch(t, func(ctx context.Context) error { return errOf(counter.Add(ctx, 100)) })
	t.heal(a)
	must(adder.result())
	values.reaches(114)
}
