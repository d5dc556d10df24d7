package coordtest

import (
	"context"
	"errors"
	"slices"

	"github.com/coordkit/coordkit/coord"
)

func clientCases() []Case {
	return about("Client", slices.Concat([]Case{
		plain(Deadline, "every waiting call ends with its context", waitingCallsEnd),
		withFaults(Deadline, "every call ends with its context on a dead network", callsOnDeadNetwork),
		withFaults(Deadline, "calls under way ride out a lost session", callsAcrossSessions),
		withNodes(NoLitter, "what is given up leaves no node", nothingLeft),
		plain(Close, "ends every waiting call and refuses later ones", closeEndsCalls),
		withNodes(Close, "leaves no ephemeral node", closeLeavesNothing),
		withFaults(Close, "returns on a dead network", closeOnDeadNetwork),
		withFaults(Close, "returns when there is no session", closeWithoutSession),
	}, nameCases())...)
}

// occupied returns a client for which all of waitingCalls(c, contested) wait.
func (t *trial) occupied() coord.Client {
	c := t.client("occupier")
	t.occupy(c, contested, "mark")
	t.drain(c.Queue(contested), 1)
	return c
}

func waitingCallsEnd(t *trial) {
	occupier, c := t.occupied(), t.client("a")
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	wait := t.startAll(ctx, waitingCalls(c, contested), context.Canceled)
	t.sleep(3 * quiet)
	cancel()
	t.within(t.target.TTL, "returning", wait)
	t.lineBecomes(occupier, slices.Repeat([]string{"occupier*"}, 5)...)
}

func callsOnDeadNetwork(t *trial) {
	c, witness := t.faultyClient("a"), t.client("witness")
	allEnd := func() {
		t.within(t.target.TTL/2, "returning", t.startAll(t.briefly(), everyCall(c, contested), context.DeadlineExceeded))
	}
	h := must(fairLock.acquire(t.ctx, c, "canary"))
	c.Cut()
	allEnd()
	must(fairLock.acquire(t.ctx, witness, "canary"))
	t.hasEnded(h.Context(), coord.ErrLost)
	allEnd()

	t.heal(c)
	t.lineBecomes(witness)
	t.Empty(must(witness.Registry().Instances(t.ctx, contested)))
	t.stands(c, fairLock.hold(t, c))
}

func callsAcrossSessions(t *trial) {
	c, witness := t.faultyClient("a"), t.client("witness")
	reg := t.register(c, "updated", "old")
	must(fairLock.acquire(t.ctx, c, "canary"))
	c.Cut()
	// There are enough of them that some are sent and others still queue in the client.
	names := numbered("name", 12)
	update := start(t, func(ctx context.Context) (any, error) { return nil, reg.Update(ctx, coord.Instance{Addr: "new"}) })
	done := t.spawn(func() {
		t.together(5*len(names), func(i int) {
			switch name := names[i/5]; i % 5 {
			case 0:
				t.stands(c, must(fairLock.acquire(t.ctx, c, name)))
			case 1:
				must(c.IDGen(name).Next(t.ctx))
			case 2:
				must(c.Registry().Register(t.ctx, name, coord.Instance{}))
				t.Len(must(c.Registry().Instances(t.ctx, name)), 1)
			case 3:
				if err := c.Queue(name).Put(t.ctx, nil); !errors.Is(err, coord.ErrUnknownOutcome) {
					t.NoError(err)
					t.Equal(coord.QueueStats{Ready: 1}, must(c.Queue(name).Stats(t.ctx)))
				}
			case 4:
				if _, err := c.Config().Set(t.ctx, name, nil, coord.IfAbsent()); !errors.Is(err, coord.ErrUnknownOutcome) {
					t.NoError(err)
					must(c.Config().Get(t.ctx, name))
				}
			}
		})
	})
	must(fairLock.acquire(t.ctx, witness, "canary"))
	t.heal(c)
	<-done
	must(update.result())
	t.instancesBecome(witness, "updated=new")
}

func nothingLeft(t *trial) {
	a, b := t.client("a"), t.client("b")
	before := len(t.stored(isContent))
	for _, k := range []holdKind{fairLock, unfairLock, fairElection, unfairElection, writeLock, semaphore(1), severalLocks, turn} {
		h := k.hold(t, a)
		t.ErrorIs(errOf(k.acquire(t.briefly(), b, contested)), context.DeadlineExceeded)
		t.NoError(b.Admin().AskToRelease(t.ctx, t.line(a)[0].ID))
		t.release(h)
		t.lineBecomes(a)
	}
	reg := t.register(a, "id", "addr")
	t.set(a.Config(), "dir/key", "value")
	t.Greater(len(t.stored(isContent)), before, "Target.Nodes does not show what is stored")
	t.NoError(reg.Deregister(t.ctx))
	t.NoError(a.Config().Delete(t.ctx, "dir/key"))
	t.leavesAtMost(before, isContent)
}

func closeEndsCalls(t *trial) {
	t.occupied()
	c := t.client("a")
	wait := t.startAll(t.ctx, waitingCalls(c, contested), coord.ErrClosed)
	t.sleep(3 * quiet)
	t.within(t.target.TTL, "Close", func() {
		t.together(2, func(int) { t.NoError(c.Close()) })
		wait()
	})
	t.startAll(t.ctx, everyCall(c, contested), coord.ErrClosed)()
	t.NoError(c.Close())
}

func closeLeavesNothing(t *trial) {
	c := t.client("a")
	t.occupy(c, contested, "mark")
	t.take(c.Queue(contested), "mark", 1)
	t.NotEmpty(t.stored(isEphemeral), "Target.Nodes does not show what is stored")
	t.NoError(c.Close())
	t.Empty(t.stored(isEphemeral))
}

// closeWhileCut closes c with every kind of call under way.
func (t *trial) closeWhileCut(c faulty) {
	wait := t.startAll(t.ctx, everyCall(c, "other"), coord.ErrClosed)
	t.sleep(quiet)
	t.within(t.target.TTL, "Close", func() {
		_ = c.Close() // it may say that the store was not told
		wait()
	})
}

func closeOnDeadNetwork(t *trial) {
	a, b := t.faultyClient("a"), t.client("b")
	h := fairLock.hold(t, a)
	a.Cut()
	t.closeWhileCut(a)
	t.hasEnded(h.Context(), coord.ErrClosed)
	fairLock.hold(t, b)
}

func closeWithoutSession(t *trial) {
	c := t.faultyClient("a")
	reg := t.register(c, "id", "addr")
	t.cutUntilExpired(c, t.client("witness"))
	t.closeWhileCut(c)
	t.hasEnded(reg.Context(), coord.ErrClosed)
}
