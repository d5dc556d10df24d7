package coordtest

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/patterns"
)

func patternCases() []Case {
	return slices.Concat(
		barrierCases(), doubleBarrierCases(), counterCases(), transactionCases(), poolCases(), typedConfigCases(),
		about("Patterns",
			plain(Names, "bad names are refused", patternsRefuseBadNames),
			plain(Names, "kinds and names never meet", patternsNeverMeet),
			plain(Close, "waiting calls end", patternsEndAtClose),
			withFaults(Deadline, "calls return on a dead network", patternsKeepDeadlines),
			withNodes(NoLitter, "nothing stays at rest", patternsLeaveNothing),
		))
}

// launch is start for a call that returns only an error.
func launch(t *trial, call func(context.Context) error) *pending[struct{}] {
	return start(t, func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) })
}

// waitingPatternCalls do not return while another has the barrier called name up.
func waitingPatternCalls(c coord.Client, name string) calls {
	barrier, tx := patterns.NewBarrier(c, name), patterns.NewTransaction(c, name, "a", "b")
	return calls{
		"Barrier.Wait":        barrier.Wait,
		"Barrier.Raise":       func(ctx context.Context) error { return errOf(barrier.Raise(ctx)) },
		"DoubleBarrier.Enter": func(ctx context.Context) error { return errOf(patterns.NewDoubleBarrier(c, name, 2).Enter(ctx)) },
		"Counter.Watch":       func(ctx context.Context) error { return lastError(patterns.NewCounter(c, name).Watch(ctx)) },
		"Participate":         func(ctx context.Context) error { return errOf(tx.Participate(ctx, "a", voteFor)) },
		"Outcome":             func(ctx context.Context) error { return errOf(tx.Outcome(ctx)) },
		"Pool.Run": func(ctx context.Context) error {
			return patterns.Pool{Workers: 2}.Run(ctx, c.Queue(name), func(context.Context, patterns.Job) error { return nil })
		},
	}
}

func everyPatternCall(c coord.Client, name string) calls {
	counter, tx := patterns.NewCounter(c, name), patterns.NewTransaction(c, name, "a", "b")
	all := calls{
		"Waiting":        func(ctx context.Context) error { return errOf(patterns.NewDoubleBarrier(c, name, 2).Waiting(ctx)) },
		"Counter.Get":    func(ctx context.Context) error { return errOf(counter.Get(ctx)) },
		"Counter.Add":    func(ctx context.Context) error { return errOf(counter.Add(ctx, 1)) },
		"CompareAndSwap": func(ctx context.Context) error { return errOf(counter.CompareAndSwap(ctx, 5, 6)) },
		"Abort":          func(ctx context.Context) error { return errOf(tx.Abort(ctx, "")) },
		"Forget":         tx.Forget,
		"WatchConfig": func(ctx context.Context) error {
			return errOf(patterns.WatchConfig(ctx, c.Config(), name, patterns.ConfigOptions[int]{}))
		},
	}
	maps.Copy(all, waitingPatternCalls(c, name))
	return all
}

func patternsRefuseBadNames(t *trial) {
	c := t.client("a")
	for _, name := range []string{"", "\xff", strings.Repeat("x", coord.MaxName+1)} {
		t.startAll(t.ctx, everyPatternCall(c, name), coord.ErrInvalid)()
	}
}

func patternsNeverMeet(t *trial) {
	c := t.client("a")
	for _, name := range []string{"a", "/a", "a/state", strings.Repeat("é", coord.MaxName/2)} {
		t.EqualValues(1, must(patterns.NewCounter(c, name).Add(t.ctx, 1)), "the name %q", name)
		t.NoError(patterns.NewBarrier(c, name).Wait(t.ctx), "the name %q", name)
		must(patterns.NewBarrier(c, name).Raise(t.ctx))
		must(patterns.NewDoubleBarrier(c, name, 1).Enter(t.ctx))
		t.Equal(name, must(patterns.NewTransaction(c, name, name).Abort(t.ctx, name)).Reason)
	}
	t.Empty(must(c.Config().List(t.ctx, "")))
	t.Empty(must(c.Admin().Status(t.ctx, "")).Lines)
}

func patternsEndAtClose(t *trial) {
	a, b := t.client("a"), t.client("b")
	must(patterns.NewBarrier(a, contested).Raise(t.ctx))
	wait := t.startAll(t.ctx, waitingPatternCalls(b, contested), coord.ErrClosed)
	t.haveArrived(patterns.NewDoubleBarrier(a, contested, 2), 1)
	t.NoError(b.Close())
	wait()
	t.startAll(t.ctx, everyPatternCall(b, contested), coord.ErrClosed)()
}

func patternsKeepDeadlines(t *trial) {
	c := t.faultyClient("a")
	raised := must(patterns.NewBarrier(c, "up").Raise(t.ctx))
	round := must(patterns.NewDoubleBarrier(c, "begun", 1).Enter(t.ctx))
	all := everyPatternCall(c, contested)
	all["Lower"], all["Leave"] = raised.Lower, round.Leave
	c.Cut()
	t.startAll(t.briefly(), all, context.DeadlineExceeded)()
}

func patternsLeaveNothing(t *trial) {
	a, b := t.client("a"), t.client("b")
	for round := range 16 {
		if raised, err := patterns.NewBarrier(a, contested).Raise(t.racing(round)); err == nil {
			_ = raised.Lower(t.racing(round))
		}
		t.Error(errOf(patterns.NewDoubleBarrier(a, "never full", 100).Enter(t.racing(round))))
	}
	barriers := doubleBarriers(a, b)
	t.leaveAll(t.enterAll(barriers))
	broken := t.enterAll(barriers)
	broken[0].Break()
	t.ErrorIs(broken[1].Leave(t.ctx), patterns.ErrBroken)

	counter := patterns.NewCounter(a, contested)
	must(counter.Add(t.ctx, 3))
	must(counter.Add(t.ctx, -3))
	tx := patterns.NewTransaction(b, contested, "b")
	must(tx.Participate(t.ctx, "b", voteFor))
	t.NoError(tx.Forget(t.ctx))

	t.leavesAtMost(0, func(n backend.Node) bool {
		return strings.HasPrefix(n.Path, privateFolder+"/spaces/") && (isEphemeral(n) || len(n.Data) > 0)
	})
}
