package coordtest

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/coordkit/coordkit/coord"
)

func electionCases() []Case {
	return slices.Concat(
		about("Election", fairElection.cases(electionOptions{}.cases()...)...),
		about("UnfairElection", unfairElection.cases(electionOptions{coord.Unfair()}.cases()...)...),
		about("MixedElection", append(mixedCases(fairElection, unfairElection),
			plain(WatchesConverge, "each kind sees the leader of the other", mixedObservers))...),
	)
}

type electionOptions []coord.LockOption

func (o electionOptions) cases() []Case {
	return []Case{
		plain(WatchesConverge, "Leader and Observe follow the terms", o.followTerms),
		plain(WatchesConverge, "Observe never goes backwards", o.observeInOrder),
		plain(ToldFirst, "Lead campaigns again after a loss", o.leadAgain),
		withFaults(WatchesConverge, "Observe outlives its session", o.observeAcrossSessions),
	}
}

func (o electionOptions) of(c coord.Client) coord.Election { return c.Election(contested, o...) }

func (o electionOptions) elect(t *trial, c coord.Client, value string) (coord.Hold, coord.Leader) {
	h := must(o.of(c).Campaign(t.ctx, value))
	return h, coord.Leader{Value: value, Token: h.Token()}
}

func (o electionOptions) followTerms(t *trial) {
	a, b, observer := t.client("a"), t.client("b"), o.of(t.client("observer"))
	t.ErrorIs(errOf(observer.Leader(t.ctx)), coord.ErrNotFound)
	seen := follow(t, observer.Observe)
	t.Zero(seen.next())

	first, leader := o.elect(t, a, "één\n\x00")
	t.Equal(leader, seen.next())
	t.Equal(leader, must(observer.Leader(t.ctx)))
	t.Equal(leader, follow(t, observer.Observe).next())

	waiter := electionKind(o...).lineUp(t, b)
	seen.staysQuiet()
	t.release(first)
	second := must(waiter.result())
	seen.reaches(coord.Leader{Value: "candidate", Token: second.Token()})

	t.release(second)
	t.Zero(seen.next())
	t.ErrorIs(errOf(observer.Leader(t.ctx)), coord.ErrNotFound)

	_, leader = o.elect(t, a, "")
	t.Equal(leader, seen.next(), "an empty value is a value")
	seen.cancel()
	t.ErrorIs(errOf(seen.result()), context.Canceled)
}

func (o electionOptions) observeInOrder(t *trial) {
	clients := t.clients("a", "b", "observer")
	seen := follow(t, o.of(clients[2]).Observe)
	terms := make([]coord.Leader, 21)
	t.together(2, func(i int) {
		for term := i; term < 20; term += 2 {
			var h coord.Hold
			h, terms[term] = o.elect(t, clients[i], strconv.Itoa(term))
			t.release(h)
		}
	})
	_, terms[20] = o.elect(t, clients[0], "last")

	for last := (coord.Leader{}); last != terms[20]; {
		if leader := seen.next(); leader != (coord.Leader{}) {
			t.Contains(terms, leader, "this leader was never elected")
			t.Greater(leader.Token, last.Token)
			last = leader
		}
	}
}

func (o electionOptions) leadAgain(t *trial) {
	a, b := t.client("a"), t.client("b")
	finished := errors.New("finished")
	var terms []coord.Hold
	t.ErrorIs(coord.Lead(t.ctx, o.of(a), "a", func(ctx context.Context, h coord.Hold) error {
		t.Equal(coord.Leader{Value: "a", Token: h.Token()}, must(o.of(a).Leader(t.ctx)))
		if terms = append(terms, h); len(terms) == 2 {
			return finished
		}
		t.NoError(b.Admin().Evict(t.ctx, t.line(a)[0].ID))
		t.endsWith(ctx, coord.ErrLost)
		return ctx.Err()
	}), finished)
	t.Greater(terms[1].Token(), terms[0].Token())
	t.ErrorIs(errOf(o.of(a).Leader(t.ctx)), coord.ErrNotFound)
}

func (o electionOptions) observeAcrossSessions(t *trial) {
	a, observer := t.client("a"), t.faultyClient("observer")
	first, leader := o.elect(t, a, "same value")
	seen := follow(t, o.of(observer).Observe)
	t.Equal(leader, seen.next())

	t.cutUntilExpired(observer, a)
	t.release(first)
	second, leader := o.elect(t, a, "same value")
	t.heal(observer)
	t.Equal(leader, seen.next())
	t.release(second)
	t.Zero(seen.next())
}

func mixedObservers(t *trial) {
	a, b := t.client("a"), t.client("b")
	kinds := []electionOptions{{}, {coord.Unfair()}}
	for i, o := range kinds {
		observer := kinds[1-i].of(b)
		seen := follow(t, observer.Observe)
		h, leader := o.elect(t, a, "a")
		seen.reaches(leader)
		t.Equal(leader, must(observer.Leader(t.ctx)))
		t.release(h)
		t.Zero(seen.next())
	}
}
