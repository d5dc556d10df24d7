package faults

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
	"github.com/coordkit/coordkit/testserver"
)

// nearTheEnd leaves a few numbers, so that each line has nodes from before the end and after it.
const nearTheEnd = math.MaxInt32 - 3

// A version goes from 2^31-1 to -2^31, and later through -1, which in a request means "any".
var versionEdges = []int32{math.MaxInt32 - 2, -3}

func edgeRoot(what string, edge int32) string { return fmt.Sprintf("/%s%d", what, edge) }

func preparedSnapshot(t *testing.T) snapshot {
	s, places := snapshot{}, got(layout.New("/spent", layout.Own))(t)
	for _, r := range everyRecipe {
		for _, lineRecipe := range layout.LineRecipes {
			s.add(got(places.Line(lineRecipe, r.name))(t).Folder, znode{sequence: nearTheEnd})
		}
	}
	s.add(got(places.Line(layout.Lock, "peer"))(t).Folder, znode{sequence: math.MaxInt32})
	s.add(got(places.IDs("ids"))(t)+"/0", znode{sequence: nearTheEnd - 10})
	s.add(got(places.IDs("doubted"))(t)+"/0", znode{sequence: math.MaxInt32})
	for number := range int64(32) {
		s.add(got(places.Queue("jobs"))(t).Folder(layout.Bucket{Number: number + 1}), znode{sequence: nearTheEnd})
	}
	for _, edge := range versionEdges {
		s.add(edgeRoot("key", edge)+"/config/key", znode{version: edge})
		for stripe := range 32 {
			s.add(fmt.Sprintf("%s/_coordkit/deletes/%02d", edgeRoot("stripes", edge), stripe), znode{version: edge})
		}
		s.add(edgeRoot("guard", edge)+"/_coordkit/guard", znode{data: (&link.Guard{Format: link.Format, ID: "prepared"}).Encode(), version: edge})
		queue, index := got(got(layout.New(edgeRoot("index", edge), layout.Own))(t).Queue("jobs"))(t), layout.Index{ID: "prepared", Next: 1}
		s.add(queue.Index, znode{data: index.Encode(), version: edge})
		s.add(queue.Twin(index), znode{})
	}
	return s
}

func TestCase11CountersAtTheEndOfTheirBits(t *testing.T) {
	t.Parallel()
	srv := ownServer(t, testserver.ZooKeeper, preparedSnapshot(t).file())
	siteAt := func(t *testing.T, root string) site {
		a := freshRoot(srv)
		a.Root = root
		return newSite(t, a)
	}
	each(t, []named[func(*testing.T, site)]{
		{"lines", spentLines}, {"queue", spentBuckets}, {"IDs", spentIDs}, {"lost draw", lostDraw}, {"peer", spentLineOfPeer},
	},
		func(t *testing.T, test named[func(*testing.T, site)]) { test.value(t, siteAt(t, "/spent")) })
	each(t, []named[func(*testing.T, site) string]{{"key", keyWraps}, {"stripes", stripesWrap}, {"guard", guardWraps}, {"index", indexWraps}},
		func(t *testing.T, test named[func(*testing.T, site) string]) {
			each(t, versionEdges, func(t *testing.T, edge int32) {
				at := siteAt(t, edgeRoot(test.name, edge))
				_, stat, err := at.outside.(zkOutsider).Get(at.Root + test.value(t, at))
				must(t, err)
				if moved := stat.Version - edge; moved < 4 || moved > 100 {
					t.Errorf("the version went from %d to %d, not across the edge", edge, stat.Version)
				}
				figures.count("11 versions pass 2^31 and -1: no stale write", at.Kind, !t.Failed())
			})
		})
}

// wantSpent makes sure that the snapshot has done its job.
func wantSpent(t *testing.T, at site, folder string) {
	t.Helper()
	name := got(at.outside.(zkOutsider).Create(at.Root+folder+"/probe", nil, zk.FlagEphemeralSequential, zk.WorldACL(zk.PermAll)))(t)
	must(t, at.outside.remove(t.Context(), name))
	must(t, unless(strings.HasSuffix(name, "2147483647"), "the counter is not spent: %s", name))
	figures.count("11 sequence numbers run out: order and uniqueness hold", at.Kind, !t.Failed())
}

func spentLines(t *testing.T, at site) {
	clients := []coord.Client{at.other, at.open(t), at.open(t)}
	// A delivery has no line, and prepare's permit stays first in its own.
	each(t, everyRecipe[:len(everyRecipe)-1], func(t *testing.T, r recipe) {
		r.prepared(t, at.other, r.name)
		folder := "/" + layout.Escape(r.name) + "/"
		size := func() int {
			return len(slices.DeleteFunc(at.contenders(t, ""), func(path string) bool { return !strings.Contains(path, folder) }))
		}
		held := got(r.hold(bounded(t), at.other, r.name))(t)
		var line []*future[coord.Hold]
		for i := range 8 * once(!r.unlisted) {
			take, before := []taker{r.rival, r.hold}[i%2], size()
			line = append(line, start(t, func() (coord.Hold, error) { return take(t.Context(), clients[i%3], r.name) }))
			eventually(t, func() error { return unless(size() > before, "waiter %d has not lined up", i) })
		}
		for i, next := range line {
			if slices.ContainsFunc(line[i:], (*future[coord.Hold]).finished) {
				t.Fatalf("a waiter has gone before number %d", i)
			}
			must(t, held.Release(bounded(t)))
			token := held.Token()
			if held = got(next.await(t))(t); held.Token() <= token {
				t.Errorf("token %d follows %d", held.Token(), token)
			}
		}
		must(t, held.Release(bounded(t)))
		// Creations that are in flight together get negative numbers.
		var inside atomic.Int32
		each(t, []int{0, 1, 2, 3, 4, 5}, func(t *testing.T, i int) {
			take := r.hold
			if r.name == "read lock" {
				take = r.rival
			}
			for range 5 {
				h := got(take(bounded(t), clients[i%3], r.name))(t)
				alone := inside.Add(1) == 1
				got(clients[i%3].Config().List(bounded(t), ""))(t)
				inside.Add(-1)
				must(t, errors.Join(unless(alone, "two hold at once"), h.Release(bounded(t))))
			}
		})
	})
	wantSpent(t, at, "/locks/lock")
}

func spentLineOfPeer(t *testing.T, at site) {
	s := peersOf(at.Kind)[0]
	got(takeLock(bounded(t), s.open(t, at.address), "peer"))(t)
	rival := s.open(t, at.address)
	s.judge(t, "11 sequence numbers run out: order and uniqueness hold",
		!start(t, func() (coord.Hold, error) { return takeLock(t.Context(), rival, "peer") }).succeeds(shortTTL))
}

func spentBuckets(t *testing.T, at site) {
	producers, items := []coord.Client{at.other, at.open(t)}, bodies(120)
	// Those of one write get negative numbers.
	for next, size := 0, 15; next < len(items); next, size = next+size, size-1 {
		got(producers[size%2].Queue("jobs").PutAll(bounded(t), items[next:next+size]))(t)
	}
	s := stage{at, t, bounded(t), at.other, "jobs"}
	s.wantBodies(s.drain(), len(items))
	wantSpent(t, at, "/items/jobs/0.1")
}

func spentIDs(t *testing.T, at site) {
	var mu sync.Mutex
	var highest int64
	seen := map[int64]bool{}
	each(t, []int{0, 1, 2, 3}, func(t *testing.T, i int) {
		c := at.open(t)
		for range 20 {
			gen := c.IDGen("ids")
			if i == 0 {
				gen = c.IDGen("ids", coord.Block(1))
			}
			mu.Lock()
			before := highest
			mu.Unlock()
			id := got(gen.Next(bounded(t)))(t)
			mu.Lock()
			if id <= before || seen[id] {
				t.Errorf("ID %d repeats, or follows %d", id, before)
			}
			highest, seen[id] = max(highest, id), true
			mu.Unlock()
		}
	})
	wantSpent(t, at, "/ids/ids/0")
}

// lostDraw loses the reply that would say that the counter is spent. The next draw there gets the same name.
func lostDraw(t *testing.T, at site) {
	sab := newWireSaboteur(t, at.address)
	c := got(sab.connect(t, at.address))(t)
	hit, _ := sab.arm(t, at.address, replyLost, 0).run(t, trial{
		call: func(ctx context.Context) error {
			_, err := c.IDGen("doubted").Next(ctx)
			return err
		},
		check: func(err error, _ func()) { must(t, err) },
	})
	must(t, unless(hit, "no reply was lost"))
	eventually(t, func() error {
		left, _, err := at.outside.(zkOutsider).Children(at.Root + "/ids/doubted/0")
		return errors.Join(err, unless(len(left) == 0, "left in the store: %q", left))
	})
}

// racing runs overtake after c has read what it needs for write, and just before the store gets it.
func racing(t *testing.T, at site) (c coord.Client, race func(overtake, write func() error) error) {
	via, proxies := at.proxied(t)
	return via.open(t), func(overtake, write func() error) error {
		var overtakeErr error
		hit := proxies.onWrite(at.address, 0, func() { overtakeErr = overtake() })
		defer proxies.stopWatching()
		err := write()
		must(t, unless(closedWithin(hit, 0), "nothing was written: %v", err))
		must(t, overtakeErr)
		return err
	}
}

func setKey(t *testing.T, c coord.Client, conds ...coord.Condition) func() error {
	return func() error {
		_, err := c.Config().Set(bounded(t), "key", ours, conds...)
		return err
	}
}

func keyVersion(t *testing.T, at site) coord.Condition {
	return coord.IfVersion(got(at.other.Config().Get(bounded(t), "key"))(t).Version)
}

// These return the node whose version has crossed the edge. They move it one step at a time, and try a stale write at each.

func keyWraps(t *testing.T, at site) string {
	c, race := racing(t, at)
	for range 6 {
		version := keyVersion(t, at)
		wantError(t, "the overtaken write", race(setKey(t, at.other, version), setKey(t, c, version)), coord.ErrConflict)
	}
	return "/config/key"
}

func stripesWrap(t *testing.T, at site) string {
	c, race := racing(t, at)
	must(t, setKey(t, at.other)())
	for range 6 {
		version := keyVersion(t, at)
		recreate := func() error {
			return errors.Join(at.other.Config().Delete(bounded(t), "key", version), setKey(t, at.other)())
		}
		wantError(t, "the overtaken write", race(recreate, setKey(t, c, version)), coord.ErrConflict)
	}
	return fmt.Sprintf("/_coordkit/deletes/%02d", crc32.ChecksumIEEE([]byte(at.Root+"/config/key"))%32)
}

func guardWraps(t *testing.T, at site) string {
	c, race := racing(t, at)
	for round := range int64(6) {
		floor := (round + 1) << 40
		must(t, race(func() error { return at.other.Admin().RaiseFloor(bounded(t), floor) }, setKey(t, c)))
		if version := keyVersion(t, at).Version; version <= floor {
			t.Errorf("version %d is not above the floor %d", version, floor)
		}
	}
	return "/_coordkit/guard"
}

// Each put has a new priority, and so rewrites the index that the other producer has just changed.
func indexWraps(t *testing.T, at site) string {
	producers, items := []coord.Queue{at.other.Queue("jobs"), at.open(t).Queue("jobs")}, bodies(8)
	for i, body := range items {
		must(t, producers[i%2].Put(bounded(t), body, coord.Priority(i)))
	}
	s := stage{at, t, bounded(t), at.other, "jobs"}
	s.wantBodies(s.drain(), len(items))
	return "/queues/jobs"
}
