package coordtest

import (
	"context"
	"sync"
	"time"

	"github.com/coordkit/coordkit/coord"
)

func (k holdKind) cases(own ...Case) []Case {
	cases := []Case{
		plain(OneHolder, "under contention", func(t *trial) { contend(t, k) }),
		plain(Deadline, "a context bounds the call alone", k.contextBoundsTheCall),
		plain(NoLitter, "cancelled calls block nobody", k.cancelledCalls),
		plain(Fenced, "a released hold writes nothing", k.releasedHold),
		plain(ToldFirst, "an evicted holder is told", k.evictedHolder),
		plain(Close, "frees the hold and ends the waiter", k.closing),
		withFaults(ToldFirst, "a holder that is cut off knows before its rival", k.holderCutOff),
		withFaults(ToldFirst, "a short cut costs nothing", k.shortCut),
		withFaults(Deadline, "a waiter outlives its session", k.waiterExpires),
	}
	if !k.unfair {
		cases = append(cases,
			plain(OneHolder, "2 of 4 dies and 3 waits for 1", k.secondDies),
			plain(OneHolder, "an evicted waiter does not jump the line", k.evictedWaiter),
		)
	}
	return append(cases, own...)
}

// contend has goroutines of three clients take turns, each in one of the ways.
func contend(t *trial, kinds ...holdKind) {
	clients := t.clients("a", "b", "c")
	var (
		mu     sync.Mutex
		last   coord.Hold
		tokens = map[int64]bool{}
	)
	enter := func(k holdKind, h coord.Hold) {
		mu.Lock()
		defer mu.Unlock()
		if last != nil {
			t.Error(last.Context().Err(), "two holders at once")
			k.follows(t, last, h)
		}
		t.False(tokens[h.Token()], "a token was repeated")
		last, tokens[h.Token()] = h, true
	}
	t.together(6, func(i int) {
		k := kinds[i%len(kinds)]
		for round := range 6 {
			h := k.hold(t, clients[i/2])
			enter(k, h)
			t.sleep(time.Duration(round) * time.Millisecond)
			t.isLive(h.Context())
			t.release(h)
		}
	})
}

func (k holdKind) contextBoundsTheCall(t *trial) {
	a, b := t.client("a"), t.client("b")
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	h := must(k.acquire(ctx, a, contested))
	cancel()

	t.ErrorIs(errOf(k.acquire(t.briefly(), b, contested)), context.DeadlineExceeded)
	t.ErrorIs(errOf(k.acquire(t.briefly(), a, contested)), context.DeadlineExceeded, "there is no re-entrancy")
	t.ErrorIs(errOf(k.acquire(ctx, b, "free")), context.Canceled)
	t.lineBecomes(b, "a*")
	t.stands(a, h)
}

func (k holdKind) cancelledCalls(t *trial) {
	a, b := t.client("a"), t.client("b")
	for round := range 30 {
		ctx := t.racing(round)
		if h, err := k.acquire(ctx, a, contested); err == nil {
			_ = h.Release(ctx) // a Release that fails must be finished too
		} else {
			t.Error(ctx.Err(), "the call failed by itself: %v", err)
			t.ErrorIs(err, ctx.Err())
		}
	}
	k.hold(t, b)
	t.lineBecomes(b, "b*")
}

func (k holdKind) releasedHold(t *trial) {
	a := t.client("a")
	first := k.hold(t, a)
	t.stands(a, first)
	t.release(first)
	t.hasEnded(first.Context(), coord.ErrReleased)
	t.ErrorIs(t.fencedWrite(a, first), coord.ErrLost)

	// The same client again, since its new node is the easiest to mistake for the old.
	second := k.hold(t, a)
	k.follows(t, first, second)
	t.ErrorIs(t.fencedWrite(a, first), coord.ErrLost)
	t.release(first)
	t.stands(a, second)

	t.NoError(a.Close())
	k.follows(t, second, k.hold(t, t.client("b")))
}

func (k holdKind) evictedHolder(t *trial) {
	a, b := t.client("a"), t.client("b")
	old := k.hold(t, a)
	rival := k.lineUp(t, b)
	id := t.line(b)[0].ID

	t.NoError(b.Admin().Evict(t.ctx, id))
	t.ErrorIs(t.fencedWrite(a, old), coord.ErrLost)
	t.endsWith(old.Context(), coord.ErrLost)
	next := must(rival.result())
	k.follows(t, old, next)

	t.ErrorIs(old.Release(t.ctx), coord.ErrLost)
	t.ErrorIs(b.Admin().Evict(t.ctx, id), coord.ErrNotFound)
	t.stands(b, next)
}

func (k holdKind) closing(t *trial) {
	a, b := t.client("a"), t.client("b")
	h := k.hold(t, a)
	own := k.lineUp(t, a)
	rival := k.lineUp(t, b)
	t.within(t.target.TTL, "the hand-over after Close", func() {
		closed := start(t, func(context.Context) (any, error) { return nil, a.Close() })
		must(rival.result())
		t.hasEnded(h.Context(), coord.ErrClosed)
		must(closed.result())
	})
	t.ErrorIs(errOf(own.result()), coord.ErrClosed)
}

func (k holdKind) secondDies(t *trial) {
	c := t.clients("1", "2", "3", "4")
	first := k.hold(t, c[0])
	second, third, fourth := k.lineUp(t, c[1]), k.lineUp(t, c[2]), k.lineUp(t, c[3])
	t.lineBecomes(c[0], "1*", "2", "3", "4")

	t.NoError(c[1].Close())
	t.ErrorIs(errOf(second.result()), coord.ErrClosed)
	t.lineBecomes(c[0], "1*", "3", "4")
	stillWaiting(t, third, fourth)

	// A waiter that gives up leaves by a write of its own, which must not read as a release.
	fifth := k.lineUp(t, c[0])
	fourth.cancel()
	t.ErrorIs(errOf(fourth.result()), context.Canceled)
	t.lineBecomes(c[0], "1*", "3", "1")
	stillWaiting(t, third, fifth)

	t.servedInOrder(first, third, fifth)
}

// servedInOrder releases holder, and then each waiter when it alone holds.
func (t *trial) servedInOrder(holder coord.Hold, waiters ...*pending[coord.Hold]) {
	for i, waiter := range waiters {
		stillWaiting(t, waiters[i:]...)
		t.release(holder)
		holder = must(waiter.result())
	}
	t.release(holder)
}

func (k holdKind) evictedWaiter(t *trial) {
	c := t.clients("1", "2", "3")
	first := k.hold(t, c[0])
	second, third := k.lineUp(t, c[1]), k.lineUp(t, c[2])

	t.NoError(c[0].Admin().Evict(t.ctx, t.line(c[0])[1].ID))
	t.servedInOrder(first, third, second)
}

func (k holdKind) holderCutOff(t *trial) {
	a, b := t.faultyClient("a"), t.client("b")
	old := k.hold(t, a)
	told := old.Context().Done()
	rival := k.lineUp(t, b)

	a.Cut()
	next := must(rival.result())
	select {
	case <-told:
	default:
		t.Fail("the rival held before the holder was told")
	}
	t.hasEnded(old.Context(), coord.ErrLost)
	k.follows(t, old, next)

	t.heal(a)
	t.ErrorIs(t.fencedWrite(a, old), coord.ErrLost)
	t.ErrorIs(old.Release(t.ctx), coord.ErrLost)
	t.stands(b, next)
	t.servedInOrder(next, k.lineUp(t, a))
}

func (k holdKind) shortCut(t *trial) {
	a, b := t.faultyClient("a"), t.client("b")
	kept, dropped := k.hold(t, a), must(k.acquire(t.ctx, a, "dropped"))
	rival := k.lineUp(t, b)

	var during *pending[coord.Hold]
	t.cutBriefly(a, func() {
		_ = dropped.Release(t.briefly())
		during = start(t, func(ctx context.Context) (coord.Hold, error) { return k.acquire(ctx, a, "free") })
	})
	must(during.result())
	must(k.acquire(t.ctx, b, "dropped"))

	t.sleep(t.target.TTL) // past any deadline that was set before the cut
	t.stands(a, kept)
	t.servedInOrder(kept, rival)
}

func (k holdKind) waiterExpires(t *trial) {
	one, two, three := t.client("1"), t.faultyClient("2"), t.client("3")
	first := k.hold(t, one)
	second, third := k.lineUp(t, two), k.lineUp(t, three)

	t.cutUntilExpired(two, one)
	stillWaiting(t, second, third)
	if k.unfair {
		t.release(first)
		next := must(third.result())
		t.heal(two)
		t.servedInOrder(next, second)
		return
	}
	t.lineBecomes(one, "1*", "3")
	t.heal(two)
	t.lineBecomes(one, "1*", "3", "2")
	t.servedInOrder(first, third, second)
}

// excludeEachOther is for two ways to ask for one name.
func excludeEachOther(t *trial, one, other holdKind) {
	a, b := t.client("a"), t.client("b")
	first := one.hold(t, a)
	waiter := other.lineUp(t, b)
	stillWaiting(t, waiter)
	t.release(first)
	second := must(waiter.result())
	one.follows(t, first, second)
	t.servedInOrder(second, one.lineUp(t, a))
}

func mixedCases(fair, unfair holdKind) []Case {
	return []Case{
		plain(OneHolder, "fair and unfair wait for each other", func(t *trial) { excludeEachOther(t, fair, unfair) }),
		plain(OneHolder, "under contention", func(t *trial) { contend(t, fair, unfair) }),
	}
}

// tryAcquire is for a lock that admits one holder.
func tryAcquire(t *trial, lock func(coord.Client) coord.Lock) {
	a, b := t.client("a"), t.client("b")
	shared := lock(a)
	t.Empty(must(shared.Contenders(t.ctx)))
	h := must(shared.TryAcquire(t.ctx))
	t.ErrorIs(errOf(shared.TryAcquire(t.ctx)), coord.ErrHeld)
	t.ErrorIs(errOf(lock(b).TryAcquire(t.ctx)), coord.ErrHeld)
	t.lineBecomes(b, "a*")
	t.release(h)
	t.stands(b, must(lock(b).TryAcquire(t.ctx)))
}
