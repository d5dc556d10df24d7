package migrate_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/migrate"
)

// Each fault strikes before and after each write of an operator that takes all steps.
func TestOperatorFailsAtEachOfItsWrites(t *testing.T) {
	for _, fault := range []struct {
		name   string
		strike func(w *world, operator *party, stop func())
	}{
		{"killed", func(_ *world, operator *party, stop func()) {
			operator.kill()
			stop()
		}},
		{"paused", func(*world, *party, func()) { time.Sleep(ttl) }},
		{"paused while another takes over", func(w *world, operator *party, _ func()) {
			operator.wires[source].Expire()
			assert.NoError(w, w.tryAdvance(migrate.New))
		}},
	} {
		t.Run(fault.name, func(t *testing.T) {
			t.Parallel()
			moment := 0
			for struck := true; struck && !t.Failed(); moment++ {
				inWorld(t, func(w *world) {
					check := w.keepBusy()
					operator := w.newParty("operator")
					ctx, stop := context.WithCancel(w.ctx)
					defer stop()
					reached := make(chan struct{})
					operator.atMoment(moment, func() {
						close(reached)
						fault.strike(w, operator, stop)
					})
					err := operator.advance(ctx, migrate.AdvanceOptions{To: migrate.New})
					select {
					case <-reached:
						time.Sleep(ttl) // the clients must get going with no help
					default:
						struck = false
						require.NoError(w, err)
					}
					w.advance(migrate.New)
					check()
				})
			}
			assert.Greater(t, moment, 40, "it ended at moment %d", moment)
		})
	}
}

// keepBusy holds a lock and a delivery, and counts in a key and a queue. The function
// that it returns checks that no call failed or paused for a ttl, and that all is there.
func (w *world) keepBusy() (check func()) {
	a := w.client("a")
	hold, queue := must(a.Lock("l").Acquire(w.ctx))(w), a.Queue("q")
	require.NoError(w, queue.Put(w.ctx, nil))
	delivery := must(queue.Take(w.ctx))(w)
	version := w.set(a, "count", "0")
	var put []string
	var writer sync.WaitGroup
	working, stop := context.WithCancel(w.ctx)
	writer.Go(func() {
		for pause := time.Millisecond; working.Err() == nil && !w.Failed(); pause = min(2*pause, ttl/8) {
			began, count := time.Now(), strconv.Itoa(len(put)+1)
			var err error
			version, err = a.Config().Set(w.ctx, "count", []byte(count), coord.IfVersion(version), coord.While(hold))
			assert.NoError(w, err)
			assert.NoError(w, queue.Put(w.ctx, []byte(count)))
			assert.Less(w, time.Since(began), ttl)
			put = append(put, count)
			time.Sleep(pause)
		}
	})
	w.Cleanup(func() {
		stop()
		writer.Wait()
	})
	return func() {
		stop()
		writer.Wait()
		plain := must(w.plain(destination, "plain"))(w)
		require.Equal(w, strconv.Itoa(len(put)), w.get(plain, "count"))
		require.NoError(w, delivery.Ack(w.ctx))
		require.Equal(w, put, w.takeAll(plain.Queue("q")))
		require.NoError(w, hold.Release(w.ctx))
	}
}

func TestSealIsLiftedInTimeWhenTheDestinationStalls(t *testing.T) {
	inWorld(t, func(w *world) {
		w.configs[source].TTL, w.configs[destination].TTL = 10*time.Second, 10*time.Second
		a := w.client("a")
		w.advance(migrate.Both)
		operator := w.newParty("operator")
		var stalled sync.Once
		var longest time.Duration
		w.change(func() {
			operator.onCommit = func(int) {
				if w.sealed() {
					stalled.Do(func() {
						operator.setCut(destination, true)
						w.tasks.Go(func() {
							began := time.Now()
							assert.NoError(w, errOf(a.Config().Set(w.ctx, "k", nil)))
							longest = time.Since(began)
							operator.setCut(destination, false)
						})
					})
				}
			}
		})
		require.NoError(w, operator.advance(w.ctx, migrate.AdvanceOptions{}))
		w.tasks.Wait()
		require.InDelta(w, 0.9, longest.Seconds(), 0.09)
	})
}

func (w *world) sealed() bool {
	return slices.ContainsFunc(w.stores[source].Nodes(), func(n backend.Node) bool {
		return strings.HasSuffix(n.Path, "/guard") && strings.Contains(string(n.Data), `"sealed"`)
	})
}
