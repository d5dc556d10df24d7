package cost_test

import (
	"context"
	"iter"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
)

// longTTL keeps a client on its one connection, however slow the machine is.
const longTTL = "60s"

func (tap *tap) expect(onZooKeeper, onEtcd tally, what string, fn func()) {
	tap.t.Helper()
	if tap.isZooKeeper {
		assert.Equal(tap.t, onZooKeeper, tap.measure(fn), what)
	} else {
		assert.Equal(tap.t, onEtcd, tap.measure(fn), what)
	}
}

// inBackground returns a function that waits for fn.
func inBackground[T any](fn func() (T, error)) (wait func() (T, error)) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = fn()
		done <- err
	}()
	return func() (T, error) {
		err := <-done
		return result, err
	}
}

func TestWireALockIsOneRoundTripEachWay(t *testing.T) {
	onServers(t, longTTL, func(t *testing.T, tap *tap, _ coord.Client) {
		ctx, lock, listings := t.Context(), tap.Lock(subject), 0
		if tap.isZooKeeper { // etcd lists within the write
			listings = 1
		}
		check(must(lock.Acquire(ctx)).Release(ctx))

		count := tap.since(subject)
		tap.proxy.HoldReplies()
		acquired := inBackground(func() (coord.Hold, error) { return lock.Acquire(ctx) })
		tap.await("all is sent before any reply", func() bool { return count()[kindWrite] == 1 && count()[kindList] == listings })
		tap.proxy.Heal()
		check(must(acquired()).Release(ctx))
		// A holder that is slow enough also gets and watches its own node.
		assert.Equal(t, 2, count()[kindWrite])
		assert.Equal(t, listings, count()[kindList])
	})
}

func TestWireALockWithANewNameIsOneRoundTripToo(t *testing.T) {
	onServers(t, longTTL, func(t *testing.T, tap *tap, _ coord.Client) {
		must(tap.Lock("other").Acquire(t.Context())) // it makes the folder of all locks
		want, count := tally{kindWrite: 1}, tap.since(subject)
		if tap.isZooKeeper {
			want = tally{kindWrite: 2, kindList: 1} // the first write makes the lock's folder
		}
		tap.proxy.HoldReplies()
		acquired := inBackground(func() (coord.Hold, error) { return tap.Lock(subject).Acquire(t.Context()) })
		tap.await("all is sent before any reply", func() bool { return maps.Equal(want, count()) })
		tap.proxy.Heal()
		must(acquired())
		assert.Equal(t, want[kindWrite], count()[kindWrite])
	})
}

// A waiter that is told of a hand-off too slowly, or before its watches are set, rightly
// lists the line. So this asks for one hand-off without a listing, not for all.
func TestWireAHandOffNeedsNoListing(t *testing.T) {
	onServers(t, longTTL, func(t *testing.T, tap *tap, other coord.Client) {
		ctx := t.Context()
		for range 50 {
			leader := must(other.Election(subject).Campaign(ctx, "other"))
			count := tap.since(subject)
			elected := inBackground(func() (coord.Hold, error) { return tap.Election(subject).Campaign(ctx, "tapped") })
			tap.await("the successor waits", func() bool { return count()[kindWatch] >= 2 })
			must(tap.Config().Set(ctx, "flush", nil))
			var successor coord.Hold
			spent := tap.measure(func() {
				check(leader.Release(ctx))
				successor = must(elected())
			})
			check(successor.Release(ctx))
			if require.Zero(t, spent[kindWrite]); spent[kindList] == 0 {
				return
			}
		}
		t.Fatal("each successor listed the line")
	})
}

func TestWireSingleCalls(t *testing.T) {
	onServers(t, longTTL, func(t *testing.T, tap *tap, _ coord.Client) {
		ctx, config, q := t.Context(), tap.Config(), tap.Queue(subject)
		write := tally{kindWrite: 1}
		must(config.Set(ctx, subject, nil))
		tap.expect(write, write, "Set", func() { must(config.Set(ctx, subject, nil)) })
		tap.expect(tally{kindGet: 1}, tally{kindGet: 1}, "Get", func() { must(config.Get(ctx, subject)) })

		fill(ctx, q, 10) // one write, so one bucket
		check(must(q.Take(ctx)).Ack(ctx))
		var d coord.Delivery
		tap.expect(tally{kindList: 1, kindGet: 2, kindWrite: 1}, write, "Take", func() { d = must(q.Take(ctx)) })
		tap.expect(write, write, "Ack", func() { check(d.Ack(ctx)) })
	})
}

// pull returns a function that waits for the next item of a watch.
func pull[T any](t *testing.T, watch iter.Seq2[T, error]) func() (T, error) {
	next, stop := iter.Pull2(watch)
	t.Cleanup(stop)
	return func() (T, error) {
		item, err, _ := next()
		return item, err
	}
}

func TestWireATreeIsPipelinedAndAChangeCostsOneRead(t *testing.T) {
	onServers(t, longTTL, func(t *testing.T, tap *tap, other coord.Client) {
		const keys = 300
		ctx := t.Context()
		fillTree(ctx, other.Config(), numbered(subject+"/leaf", keys))
		next, count := pull(t, tap.Config().WatchTree(ctx, subject)), tap.since(subject)
		if tap.isZooKeeper {
			tap.holdRepliesFrom("leaf")
		}
		firstRead := inBackground(next)
		if tap.isZooKeeper {
			tap.await("many keys are asked for before one is answered", func() bool { return count()[kindWatch] > 50 })
			tap.proxy.Heal()
		}
		require.Len(t, must(firstRead()), keys)
		if !tap.isZooKeeper {
			assert.Equal(t, tally{kindWatch: 1, kindList: 2}, count(), "two pages")
		}
		tap.expect(tally{kindWatch: 1}, tally{}, "a changed key", func() {
			must(other.Config().Set(ctx, subject+"/leaf7", nil))
			require.Len(t, must(next()), 1)
		})
	})
}

func TestWireANewInstanceIsTheOnlyOneRead(t *testing.T) {
	onServers(t, longTTL, func(t *testing.T, tap *tap, other coord.Client) {
		const instances = 20
		register := func(ctx context.Context) {
			must(other.Registry().Register(ctx, subject, coord.Instance{Addr: "127.0.0.1:80"}))
		}
		for range instances {
			register(t.Context())
		}
		next := pull(t, tap.Registry().Watch(t.Context(), subject))
		require.Len(t, must(next()), instances)
		// ZooKeeper does not say which child is new, so the names are listed too.
		tap.expect(tally{kindWatch: 2}, tally{}, "a new instance", func() {
			register(t.Context())
			require.Len(t, must(next()), instances+1)
		})
	})
}

func TestWireAnIdleClientSendsOnlyItsHeartbeat(t *testing.T) {
	onServers(t, "12s", func(t *testing.T, tap *tap, _ coord.Client) {
		beats := func(n int) tally {
			count := tap.since("")
			tap.await("heartbeats", func() bool { return count()[kindHeartbeat] >= n })
			return count()
		}
		beats(2) // by now it has finished opening
		sent := beats(3)
		delete(sent, kindHeartbeat)
		assert.Empty(t, sent)
	})
}
