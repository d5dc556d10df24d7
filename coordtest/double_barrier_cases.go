package coordtest

import (
	"context"
	"sync/atomic"

	"github.com/stretchr/testify/assert"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/patterns"
)

func doubleBarrierCases() []Case {
	return about("DoubleBarrier",
		plain(Basics, "nobody starts or ends before all have", partiesKeepInStep),
		plain(Basics, "later arrivals gather for the next round", roundsOverlap),
		plain(Names, "another number of parties is refused", partiesDisagree),
		plain(Deadline, "giving up in Enter breaks only that round", partyGivesUp),
		plain(Close, "a death breaks the round only before Leave", partyCloses),
		plain(NoLitter, "a round of the dead does not hinder the next", allPartiesClose),
		withFaults(ToldFirst, "an expiry breaks the round", partyExpires),
		withFaults(WatchesConverge, "a short cut costs nothing", partyIsCutBriefly),
	)
}

// doubleBarriers gives each client a handle on a barrier for all of them.
func doubleBarriers(clients ...coord.Client) (barriers []*patterns.DoubleBarrier) {
	for _, c := range clients {
		barriers = append(barriers, patterns.NewDoubleBarrier(c, contested, len(clients)))
	}
	return barriers
}

func (t *trial) haveArrived(b *patterns.DoubleBarrier, n int) {
	t.eventually(func(a *assert.Assertions) { a.Equal(n, must(b.Waiting(t.ctx))) })
}

func (t *trial) enterAll(barriers []*patterns.DoubleBarrier) []*patterns.Round {
	rounds := make([]*patterns.Round, len(barriers))
	t.together(len(rounds), func(i int) { rounds[i] = must(barriers[i].Enter(t.ctx)) })
	return rounds
}

func (t *trial) leaveAll(rounds []*patterns.Round) {
	t.together(len(rounds), func(i int) {
		t.NoError(rounds[i].Leave(t.ctx))
		t.hasEnded(rounds[i].Context(), coord.ErrReleased)
	})
}

// leaveEarly has a party leave without waiting for the others.
func (t *trial) leaveEarly(round *patterns.Round) {
	t.eventually(func(a *assert.Assertions) {
		err := round.Leave(t.briefly())
		t.ErrorIs(err, context.DeadlineExceeded)
		a.NotErrorIs(err, coord.ErrUnknownOutcome)
	})
}

func partiesKeepInStep(t *trial) {
	a, b := t.client("a"), t.client("b")
	barriers := doubleBarriers(a, b, a, b)
	var entering, leaving [3]atomic.Int64
	t.together(len(barriers), func(i int) {
		for n := range entering {
			entering[n].Add(1)
			round := must(barriers[i].Enter(t.ctx))
			t.EqualValues(len(barriers), entering[n].Load())
			t.isLive(round.Context())
			leaving[n].Add(1)
			t.NoError(round.Leave(t.ctx))
			t.EqualValues(len(barriers), leaving[n].Load())
		}
	})
}

func roundsOverlap(t *trial) {
	barriers := doubleBarriers(t.clients("a", "b")...)
	first := t.enterAll(barriers)
	third := start(t, barriers[0].Enter)
	t.haveArrived(barriers[1], 1)
	stillWaiting(t, third)
	fourth := must(barriers[1].Enter(t.ctx))

	first[0].Break()
	t.ErrorIs(first[1].Leave(t.ctx), patterns.ErrBroken)
	t.ErrorIs(first[0].Leave(t.ctx), patterns.ErrBroken)
	t.leaveAll([]*patterns.Round{must(third.result()), fourth})
}

func partiesDisagree(t *trial) {
	c := t.client("a")
	pair := patterns.NewDoubleBarrier(c, contested, 2)
	first := start(t, pair.Enter)
	t.haveArrived(pair, 1)
	for _, parties := range []int{0, 1, 3, patterns.MaxParties + 1} {
		t.ErrorIs(errOf(patterns.NewDoubleBarrier(c, contested, parties).Enter(t.ctx)), coord.ErrInvalid)
	}
	t.leaveAll([]*patterns.Round{must(pair.Enter(t.ctx)), must(first.result())})
}

func partyGivesUp(t *trial) {
	a, b := t.client("a"), t.client("b")
	barriers := doubleBarriers(a, b, a)
	patient, quitter := start(t, barriers[0].Enter), start(t, barriers[1].Enter)
	t.haveArrived(barriers[0], 2)
	quitter.cancel()
	t.ErrorIs(errOf(quitter.result()), context.Canceled)
	t.ErrorIs(errOf(patient.result()), patterns.ErrBroken)
	t.leaveAll(t.enterAll(barriers))
}

func partyCloses(t *trial) {
	clients := t.clients("a", "b", "c", "d")
	rounds := t.enterAll(doubleBarriers(clients...))
	t.leaveEarly(rounds[0])
	t.NoError(clients[0].Close())
	t.leaveAll(rounds[1:])

	rounds = t.enterAll(doubleBarriers(clients[1:]...))
	t.leaveEarly(rounds[0])
	t.NoError(clients[1].Close())
	t.NoError(clients[2].Close())
	t.endsWith(rounds[2].Context(), patterns.ErrBroken)
	t.ErrorIs(rounds[2].Leave(t.ctx), patterns.ErrBroken)
	t.ErrorIs(rounds[1].Leave(t.ctx), coord.ErrClosed)
}

func allPartiesClose(t *trial) {
	doomed, b := t.client("a"), t.client("b")
	barriers := doubleBarriers(b, b)
	ghost := start(t, patterns.NewDoubleBarrier(doomed, contested, 5).Enter)
	t.haveArrived(barriers[0], 1)
	t.NoError(doomed.Close())
	t.ErrorIs(errOf(ghost.result()), coord.ErrClosed)
	t.leaveAll(t.enterAll(barriers))
}

func partyExpires(t *trial) {
	a, b := t.faultyClient("a"), t.client("b")
	barriers := doubleBarriers(a, b, b)
	working := t.enterAll(barriers)
	leaver := launch(t, working[1].Leave)
	lost, gathering := start(t, barriers[0].Enter), start(t, barriers[1].Enter)
	t.haveArrived(barriers[1], 2)

	a.Cut()
	t.ErrorIs(errOf(leaver.result()), patterns.ErrBroken)
	t.hasEnded(working[0].Context(), coord.ErrLost)
	t.endsWith(working[2].Context(), patterns.ErrBroken)
	t.ErrorIs(errOf(gathering.result()), patterns.ErrBroken)
	t.ErrorIs(errOf(lost.result()), coord.ErrLost)

	t.heal(a)
	t.ErrorIs(working[0].Leave(t.ctx), coord.ErrLost)
	t.leaveAll(t.enterAll(barriers))
}

func partyIsCutBriefly(t *trial) {
	a, b := t.faultyClient("a"), t.client("b")
	barriers := doubleBarriers(a, b)
	rounds := t.enterAll(barriers)
	t.leaveEarly(rounds[0])
	var next *pending[*patterns.Round]
	t.cutBriefly(a, func() {
		t.NoError(rounds[1].Leave(t.ctx))
		next = start(t, barriers[1].Enter)
	})
	t.NoError(rounds[0].Leave(t.ctx))
	t.leaveAll([]*patterns.Round{must(barriers[0].Enter(t.ctx)), must(next.result())})
}
