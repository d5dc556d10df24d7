package migrate_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/backend/memory"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/migrate"
	"github.com/coordkit/coordkit/patterns"
)

// issue gets a token, a version and an ID.
func (w *world) issue(c coord.Client) [3]int64 {
	w.Helper()
	hold := must(c.Lock("numbers").Acquire(w.ctx))(w)
	require.NoError(w, hold.Release(w.ctx))
	return [3]int64{hold.Token(), w.set(c, "numbers", ""), must(c.IDGen("numbers").Next(w.ctx))(w)}
}

func (w *world) requireRising(issued [][3]int64) {
	w.Helper()
	for kind, what := range []string{"tokens", "versions", "IDs"} {
		var numbers []int64
		for _, some := range issued {
			numbers = append(numbers, some[kind])
		}
		require.IsIncreasing(w, numbers, what)
	}
}

func TestNumbersKeepRisingAlsoForPlainClientsAndOnTheWayBack(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.client("a")
		issued := [][3]int64{w.issue(a)}
		blocks, drawn := a.IDGen("blocks", coord.Block(10)), []int64{}
		version := w.set(a, "kept", "value")
		require.NoError(w, a.Queue("q").Put(w.ctx, []byte("first")))
		w.afterEachStep(func(migrate.Phase) {
			issued, drawn = append(issued, w.issue(a)), append(drawn, must(blocks.Next(w.ctx))(w))
			require.NoError(w, a.Admin().RaiseFloor(w.ctx, issued[len(issued)-1][2]+1e12))
		})
		require.IsIncreasing(w, drawn)
		plain := must(w.plain(destination, "plain"))(w)
		issued = append(issued, w.issue(plain))
		require.NoError(w, plain.Queue("q").Put(w.ctx, []byte("second")))
		require.NoError(w, plain.Close())
		require.NoError(w, a.Close())

		back := newWorld(w.T, [2]*memory.Store{w.stores[destination], w.stores[source]}, "/new", "/fresh")
		b := back.client("b")
		back.afterEachStep(func(migrate.Phase) { issued = append(issued, back.issue(b)) })
		plain = must(back.plain(destination, "plain"))(back)
		w.requireRising(append(issued, back.issue(plain)))
		require.Equal(w, version, must(plain.Config().Get(w.ctx, "kept"))(w).Version)
		require.Equal(w, []string{"first", "second"}, w.takeAll(plain.Queue("q")))

		_, err := w.open("straggler")
		require.ErrorContains(w, err, "/fresh", "a client with the first URL is told where to go")
	})
}

func TestVersionReadBeforeTheSwitchStillCompares(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.client("a")
		stale, kept := w.set(a, "changed", "1"), w.set(a, "kept", "1")
		w.advance(migrate.Both)
		current := w.set(a, "changed", "2")
		w.advance(migrate.Switched)
		require.ErrorIs(w, errOf(a.Config().Set(w.ctx, "changed", nil, coord.IfVersion(stale))), coord.ErrConflict)
		require.Greater(w, w.set(a, "changed", "3", coord.IfVersion(current)), current)
		require.ErrorIs(w, errOf(a.Config().Set(w.ctx, "changed", nil, coord.IfVersion(current))), coord.ErrConflict)
		w.advance(migrate.New)
		require.NoError(w, must(w.plain(destination, "plain"))(w).Config().Delete(w.ctx, "kept", coord.IfVersion(kept)))
	})
}

func TestWatchesGoOnWithNoFalseEvent(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.client("a"), w.client("b")
		w.set(a, "d/k", "old")
		w.set(a, "d/still", "")
		key, absent := record(w, b.Config().Watch(w.ctx, "d/k")), record(w, b.Config().Watch(w.ctx, "absent"))
		tree, empty := record(w, b.Config().WatchTree(w.ctx, "d")), record(w, b.Config().WatchTree(w.ctx, "empty"))
		require.Equal(w, []int{1, 1, 1, 1}, []int{len(key()), len(absent()), len(tree()), len(empty())})
		w.afterEachStep(func(phase migrate.Phase) {
			require.Empty(w, slices.Concat(key(), absent()), phase)
			require.Empty(w, slices.Concat(tree(), empty()), phase)
			want := []coord.Event{{Kind: coord.Changed, Entry: coord.Entry{Key: "d/k", Value: []byte(phase), Version: w.set(a, "d/k", string(phase))}}}
			require.Equal(w, want, key())
			require.Equal(w, [][]coord.Event{want}, tree())
		})
	})
}

func TestWatchThatMissedTheLastChangesInTheSourceReportsThem(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.client("a"), w.client("b")
		w.set(a, "d/gone", "")
		tree := record(w, b.Config().WatchTree(w.ctx, "d"))
		tree()
		b.setCut(source, true)
		require.NoError(w, a.Config().Delete(w.ctx, "d/gone"))
		version := w.set(a, "d/new", "v")
		w.advance(migrate.Switched)
		require.Equal(w, [][]coord.Event{{
			{Kind: coord.Deleted, Entry: coord.Entry{Key: "d/gone"}},
			{Kind: coord.Created, Entry: coord.Entry{Key: "d/new", Value: []byte("v"), Version: version}},
		}}, tree())
	})
}

// takeAll acknowledges what is ready.
func (w *world) takeAll(queue coord.Queue) (bodies []string) {
	w.Helper()
	for range must(queue.Stats(w.ctx))(w).Ready {
		d := must(queue.Take(w.ctx))(w)
		bodies = append(bodies, string(d.Body()))
		require.NoError(w, d.Ack(w.ctx))
	}
	return bodies
}

func TestQueueKeepsItsOrder(t *testing.T) {
	inWorld(t, func(w *world) {
		queue := w.client("a").Queue("q")
		var urgent, usual []string
		put := func(phase migrate.Phase) {
			var bodies [][]byte
			for i := range 150 {
				usual = append(usual, name(string(phase), i))
				bodies = append(bodies, []byte(usual[len(usual)-1]))
			}
			must(queue.PutAll(w.ctx, bodies))(w)
			urgent = append(urgent, "urgent in "+string(phase))
			require.NoError(w, queue.Put(w.ctx, []byte(urgent[len(urgent)-1]), coord.Priority(-1)))
		}
		put(migrate.Old)
		w.afterEachStep(put)
		var got []string
		for _, d := range must(queue.TakeUpTo(w.ctx, 1000))(w) {
			got = append(got, string(d.Body()))
		}
		require.Equal(w, append(urgent, usual...), got)
	})
}

func TestQueueKeepsAttemptsDueTimesAndDeadLetters(t *testing.T) {
	inWorld(t, func(w *world) {
		queue := w.client("a").Queue("q")
		nacked := func(body string, opts ...coord.NackOption) string {
			require.NoError(w, queue.Put(w.ctx, []byte(body)))
			d := must(queue.Take(w.ctx))(w)
			require.NoError(w, d.Nack(w.ctx, opts...))
			return d.ID()
		}
		start := time.Now()
		require.NoError(w, queue.Put(w.ctx, []byte("delayed"), coord.Delay(time.Minute)))
		nacked("dead", coord.Bury("poison"))
		nacked("put off", coord.After(2*time.Minute))
		retried := nacked("retried")
		dead := record(w, queue.Dead(w.ctx))()
		require.Len(w, dead, 1)
		w.afterEachStep(func(phase migrate.Phase) {
			require.Equal(w, coord.QueueStats{Ready: 1, Delayed: 2, Dead: 1}, must(queue.Stats(w.ctx))(w), phase)
			require.Equal(w, dead, record(w, queue.Dead(w.ctx))(), phase)
		})
		for i, want := range []struct {
			body    string
			attempt int
		}{{"retried", 2}, {"delayed", 1}, {"put off", 2}} {
			d := must(queue.Take(w.ctx))(w)
			require.Equal(w, []any{want.body, want.attempt}, []any{string(d.Body()), d.Attempt()})
			if i == 0 {
				require.Equal(w, retried, d.ID())
			} else {
				require.WithinDuration(w, start.Add(time.Duration(i)*time.Minute), time.Now(), ttl/10)
			}
			require.NoError(w, d.Ack(w.ctx))
		}
		require.NoError(w, queue.Redrive(w.ctx, dead[0].ID))
		require.Equal(w, []string{"dead"}, w.takeAll(queue))
	})
}

func TestDeliveryTakenBeforeTheSwitchIsSettledAfterIt(t *testing.T) {
	for _, phase := range []migrate.Phase{migrate.Switched, migrate.New} {
		t.Run(string(phase), func(t *testing.T) {
			inWorld(t, func(w *world) {
				a, doomed := w.client("a"), w.client("doomed")
				queue, other := a.Queue("q"), w.client("b").Queue("q")
				for _, body := range []string{"acked", "acked with", "others", "nacked", "buried", "orphaned", "timed out"} {
					require.NoError(w, queue.Put(w.ctx, []byte(body)))
				}
				ds := must(queue.TakeUpTo(w.ctx, 5))(w)
				orphan := must(doomed.Queue("q").Take(w.ctx))(w)
				late := must(a.Queue("q", coord.AckTimeout(time.Minute)).Take(w.ctx))(w)
				w.advance(phase)
				require.Equal(w, coord.QueueStats{Taken: 7}, must(other.Stats(w.ctx))(w))
				for _, d := range append(ds, orphan, late) {
					require.NoError(w, d.Context().Err())
				}
				require.NoError(w, ds[0].Ack(w.ctx))
				require.NoError(w, queue.AckAll(w.ctx, ds[1:3]))
				require.NoError(w, ds[3].Nack(w.ctx))
				require.NoError(w, ds[4].Nack(w.ctx, coord.Bury("poison")))
				doomed.kill()
				_, _, inDanger := backend.Deadline(orphan.Context())
				require.True(w, inDanger)
				for _, before := range []coord.Delivery{ds[3], orphan, late} {
					d := must(other.Take(w.ctx))(w)
					require.Error(w, before.Context().Err())
					require.Equal(w, []any{before.ID(), before.Body(), 2}, []any{d.ID(), d.Body(), d.Attempt()})
					require.NoError(w, d.Ack(w.ctx))
				}
				require.ErrorIs(w, late.Ack(w.ctx), coord.ErrLost)
				require.Equal(w, coord.QueueStats{Dead: 1}, must(other.Stats(w.ctx))(w))
			})
		})
	}
}

func TestWaitingTakeGoesOn(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.client("a"), w.client("b")
		taken := make(chan coord.Delivery, 1)
		w.tasks.Go(func() {
			d, err := a.Queue("q").Take(w.ctx)
			assert.NoError(w, err)
			taken <- d
		})
		w.advance(migrate.New)
		require.NoError(w, b.Queue("q").Put(w.ctx, []byte("item")))
		require.NoError(w, (<-taken).Ack(w.ctx))
	})
}

func TestSpacesMoveAndStayApart(t *testing.T) {
	for _, layouts := range [][2]string{{"", ""}, {"curator", ""}, {"kazoo", "etcd"}} {
		t.Run(layouts[0]+" to "+layouts[1], func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.configs[source].Layout, w.configs[destination].Layout = layouts[0], layouts[1]
				a := w.client("a")
				spaces := []coord.Client{a.Space("x"), a.Space("y"), a.Space("x").Space("y")}
				w.set(a, "d/k", "root")
				var before [][3]int64
				var taken []coord.Delivery
				for i, space := range spaces {
					w.set(space, "d/k", name("space", i))
					must(space.Queue("q").PutAll(w.ctx, [][]byte{nil, []byte(name("space", i))}))(w)
					before, taken = append(before, w.issue(space)), append(taken, must(space.Queue("q").Take(w.ctx))(w))
				}
				require.NoError(w, w.newParty("operator").advance(w.ctx, migrate.AdvanceOptions{To: migrate.New, NoForeignClients: true}))
				require.Equal(w, "root", w.get(a, "d/k"))
				for i, space := range spaces {
					require.Equal(w, name("space", i), w.get(space, "d/k"))
					require.NoError(w, taken[i].Ack(w.ctx))
					require.Equal(w, []string{name("space", i)}, w.takeAll(space.Queue("q")))
					w.requireRising([][3]int64{before[i], w.issue(space)})
				}
			})
		})
	}
}

func TestPatternsGoOn(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.client("a"), w.client("b")
		raised := must(patterns.NewBarrier(a, "b").Raise(w.ctx))(w)
		passed, left := make(chan error, 1), make(chan error, 1)
		w.tasks.Go(func() { passed <- patterns.NewBarrier(b, "b").Wait(w.ctx) })
		w.tasks.Go(func() {
			round, err := patterns.NewDoubleBarrier(b, "d", 2).Enter(w.ctx)
			if err == nil {
				err = round.Leave(w.ctx)
			}
			left <- err
		})
		round := must(patterns.NewDoubleBarrier(a, "d", 2).Enter(w.ctx))(w)

		counting, stop := context.WithCancel(w.ctx)
		defer stop()
		added := make(chan int64, 2)
		for _, c := range []client{a, b} {
			w.tasks.Go(func() {
				var n int64
				for counter := patterns.NewCounter(c, "c"); counting.Err() == nil && assert.NoError(w, errOf(counter.Add(w.ctx, 1))); n++ {
					time.Sleep(ttl / 400)
				}
				added <- n
			})
		}
		w.afterEachStep(func(phase migrate.Phase) {
			require.Empty(w, passed, phase)
			require.Empty(w, left, phase)
		})
		stop()
		require.Equal(w, <-added+<-added, must(patterns.NewCounter(a, "c").Get(w.ctx))(w))
		require.NoError(w, raised.Lower(w.ctx))
		require.NoError(w, <-passed)
		require.NoError(w, round.Leave(w.ctx))
		require.NoError(w, <-left)
	})
}
