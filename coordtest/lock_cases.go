package coordtest

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coordkit/coordkit/coord"
)

func lockCases() []Case {
	tries := func(opts ...coord.LockOption) []Case {
		lock := func(c coord.Client) coord.Lock { return c.Lock(contested, opts...) }
		return []Case{
			plain(OneHolder, "TryAcquire does not wait", func(t *trial) { tryAcquire(t, lock) }),
			plain(OneHolder, "at most one TryAcquire wins a race", func(t *trial) { raceToTry(t, lock) }),
		}
	}
	return slices.Concat(
		about("Lock", fairLock.cases(append(tries(),
			plain(Basics, "Contenders lists the line", contendersListsTheLine),
			plain(OneHolder, "a crowd of one client keeps its order, and is fair to others", crowdKeepsOrder),
			plain(Fenced, "a hold of another root is invalid", foreignHold),
			plain(Basics, "WithLock releases after its function", withLockReleasesLast),
			plain(ToldFirst, "WithLock reports a loss", withLockReportsLoss),
		)...)...),
		about("UnfairLock", unfairLock.cases(append(tries(coord.Unfair()),
			plain(Basics, "Contenders lists only the holder", contendersListsNoRacers),
		)...)...),
		about("MixedLock", mixedCases(fairLock, unfairLock)...),
	)
}

func crowdKeepsOrder(t *trial) {
	a, b := t.client("a"), t.client("b")
	holder := fairLock.hold(t, a)
	var staying []*pending[coord.Hold]
	var leaving []<-chan struct{}
	impatient, giveUp := context.WithCancel(t.ctx)
	defer giveUp()
	for i := range 32 {
		switch {
		case i%4 == 3:
			leaving = append(leaving, t.spawn(func() {
				_, err := a.Lock(contested).Acquire(impatient)
				t.ErrorIs(err, context.Canceled)
			}))
			for len(t.line(a)) < i+2 {
				t.sleep(time.Millisecond)
			}
		case i == 25:
			staying = append(staying, fairLock.lineUp(t, b))
		default:
			staying = append(staying, fairLock.lineUp(t, a))
		}
	}
	giveUp()
	for _, left := range leaving {
		<-left
	}
	for len(t.line(a)) > len(staying)+1 {
		t.sleep(time.Millisecond)
	}
	t.servedInOrder(holder, staying...)
}

func raceToTry(t *trial, lock func(coord.Client) coord.Lock) {
	clients := t.clients("a", "b", "c")
	var winners atomic.Int32
	t.together(9, func(i int) {
		if _, err := lock(clients[i%3]).TryAcquire(t.ctx); err == nil {
			winners.Add(1)
		} else {
			t.ErrorIs(err, coord.ErrHeld)
		}
	})
	t.EqualValues(1, winners.Load())
}

func contendersListsTheLine(t *trial) {
	began := time.Now()
	c := t.clients("z", "y", "x")
	fairLock.hold(t, c[0])
	fairLock.lineUp(t, c[1])
	fairLock.lineUp(t, c[2])
	fairLock.lineUp(t, c[0])

	contenders := must(c[0].Lock(contested).Contenders(t.ctx))
	t.Equal([]string{"z*", "y", "x", "z"}, describe(contenders))
	ids := map[string]bool{"": true}
	for _, contender := range contenders {
		t.False(ids[contender.ID], "the ID %q is empty or repeated", contender.ID)
		ids[contender.ID] = true
		t.WithinRange(contender.Since, began.Add(-time.Second), time.Now().Add(time.Second))
	}
}

func contendersListsNoRacers(t *trial) {
	a, b := t.client("a"), t.client("b")
	unfairLock.hold(t, a)
	unfairLock.lineUp(t, b)
	t.Equal([]string{"a*"}, describe(must(b.Lock(contested, coord.Unfair()).Contenders(t.ctx))))
}

func foreignHold(t *trial) {
	here, there := t.client("here"), t.clientOf(t.newRoot(), "there")
	own, foreign := fairLock.hold(t, here), fairLock.hold(t, there)
	t.ErrorIs(t.fencedWrite(here, foreign), coord.ErrInvalid)
	t.ErrorIs(here.Queue("q").Put(t.ctx, nil, coord.While(foreign)), coord.ErrInvalid)
	t.ErrorIs(t.fencedWrite(here, nil), coord.ErrInvalid)
	t.Empty(must(here.Config().List(t.ctx, "")))
	t.stands(t.client("same root"), own)
}

func withLockReleasesLast(t *trial) {
	a, b := t.client("a"), t.client("b")
	failure := errors.New("the function failed")
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	t.ErrorIs(coord.WithLock(ctx, a.Lock(contested), func(ctx context.Context, h coord.Hold) error {
		cancel()
		t.hasEnded(ctx, context.Canceled)
		t.ErrorIs(errOf(fairLock.acquire(t.briefly(), b, contested)), context.DeadlineExceeded)
		t.stands(a, h)
		return failure
	}), failure)

	t.NoError(coord.WithLock(t.ctx, b.Lock(contested), func(context.Context, coord.Hold) error { return nil }))
	t.lineBecomes(a)
}

func withLockReportsLoss(t *trial) {
	a, b := t.client("a"), t.client("b")
	evict := func() { t.NoError(b.Admin().Evict(t.ctx, t.line(a)[0].ID)) }
	t.ErrorIs(coord.WithLock(t.ctx, a.Lock(contested), func(ctx context.Context, _ coord.Hold) error {
		evict()
		t.endsWith(ctx, coord.ErrLost)
		return nil
	}), coord.ErrLost)
	t.ErrorIs(coord.WithLock(t.ctx, a.Lock(contested), func(context.Context, coord.Hold) error {
		evict()
		return nil
	}), coord.ErrLost, "a loss counts even if the function returns before the news arrives")
}
