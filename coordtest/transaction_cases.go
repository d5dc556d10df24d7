package coordtest

import (
	"context"
	"errors"
	"strconv"

	"github.com/stretchr/testify/assert"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/patterns"
)

func transactionCases() []Case {
	return about("Transaction",
		plain(Basics, "it commits when all have voted, and stays so", transactionCommits),
		plain(Basics, "one vote against aborts it and stops the others", transactionIsOpposed),
		plain(WriteHappensOnce, "the last vote and Abort agree on who came first", transactionRacesAbort),
		plain(Names, "other participants are refused", transactionDisagrees),
		plain(Deadline, "giving up before the vote aborts it", participantGivesUp),
		plain(Close, "a restart after the vote learns the outcome", participantRestarts),
		plain(Close, "a death that nobody saw aborts it", participantDiesAlone),
		withFaults(ToldFirst, "an expiry aborts it only before the vote", participantExpires),
	)
}

var committed = patterns.Outcome{Committed: true}

func voteFor(context.Context) error { return nil }

func (t *trial) neverPrepares(context.Context) error {
	t.Fail("prepare was called")
	return nil
}

func transactionOf(c coord.Client) *patterns.Transaction {
	return patterns.NewTransaction(c, contested, "a", "b")
}

// preparing returns once prepare has been called.
func (t *trial) preparing(tx *patterns.Transaction, name string, prepare func(context.Context) error) *pending[patterns.Outcome] {
	called := make(chan bool, 2)
	p := start(t, func(ctx context.Context) (patterns.Outcome, error) {
		defer func() { called <- false }()
		return tx.Participate(ctx, name, func(ctx context.Context) error {
			called <- true
			return prepare(ctx)
		})
	})
	if !<-called {
		t.Fail("prepare was not called", "the result: %+v", must(p.result()))
	}
	return p
}

// voteTooLate agrees only once it has been told to stop.
func voteTooLate(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// voted returns once a's vote is in the store.
func (t *trial) voted(tx *patterns.Transaction) *pending[patterns.Outcome] {
	p := t.preparing(tx, "a", voteFor)
	t.eventually(func(a *assert.Assertions) { a.Equal([]string{"b"}, must(tx.Pending(t.ctx))) })
	return p
}

func (t *trial) hasAborted(reason string, calls ...*pending[patterns.Outcome]) {
	for _, p := range calls {
		outcome := must(p.result())
		t.False(outcome.Committed)
		t.Contains(outcome.Reason, reason)
	}
}

func transactionCommits(t *trial) {
	a, b := transactionOf(t.client("a")), patterns.NewTransaction(t.client("b"), contested, "b", "a")
	for range 2 {
		observer, first := start(t, b.Outcome), t.voted(a)
		stillWaiting(t, observer, first)
		t.ErrorIs(b.Forget(t.ctx), coord.ErrConflict)

		t.Equal(committed, must(b.Participate(t.ctx, "b", voteFor)))
		t.Equal(committed, must(first.result()))
		t.Equal(committed, must(observer.result()))
		t.Equal(committed, must(b.Abort(t.ctx, "too late")))
		t.Equal(committed, must(a.Participate(t.ctx, "a", t.neverPrepares)))
		t.NoError(b.Forget(t.ctx))
		t.NoError(a.Forget(t.ctx))
	}
}

func transactionIsOpposed(t *trial) {
	tx := patterns.NewTransaction(t.client("a"), contested, "a", "b", "c")
	slow := t.preparing(tx, "a", voteTooLate)
	against := t.preparing(tx, "b", func(context.Context) error { return errors.New("no funds") })
	t.hasAborted(`"b" voted against: no funds`, slow, against)
	t.Equal(slow.value, must(tx.Participate(t.ctx, "c", t.neverPrepares)))
}

func transactionRacesAbort(t *trial) {
	a, b := t.client("a"), t.client("b")
	for round := range 8 {
		name := strconv.Itoa(round)
		voter := t.preparing(patterns.NewTransaction(a, name, "a"), "a", voteFor)
		tx := patterns.NewTransaction(b, name, "a")
		outcome := must(tx.Abort(t.ctx, "timed out"))
		t.Equal(outcome, must(voter.result()))
		t.Equal(outcome, must(tx.Outcome(t.ctx)))
	}
}

func transactionDisagrees(t *trial) {
	c := t.client("a")
	first := t.voted(transactionOf(c))
	for _, participants := range [][]string{nil, {"b"}, {"a", "b", "c"}, {"a", "b", "b"}, {"b", ""}} {
		other := patterns.NewTransaction(c, contested, participants...)
		t.ErrorIs(errOf(other.Participate(t.ctx, "b", t.neverPrepares)), coord.ErrInvalid)
		t.ErrorIs(errOf(other.Outcome(t.ctx)), coord.ErrInvalid)
		t.ErrorIs(errOf(other.Abort(t.ctx, "")), coord.ErrInvalid)
	}
	t.ErrorIs(errOf(transactionOf(c).Participate(t.ctx, "stranger", t.neverPrepares)), coord.ErrInvalid)
	must(transactionOf(c).Abort(t.ctx, "b never came"))
	t.hasAborted("b never came", first)
}

func participantGivesUp(t *trial) {
	first, quitter := t.voted(transactionOf(t.client("a"))), t.preparing(transactionOf(t.client("b")), "b", voteTooLate)
	quitter.cancel()
	t.ErrorIs(errOf(quitter.result()), context.Canceled)
	t.hasAborted(`"b" died or gave up`, first)
}

func participantRestarts(t *trial) {
	doomed, tx := t.client("a"), transactionOf(t.client("b"))
	first := t.voted(transactionOf(doomed))
	t.NoError(doomed.Close())
	t.ErrorIs(errOf(first.result()), coord.ErrClosed)

	again := start(t, func(ctx context.Context) (patterns.Outcome, error) { return tx.Participate(ctx, "a", t.neverPrepares) })
	stillWaiting(t, again)
	t.Equal(committed, must(tx.Participate(t.ctx, "b", voteFor)))
	t.Equal(committed, must(again.result()))
}

func participantDiesAlone(t *trial) {
	doomed, survivor := t.client("a"), t.client("b")
	other := func(c coord.Client) *patterns.Transaction { return patterns.NewTransaction(c, "other", "a", "b") }
	victims := []*pending[patterns.Outcome]{t.preparing(transactionOf(doomed), "a", voteTooLate), t.preparing(other(doomed), "a", voteTooLate)}
	t.NoError(doomed.Close())
	for _, victim := range victims {
		t.ErrorIs(errOf(victim.result()), coord.ErrClosed)
	}
	t.Contains(must(transactionOf(survivor).Outcome(t.ctx)).Reason, `"a" died`)
	t.Contains(must(other(survivor).Participate(t.ctx, "a", t.neverPrepares)).Reason, `"a" died`)
}

func participantExpires(t *trial) {
	a, b := t.faultyClient("a"), t.client("b")
	early := func(c coord.Client) *patterns.Transaction { return patterns.NewTransaction(c, "early", "a", "b") }
	hasVoted, hasNot := t.voted(transactionOf(a)), t.preparing(early(a), "a", voteTooLate)
	waiter := t.preparing(early(b), "b", voteFor)

	t.cutUntilExpired(a, b)
	t.hasAborted(`"a" died`, waiter)
	t.Equal(committed, must(transactionOf(b).Participate(t.ctx, "b", voteFor)))
	t.heal(a)
	t.hasAborted(`"a" died`, hasNot)
	t.Equal(committed, must(hasVoted.result()))
}
