package coordtest

import (
	"context"

	"github.com/coordkit/coordkit/coord"
)

func turnCases() []Case {
	return about("TurnQueue", turn.cases(
		plain(OneHolder, "turns come in the order of joining", turnsInOrder),
		plain(Deadline, "a place is kept when Wait gives up", placeIsKept),
		plain(ToldFirst, "an evicted place is lost", placeEvicted),
		withFaults(ToldFirst, "a place dies with its session", placeExpires),
	)...)
}

func (t *trial) join(c coord.Client) coord.Place { return must(c.TurnQueue(contested).Join(t.ctx)) }

func (t *trial) placeHasEnded(p coord.Place, cause error) {
	t.ErrorIs(errOf(p.Wait(t.ctx)), cause)
	t.ErrorIs(errOf(p.Ahead(t.ctx)), cause)
}

func turnsInOrder(t *trial) {
	a, b := t.client("a"), t.client("b")
	places := []coord.Place{t.join(a), t.join(b), t.join(a), t.join(b)}
	for i, p := range places {
		t.Equal(i, must(p.Ahead(t.ctx)))
	}
	// The first has not asked for its turn yet, and still comes first.
	fourth, third := start(t, places[3].Wait), start(t, places[2].Wait)
	t.NoError(places[1].Leave(t.ctx))
	t.placeHasEnded(places[1], coord.ErrReleased)
	t.Equal(2, must(places[3].Ahead(t.ctx)))
	stillWaiting(t, third, fourth)

	first := must(places[0].Wait(t.ctx))
	t.Equal(first.Token(), must(places[0].Wait(t.ctx)).Token())
	t.NoError(places[0].Leave(t.ctx))
	t.hasEnded(first.Context(), coord.ErrReleased)
	t.servedInOrder(must(third.result()), fourth)
	t.placeHasEnded(places[3], coord.ErrReleased)
}

func placeIsKept(t *trial) {
	a, b := t.client("a"), t.client("b")
	first := turn.hold(t, a)
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	second := must(b.TurnQueue(contested).Join(ctx))
	cancel()
	third, fourth := turn.lineUp(t, a), t.join(b)

	t.ErrorIs(errOf(second.Wait(t.briefly())), context.DeadlineExceeded)
	t.Equal(1, must(second.Ahead(t.ctx)))

	leaver := start(t, fourth.Wait)
	stillWaiting(t, leaver)
	t.NoError(fourth.Leave(t.ctx))
	t.ErrorIs(errOf(leaver.result()), coord.ErrReleased)
	t.servedInOrder(first, start(t, second.Wait), third)
}

func placeEvicted(t *trial) {
	a, b := t.client("a"), t.client("b")
	first, second := turn.hold(t, a), t.join(b)
	t.NoError(a.Admin().Evict(t.ctx, t.line(b)[1].ID))
	t.release(first)
	t.placeHasEnded(second, coord.ErrLost)
}

func placeExpires(t *trial) {
	a, b := t.client("a"), t.faultyClient("b")
	turn.hold(t, a)
	waiting, idle, last := t.join(b), t.join(b), t.join(a)
	waiter := start(t, waiting.Wait)

	t.cutUntilExpired(b, a)
	t.ErrorIs(errOf(waiter.result()), coord.ErrLost)
	t.Equal(1, must(last.Ahead(t.ctx)))
	t.heal(b)
	t.placeHasEnded(idle, coord.ErrLost)
	t.Equal(2, must(t.join(b).Ahead(t.ctx)))
}
