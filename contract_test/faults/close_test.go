package faults

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/testserver"
)

func leavesNoGoroutine(t *testing.T, fn func(*testing.T, *testserver.Server)) {
	startSingles(t)
	before := goleak.IgnoreCurrent()
	onSingles(t, fn)
	eventually(t, func() error { return goleak.Find(before) })
}

// A crowd is one client's trials of many operations at once.
type crowd struct {
	ops    []operation
	names  []string
	trials []trial
	calls  []*future[struct{}]
}

func stageAll(t *testing.T, at site, c coord.Client, ops []operation) *crowd {
	all := &crowd{ops: ops}
	for _, op := range ops {
		name := freshName()
		all.names, all.trials = append(all.names, name), append(all.trials, op.stage(t, at, c, name))
	}
	return all
}

func (c *crowd) call(t *testing.T) {
	for _, tr := range c.trials {
		c.calls = append(c.calls, startCall(t, func() error { return tr.call(t.Context()) }))
	}
}

func TestCase10CloseEndsEveryWait(t *testing.T) {
	leavesNoGoroutine(t, func(t *testing.T, srv *testserver.Server) {
		at := newSite(t, freshRoot(srv))
		c, own := at.open(t), freshName()
		all := stageAll(t, at, c, waits)
		var before []int
		for _, name := range all.names {
			before = append(before, len(at.contenders(t, name)))
		}
		all.call(t)
		for i, r := range everyRecipe {
			at.awaitContenders(t, all.names[i], before[i]+once(!r.unlisted))
		}
		owned := []context.Context{got(c.Registry().Register(bounded(t), own, instanceAt("ours:1")))(t).Context()}
		must(t, c.Queue(own).Put(bounded(t), nil))
		for _, take := range []taker{takeBoth, takeRead, takePermit, campaigning(coord.Unfair()), takeTurn, takeItem} {
			owned = append(owned, got(take(bounded(t), c, own))(t).Context())
		}

		must(t, c.Close())
		must(t, unless(at.ephemerals(t, own) == nil, "Close has returned, and its nodes are still there"))
		for _, ctx := range owned {
			wantError(t, "the context of what it owned", context.Cause(ctx), coord.ErrClosed)
		}
		for i, call := range all.calls {
			_, err := call.await(t)
			wantError(t, all.ops[i].name, err, coord.ErrClosed)
			all.trials[i].check(err, nothing)
			figures.count("10 Close during a wait: ErrClosed, nothing left", at.Kind, !t.Failed())
		}
	})
}

func TestCase10CloseOnADeadNetwork(t *testing.T) {
	const ttl = 12 * time.Second
	leavesNoGoroutine(t, func(t *testing.T, srv *testserver.Server) {
		at := newSite(t, freshRoot(srv))
		each(t, []named[func(network)]{{"black hole", network.stall}, {"refused", network.refuse}}, func(t *testing.T, fault named[func(network)]) {
			via, proxies := at.lasting(ttl).proxied(t)
			c := via.open(t)
			all := stageAll(t, at, c, slices.Concat(calls, waits))
			fault.value(proxies)
			all.call(t)
			// A call of our own, behind the others, gives them time to get stuck.
			ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
			defer cancel()
			_, err := c.Config().Get(ctx, "key")
			wantError(t, "a read", err, context.DeadlineExceeded)

			began := time.Now()
			closing := startCall(t, c.Close)
			got(closing.await(t))(t)
			locks(at.Kind)[0].judgeTime(t, "10 Close on a dead network, 12 s ttl: returns within ttl", closing.at.Sub(began), ttl)
			for i, call := range all.calls {
				// Giving up a place has succeeded once the session is sure to end.
				name := all.ops[i].name
				if _, err := call.await(t); err != nil || !strings.HasPrefix(name, "hand on") && !strings.HasPrefix(name, "leave") {
					wantError(t, name, err, coord.ErrClosed)
				}
				figures.count("10 Close on a dead network: every call ends", at.Kind, !t.Failed())
			}
		})
	})
}
