package coordtest

import (
	"github.com/coordkit/coordkit/coord"
)

func spaceCases() []Case {
	return about("Space",
		plain(Names, "spaces never meet", spacesNeverMeet),
		plain(OneHolder, "clients meet in one space", clientsMeetInSpace),
		plain(Close, "a view ends only with its client", spaceSharesSession),
	)
}

func spacesNeverMeet(t *trial) {
	c := t.client("a")
	views := []coord.Client{
		c, c.Space("a"), c.Space("b"), c.Space("a/b"), c.Space("a").Space("b"), c.Space(".."), c.Space(contested),
		t.clientOf(t.newRoot(), "another root").Space("a"),
	}
	marks := numbered("view", len(views))
	for i, view := range views {
		t.occupy(view, contested, marks[i])
	}
	for i, view := range views {
		t.Equal([]string{contested + "=" + marks[i]}, t.values(view.Config(), ""))
		t.Equal([]string{contested}, must(view.Registry().Services(t.ctx)))
		t.stillOccupied(view, contested, marks[i])
	}
	t.Len(must(c.Admin().Status(t.ctx, "")).Lines, 5, "Status leaves out what is in a Space")
}

func clientsMeetInSpace(t *trial) {
	a, b := t.client("a"), t.client("b")
	h := fairLock.hold(t, a.Space("shared"))
	lock := b.Space("shared").Lock(contested)
	t.ErrorIs(errOf(lock.TryAcquire(t.ctx)), coord.ErrHeld)
	t.stands(a, h)
	t.stands(b.Space("another"), h)

	t.NoError(b.Admin().Evict(t.ctx, must(lock.Contenders(t.ctx))[0].ID))
	t.endsWith(h.Context(), coord.ErrLost)
	must(lock.Acquire(t.ctx))
}

func spaceSharesSession(t *trial) {
	c := t.client("a")
	view := c.Space("view")
	h := fairLock.hold(t, view)
	t.NoError(view.Close())
	t.stands(view, h)
	t.NoError(c.Close())
	t.hasEnded(h.Context(), coord.ErrClosed)
	t.ErrorIs(errOf(view.IDGen(orders).Next(t.ctx)), coord.ErrClosed)
}
