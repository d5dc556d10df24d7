package faults

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/testserver"
)

// A view is what a watch has reported so far.
type view[T any] struct {
	mu    sync.Mutex
	state T
	seen  bool
}

// follow folds a watch's items into a view, until the test ends.
func follow[Item, T any](t *testing.T, items iter.Seq2[Item, error], fold func(T, Item) T) *view[T] {
	v := &view[T]{}
	startCall(t, func() error {
		for item, err := range items {
			if err != nil {
				wantError(t, "the watch's last item", err, context.Canceled)
				break
			}
			v.mu.Lock()
			v.state, v.seen = fold(v.state, item), true
			v.mu.Unlock()
		}
		return nil
	})
	v.await(t, func(T) bool { return true })
	return v
}

func latest[T any](_, item T) T { return item }

func (v *view[T]) await(t *testing.T, ok func(T) bool) {
	t.Helper()
	eventually(t, func() error {
		v.mu.Lock()
		defer v.mu.Unlock()
		return unless(v.seen && ok(v.state), "the watch has not converged: it shows %.500s", fmt.Sprint(v.state))
	})
}

type versions = map[string]int64

// foldEvents fails on an event that does not follow from those before.
func foldEvents(t *testing.T, mayGoBack bool) func(versions, []coord.Event) versions {
	return func(state versions, events []coord.Event) versions {
		if state == nil {
			state = versions{}
		}
		for _, e := range events {
			old, known := state[e.Key]
			if known == (e.Kind == coord.Created) || e.Kind == coord.Changed && e.Version <= old && !mayGoBack {
				t.Errorf("%s %s at version %d follows version %d", e.Kind, e.Key, e.Version, old)
			}
			if state[e.Key] = e.Version; e.Kind == coord.Deleted {
				delete(state, e.Key)
			}
		}
		return state
	}
}

func awaitTree(t *testing.T, tree *view[versions], truth coord.Client) {
	t.Helper()
	want := versions{}
	for _, entry := range got(truth.Config().List(bounded(t), ""))(t) {
		want[entry.Key] = entry.Version
	}
	tree.await(t, func(state versions) bool { return maps.Equal(state, want) })
}

func hasAddrs(want ...string) func([]coord.Instance) bool {
	return func(all []coord.Instance) bool {
		return slices.EqualFunc(all, want, func(inst coord.Instance, addr string) bool { return inst.Addr == addr })
	}
}

func notice(kind coord.NoticeKind) (coordkit.Option, <-chan struct{}) {
	came := make(chan struct{})
	tell := sync.OnceFunc(func() { close(came) })
	return coordkit.OnEvent(func(n coord.Notice) {
		if n.Kind == kind {
			tell()
		}
	}), came
}

func TestCase07WatchesConverge(t *testing.T) {
	t.Parallel()
	// etcd 3.4 can miss a delete at the revision that is compacted, so it always takes part.
	each(t, allKinds, func(t *testing.T, kind testserver.Kind) {
		eachUpTo(t, 1+once(kind == testserver.ZooKeeper), []coord.NoticeKind{coord.Disconnected, coord.SessionLost}, func(t *testing.T, gap coord.NoticeKind) {
			if kind == testserver.ZooKeeper {
				changeAllDuring(t, singles[kind].Get(t), gap)
			} else { // compaction would disturb others
				changeAllDuring(t, ownServer(t, kind), gap)
			}
			figures.count("07 watches and waiters converge after: "+string(gap), kind, !t.Failed())
		})
	})
}

func changeAllDuring(t *testing.T, srv *testserver.Server, gap coord.NoticeKind) {
	at, ctx := newSite(t, freshRoot(srv)), bounded(t)
	config, registry := at.other.Config(), at.other.Registry()
	set := func(key string) int64 { return got(config.Set(ctx, key, []byte("same")))(t) }
	for _, key := range []string{"again", "dir/again", "changed", "gone"} {
		set(key)
	}
	leaver := got(registry.Register(ctx, "api", coord.Instance{ID: "a", Addr: "leaves:1"}))(t)
	term := got(at.other.Election("boss").Campaign(ctx, "old"))(t)
	held := got(takeLock(ctx, at.other, "lock"))(t)

	via, proxies := at.lasting(steadyTTL / 2).proxied(t)
	if gap == coord.SessionLost {
		via.TTL = shortTTL
	}
	onGap, gapBegan := notice(gap)
	c := via.open(t, onGap)
	tree := follow(t, c.Config().WatchTree(t.Context(), ""), foldEvents(t, false))
	again := follow(t, c.Config().Watch(t.Context(), "again"), latest)
	gone := follow(t, c.Config().Watch(t.Context(), "gone"), latest)
	born := follow(t, c.Config().Watch(t.Context(), "new/born"), latest)
	service := follow(t, c.Registry().Watch(t.Context(), "api"), latest)
	leader := follow(t, c.Election("boss").Observe(t.Context()), latest)
	taker := start(t, func() (coord.Hold, error) { return takeItem(ctx, c, "jobs") })
	waiter := start(t, func() (coord.Hold, error) { return takeLock(ctx, c, "lock") })
	at.awaitContenders(t, "", 4) // the instance, the term, and both in the lock's line

	proxies.refuse()
	must(t, unless(closedWithin(gapBegan, patience), "no notice %q", gap))
	must(t, config.Apply(ctx, coord.DeleteOp("again"), coord.DeleteOp("dir/again")))
	set("dir/again")
	set("changed")
	recreated, created := set("again"), set("new/born")
	must(t, leaver.Deregister(ctx))
	got(registry.Register(ctx, "api", coord.Instance{ID: "b", Addr: "joins:1"}))(t)
	must(t, term.Release(ctx))
	got(at.other.Election("boss").Campaign(ctx, "new"))(t)
	must(t, at.other.Queue("jobs").Put(ctx, nil))
	must(t, held.Release(ctx))
	must(t, config.Delete(ctx, "gone"))
	if etcd, ok := at.outside.(etcdOutsider); ok {
		etcd.compact(t)
	}
	proxies.heal()

	awaitTree(t, tree, at.other)
	again.await(t, func(e coord.Event) bool { return e.Version == recreated })
	gone.await(t, func(e coord.Event) bool { return e.Kind == coord.Deleted })
	born.await(t, func(e coord.Event) bool { return e.Version == created })
	leader.await(t, func(l coord.Leader) bool { return l.Value == "new" })
	service.await(t, hasAddrs("joins:1"))
	got(taker.await(t))(t)
	got(waiter.await(t))(t)
	set("changed")
	awaitTree(t, tree, at.other)
}

func TestCase07ReaderSleepsThroughManyChanges(t *testing.T) {
	// Either way the changes come to 20 MB.
	changes, value := pick(5_000, 100_000), []byte(strings.Repeat("v", pick(4000, 200)))
	servers := startSingles(t)
	eachUpTo(t, 1, kinds, func(t *testing.T, kind testserver.Kind) {
		at := newSite(t, freshRoot(servers[kind]))
		c := at.open(t)
		var ops []coord.Op
		for i := range coord.MaxOps {
			ops = append(ops, coord.SetOp(fmt.Sprint("key", i), value))
		}
		next, stop := iter.Pull2(c.Config().WatchTree(bounded(t), ""))
		defer stop()
		_, err, _ := next()
		must(t, err)
		// The reader who stays awake shows when the client has had all the changes.
		awake := follow(t, c.Config().WatchTree(t.Context(), ""), foldEvents(t, false))
		before := liveHeap()
		for range changes / len(ops) {
			must(t, at.other.Config().Apply(t.Context(), ops...))
		}
		awaitTree(t, awake, at.other)
		grown := liveHeap() - before
		events, err, _ := next()
		must(t, err)
		awaitTree(t, &view[versions]{state: foldEvents(t, false)(nil, events), seen: true}, at.other)
		must(t, unless(grown < 4<<20, "the heap has grown by %d bytes", grown))
		figures.note(fmt.Sprintf("07 reader sleeps through %d changes", changes), kind, "wakes to %d events; heap +%d KiB", len(events), grown>>10)
	})
}
