package faults

import (
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/testserver"
)

// cancelAt ends the call's context at one step, and holds that step up until the call has returned.
func cancelAt(t *testing.T, store *hookedStore, tr trial, step int) (hit bool) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	returned, moved := make(chan struct{}), make(chan struct{}, 1)
	var steps atomic.Int64
	store.hooks.Store(&hooks{step: func(own context.Context) {
		if steps.Add(1) != int64(step+1) {
			select {
			case moved <- struct{}{}:
			default:
			}
			return
		}
		cancel()
		select {
		case <-returned:
		case <-own.Done():
		}
	}})
	call := startCall(t, func() error { return tr.call(ctx) })
	// A call that waits has no more steps once it has been still for a while.
	for !call.finished() && ctx.Err() == nil {
		select {
		case <-call.done:
		case <-moved:
		case <-time.After(time.Second):
			if steps.Load() > 0 {
				store.hooks.Store(&hooks{})
				cancel()
			}
		}
	}
	_, err := call.await(t)
	store.hooks.Store(&hooks{})
	close(returned)
	if err != nil {
		wantError(t, "the cancelled call", err, context.Canceled)
	}
	tr.check(err, nothing)
	return steps.Load() > int64(step)
}

func TestCase04ContextEndsAtEachStep(t *testing.T) {
	busy(t)
	onSingles(t, func(t *testing.T, srv *testserver.Server) {
		at := newSite(t, freshRoot(srv))
		eachUpTo(t, pick(4, 16), slices.Concat(calls, waits), func(t *testing.T, op operation) {
			at := op.siteFor(t, srv, at)
			store := newHookedStore(t, at.address)
			c := got(store.connect(t, at.address))(t)
			eachPoint(t, "04 context ends at each step: nothing left", at.Kind.String(), func(step int) bool {
				return cancelAt(t, store, op.stage(t, at, c, freshName()), step)
			})
		})
	})
}

func TestCase04DeadlineOnADeadNetwork(t *testing.T) {
	t.Parallel()
	onSingles(t, func(t *testing.T, srv *testserver.Server) {
		at := newSite(t, freshRoot(srv))
		each(t, everySubject(at.Kind), func(t *testing.T, s subject) {
			via, proxies := at.lasting(10 * time.Second).proxied(t)
			c, name := s.open(t, via), freshName()
			s.prepared(t, at.other, name)
			must(t, got(s.hold(bounded(t), c, name))(t).Release(bounded(t)))
			proxies.stall()
			defer proxies.heal()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			deadline, _ := ctx.Deadline()
			call := start(t, func() (coord.Hold, error) { return s.hold(ctx, c, name) })
			if s.judge(t, "04 deadline in a black hole: the call returns", closedWithin(call.done, s.patience())) {
				s.judgeTime(t, "04 deadline in a black hole: overrun under 0.25 s", call.at.Sub(deadline), time.Second/4)
			}
		})
	})
}

// lasting is true for what the format keeps of a queue or an ID generator that has been used.
func lasting(root string, n node) bool {
	parts := strings.Split(strings.TrimPrefix(n.path, root), "/")[1:]
	switch {
	case n.ephemeral:
		return false
	case len(parts) == 0 || parts[0] == "queues" || parts[0] == "ids":
		return true
	}
	return parts[0] == "items" && (len(parts) < 3 || parts[2] == "index")
}

// awaitBare waits for ZooKeeper to reap the empty folders, and returns what stays.
func (s site) awaitBare(t *testing.T) (nodes []node) {
	t.Helper()
	eventually(t, func() error {
		nodes = got(s.outside.nodes(bounded(t), ""))(t)
		litter := slices.DeleteFunc(slices.Clone(nodes), func(n node) bool { return lasting(s.Root, n) })
		return unless(len(litter) == 0, "left in the store: %v", litter)
	})
	return nodes
}

// cancelAtRandom makes the call with a deadline under 2 ms, again and again, and counts those that it cuts short.
// The name stays, so that what lasts of it does not grow.
func cancelAtRandom(t *testing.T, at site, c coord.Client, op operation, times int) (cutShort int64) {
	name, random := freshName(), rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(op.name))), 0))
	for i := 0; i < times && !t.Failed(); i++ {
		tr := op.stage(t, at, c, name)
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.Int64N(int64(2*time.Millisecond))))
		err := tr.call(ctx)
		if cancel(); err != nil {
			wantError(t, "the call", err, context.DeadlineExceeded)
			cutShort++
		}
		tr.check(err, nothing)
	}
	return cutShort
}

func TestCase04ContextEndsAtRandom(t *testing.T) {
	ops := slices.DeleteFunc(slices.Concat(calls, waits), func(op operation) bool { return op.name == raisingTheFloor })
	times := pick(2, 2000/len(ops)+1)
	servers := startSingles(t)
	eachUpTo(t, 1, kinds, func(t *testing.T, kind testserver.Kind) {
		at := newSite(t, freshRoot(servers[kind]))
		c := at.open(t)
		at.awaitBare(t) // connects the outsider
		eventually(t, func() error { return unless(watchCount(t, servers[kind]) >= 2, "the guard is not watched") })
		known, goroutines, heap, watches := goleak.IgnoreCurrent(), runtime.NumGoroutine(), liveHeap(), watchCount(t, servers[kind])
		var cutShort atomic.Int64
		eachUpTo(t, 32, ops, func(t *testing.T, op operation) { cutShort.Add(cancelAtRandom(t, at, c, op, times)) })

		// ZooKeeper's watches cannot be removed: each client may keep two on a node that exists, the edition included.
		allowed := 2 * 2 * (len(at.awaitBare(t)) + 1) * once(at.isZooKeeper())
		var left int
		eventually(t, func() error {
			left = watchCount(t, servers[kind]) - watches
			return unless(left <= allowed, "%d watches are left, and %d allowed", left, allowed)
		})
		// An etcd client opens the stream for its heartbeats with the first one.
		eventually(t, func() error {
			if runtime.NumGoroutine() <= goroutines+2*once(!at.isZooKeeper()) {
				return nil
			}
			return goleak.Find(known)
		})
		var grown int64
		eventually(t, func() error {
			grown = liveHeap() - heap
			return unless(grown < 1<<20, "the heap has grown by %d bytes", grown)
		})
		must(t, unless(cutShort.Load() > 0, "no call was cut short"))
		figures.note(fmt.Sprintf("04 %d deadlines under 2 ms", times*len(ops)), kind,
			"%d cut short; left: no node, no goroutine, %d watches, %d KiB", cutShort.Load(), left, grown>>10)
	})
}

func TestCase04CancelledWaitersShareTheirWatches(t *testing.T) {
	servers := startSingles(t)
	each(t, kinds, func(t *testing.T, kind testserver.Kind) {
		at := newSite(t, freshRoot(servers[kind]))
		c, name := at.open(t), freshName()
		got(takeLock(bounded(t), at.other, name))(t)
		const idle = 3 // two guards and the holder's own node
		eventually(t, func() error { return unless(watchCount(t, servers[kind]) == idle, "the watches are not set yet") })
		for range pick(10, 100) {
			ctx, cancel := context.WithCancel(t.Context())
			waiter := start(t, func() (coord.Hold, error) { return takeLock(ctx, c, name) })
			eventually(t, func() error { return unless(watchCount(t, servers[kind]) >= idle+2, "the waiter does not watch") })
			cancel()
			_, err := waiter.await(t)
			wantError(t, "the cancelled waiter", err, context.Canceled)
		}
		allowed := 2 * once(at.isZooKeeper()) // a data watch and a child watch on the holder's node
		eventually(t, func() error {
			left := watchCount(t, servers[kind]) - idle
			figures.note("04 watches left by waiters who gave up behind one holder", kind, "%d", left)
			return unless(left <= allowed, "%d watches are left, and %d allowed", left, allowed)
		})
	})
}
