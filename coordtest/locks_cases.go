package coordtest

import (
	"context"
	"slices"

	"github.com/stretchr/testify/assert"

	"github.com/coordkit/coordkit/coord"
)

func locksCases() []Case {
	return about("Locks", severalLocks.cases(
		plain(OneHolder, "excludes a fair lock", func(t *trial) { excludeEachOther(t, severalLocks, fairLock) }),
		plain(OneHolder, "excludes an unfair lock", func(t *trial) { excludeEachOther(t, severalLocks, unfairLock) }),
		plain(OneHolder, "no order of names deadlocks", noDeadlock),
		plain(NoLitter, "all or nothing", allLocksOrNone),
		plain(ToldFirst, "the loss of one lock ends the hold and frees the rest", oneOfSeveralLost),
		plain(Names, "takes the most names", mostLocks),
	)...)
}

func noDeadlock(t *trial) {
	clients := t.clients("a", "b", "c")
	// Any two of these share a name.
	sets := [][]string{{"x", "y"}, {"y", "z"}, {"z", "x"}, {"y", "x"}, {"z", "y", "x"}, {"x", "z"}}
	var all census
	t.together(len(sets), func(i int) {
		for range 5 {
			h := must(clients[i%3].Locks(sets[i]...).Acquire(t.ctx))
			_, total := all.enter(t, h, true)
			t.Equal(1, total, "two holders at once")
			t.release(h)
		}
	})
}

func allLocksOrNone(t *trial) {
	a, b := t.client("a"), t.client("b")
	busy := must(a.Lock("y").Acquire(t.ctx))
	all := b.Locks("x", "y", "z")
	t.ErrorIs(errOf(all.TryAcquire(t.ctx)), coord.ErrHeld)
	t.ErrorIs(errOf(all.Acquire(t.briefly())), context.DeadlineExceeded)
	t.release(must(a.Locks("x", "z").Acquire(t.ctx)))

	t.release(busy)
	h := must(all.Acquire(t.ctx))
	for _, name := range []string{"x", "y", "z"} {
		t.ErrorIs(errOf(a.Lock(name).TryAcquire(t.ctx)), coord.ErrHeld, name)
	}
	t.release(h)
	t.eventually(func(check *assert.Assertions) { check.Empty(must(a.Admin().Status(t.ctx, "")).Lines) })
}

func oneOfSeveralLost(t *trial) {
	a, b := t.client("a"), t.client("b")
	names := []string{"x", "y", "z"}
	for _, name := range names {
		h := must(a.Locks(names...).Acquire(t.ctx))
		t.NoError(b.Admin().Evict(t.ctx, must(a.Lock(name).Contenders(t.ctx))[0].ID))
		t.ErrorIs(t.fencedWrite(a, h), coord.ErrLost)
		t.endsWith(h.Context(), coord.ErrLost)
		t.release(must(b.Locks(names...).Acquire(t.ctx)))
	}
}

func mostLocks(t *trial) {
	c := t.client("a")
	names := numbered("lock", coord.MaxLocks+1)
	t.pastLimit(errOf(c.Locks(names...).Acquire(t.ctx)), coord.MaxLocks)
	h := must(c.Locks(names[1:]...).Acquire(t.ctx))
	t.stands(c, h)
	t.ErrorIs(errOf(c.Lock(slices.Max(names)).TryAcquire(t.ctx)), coord.ErrHeld)
	t.release(h)
}
