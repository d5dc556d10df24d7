package coordtest

import (
	"context"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/patterns"
)

func barrierCases() []Case {
	return about("Barrier",
		plain(Basics, "waiters pass when it is lowered", barrierHoldsUp),
		plain(Close, "it stays broken until it is raised again", barrierBreaks),
		plain(NoLitter, "a cancelled Raise leaves it down", barrierRaiseCancelled),
		withFaults(ToldFirst, "it breaks when its raiser expires", barrierRaiserExpires),
		withFaults(WatchesConverge, "a waiter that was away sees that it was lowered", barrierWaiterExpires),
	)
}

func barrierOf(c coord.Client) *patterns.Barrier { return patterns.NewBarrier(c, contested) }

func barrierHoldsUp(t *trial) {
	a, b := barrierOf(t.client("a")), barrierOf(t.client("b"))
	t.NoError(b.Wait(t.ctx))
	for range 2 {
		raised := must(a.Raise(t.ctx))
		first, second := launch(t, a.Wait), launch(t, b.Wait)
		t.ErrorIs(errOf(b.Raise(t.briefly())), context.DeadlineExceeded)
		stillWaiting(t, first, second)

		t.NoError(raised.Lower(t.ctx))
		must(first.result())
		must(second.result())
		raised.Break()
		t.NoError(raised.Lower(t.ctx))
		t.hasEnded(raised.Context(), coord.ErrReleased)
	}
}

func barrierBreaks(t *trial) {
	doomed, b := t.client("a"), barrierOf(t.client("b"))
	raised := must(barrierOf(doomed).Raise(t.ctx))
	waiter := launch(t, b.Wait)
	stillWaiting(t, waiter)
	t.NoError(doomed.Close())
	t.ErrorIs(errOf(waiter.result()), patterns.ErrBroken)
	t.ErrorIs(raised.Lower(t.ctx), coord.ErrClosed)
	t.ErrorIs(b.Wait(t.ctx), patterns.ErrBroken)

	raised = must(b.Raise(t.ctx))
	waiter = launch(t, b.Wait)
	stillWaiting(t, waiter)
	raised.Break()
	t.ErrorIs(raised.Lower(t.ctx), coord.ErrReleased)
	t.ErrorIs(errOf(waiter.result()), patterns.ErrBroken)

	t.NoError(must(b.Raise(t.ctx)).Lower(t.ctx))
	t.NoError(b.Wait(t.ctx))
}

func barrierRaiseCancelled(t *trial) {
	a, b := barrierOf(t.client("a")), barrierOf(t.client("b"))
	for round := range 24 {
		if raised, err := a.Raise(t.racing(round)); err == nil {
			t.NoError(raised.Lower(t.ctx))
		}
		t.NoError(b.Wait(t.ctx))
	}
}

func barrierRaiserExpires(t *trial) {
	a, b := t.faultyClient("a"), barrierOf(t.client("b"))
	raised := must(barrierOf(a).Raise(t.ctx))
	waiter := launch(t, b.Wait)
	a.Cut()
	t.ErrorIs(errOf(waiter.result()), patterns.ErrBroken)
	t.hasEnded(raised.Context(), coord.ErrLost)
	t.heal(a)
	t.ErrorIs(raised.Lower(t.ctx), coord.ErrLost)
	t.ErrorIs(b.Wait(t.ctx), patterns.ErrBroken)
}

func barrierWaiterExpires(t *trial) {
	a, b := t.client("a"), t.faultyClient("b")
	raised := must(barrierOf(a).Raise(t.ctx))
	waiter := launch(t, barrierOf(b).Wait)
	stillWaiting(t, waiter)
	t.cutUntilExpired(b, a)
	t.NoError(raised.Lower(t.ctx))
	t.heal(b)
	must(waiter.result())
}
