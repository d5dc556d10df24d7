package migrate_test

import (
	"context"
	"slices"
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

func TestAdvanceTakesOneStepAndEachCanBeRepeated(t *testing.T) {
	inWorld(t, func(w *world) {
		w.client("a")
		for _, phase := range steps {
			require.NoError(w, w.tryAdvance(""))
			require.Equal(w, phase, w.status().Phase)
			w.advance(phase)
		}
		require.NoError(w, w.tryAdvance(""))
		require.ErrorIs(w, w.tryAdvance(migrate.Both), coord.ErrInvalid)
		require.ErrorIs(w, w.tryAdvance(migrate.Sealed), coord.ErrInvalid)
	})
}

func TestAdvanceThatIsStoppedInTheCopyAndRepeatedDoesNotSwitch(t *testing.T) {
	inWorld(t, func(w *world) {
		must(w.client("a").Queue("q").PutAll(w.ctx, make([][]byte, 1000)))(w)
		ctx, stop := context.WithCancel(w.ctx)
		defer stop()
		require.ErrorIs(w, w.newParty("operator").advance(ctx, migrate.AdvanceOptions{Progress: func(p migrate.Progress) {
			if p.Copied > 0 {
				stop()
			}
		}}), context.Canceled)
		require.NotEmpty(w, w.verify().Differences)
		require.NoError(w, w.tryAdvance(""))
		require.Equal(w, migrate.Both, w.status().Phase)
		require.Empty(w, w.verify().Differences)
	})
}

func TestPlainClientsOfTheSourceAreSafeAndBlockTheSeal(t *testing.T) {
	inWorld(t, func(w *world) {
		a, plain := w.client("a"), must(w.plain(source, "legacy"))(w)
		theirs, ours := must(plain.Lock("theirs").Acquire(w.ctx))(w), must(a.Lock("ours").Acquire(w.ctx))(w)
		must(plain.Registry().Register(w.ctx, "s", coord.Instance{ID: "legacy"}))(w)
		w.advance(migrate.Both)
		require.ErrorIs(w, errOf(a.Lock("theirs").TryAcquire(w.ctx)), coord.ErrHeld)
		require.ErrorIs(w, errOf(plain.Lock("ours").TryAcquire(w.ctx)), coord.ErrHeld)
		require.Len(w, must(a.Registry().Instances(w.ctx, "s"))(w), 1)

		err := w.tryAdvance(migrate.Switched)
		require.ErrorIs(w, err, migrate.ErrOldClients)
		require.ErrorContains(w, err, "legacy")
		require.Equal(w, []string{"legacy"}, w.status().Plain)
		require.NoError(w, theirs.Context().Err())
		w.set(plain, "k", "from the plain client")
		require.NoError(w, plain.Close())

		for _, phase := range steps[1:] {
			w.advance(phase)
			_, err = w.plain(source, "late")
			require.ErrorIs(w, err, coord.ErrDenied)
			require.ErrorContains(w, err, "mem:///new")
		}
		require.NoError(w, ours.Context().Err())
		require.Equal(w, "from the plain client", w.get(a, "k"))
	})
}

func TestPlainClientThatWasCutOffNeverTakesALockAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		plain := must(w.plain(source, "legacy"))(w)
		network := w.parties[0]
		network.setCut(source, true)
		time.Sleep(2 * ttl)
		w.advance(migrate.Switched)
		network.setCut(source, false)
		_, err := plain.Lock("l").Acquire(w.ctx)
		require.ErrorIs(w, err, coord.ErrDenied)
		require.ErrorContains(w, err, "mem:///new")
	})
}

func TestPlainClientsOfTheDestinationAreRefusedUntilNew(t *testing.T) {
	inWorld(t, func(w *world) {
		w.client("a")
		for _, phase := range steps {
			require.ErrorIs(w, errOf(w.plain(destination, "early")), coord.ErrDenied, "before", phase)
			w.advance(phase)
		}
		require.NoError(w, errOf(w.plain(destination, "in time")))
	})
}

func TestForeignClientsBlockTheSeal(t *testing.T) {
	inWorld(t, func(w *world) {
		w.configs[source].Layout = "curator"
		foreign, node := w.rawSession(source), "/old/l/_c_1-lock-"
		must(foreign.Commit(w.ctx, backend.Txn{Ops: []backend.Op{{Kind: backend.Append, Path: node, Ephemeral: true}}}))(w)
		w.advance(migrate.Both)
		confirmed := migrate.AdvanceOptions{NoForeignClients: true}
		err := w.newParty("operator").advance(w.ctx, confirmed)
		require.ErrorIs(w, err, migrate.ErrOldClients)
		require.ErrorContains(w, err, node)
		require.Len(w, w.verify().Foreign, 1)

		require.NoError(w, foreign.Close(w.ctx))
		require.ErrorIs(w, w.tryAdvance(migrate.Switched), migrate.ErrUnconfirmed)
		require.NoError(w, w.newParty("operator").advance(w.ctx, confirmed))
		require.Equal(w, migrate.Switched, w.status().Phase)
	})
}

func TestStepWaitsForAClientThatHasNotAcknowledged(t *testing.T) {
	inWorld(t, func(w *world) {
		w.client("ready")
		slow := w.client("slow")
		hold := must(slow.Lock("l").Acquire(w.ctx))(w)
		w.advance(migrate.Both)
		require.NoError(w, w.rollback())
		w.settle()
		slow.setCut(destination, true)
		var waitedFor []string
		brief, cancel := context.WithTimeout(w.ctx, ttl/2)
		defer cancel()
		err := w.newParty("operator").advance(brief, migrate.AdvanceOptions{To: migrate.New, Progress: func(p migrate.Progress) { waitedFor = p.WaitingFor }})
		require.ErrorContains(w, err, "slow")
		require.Equal(w, []string{"slow"}, waitedFor)
		status := w.status()
		require.Equal(w, []any{migrate.Both, []string{"ready"}, []string{"slow"}}, []any{status.Phase, status.Acknowledged, status.Waiting})
		slow.setCut(destination, false)
		w.advance(migrate.New)
		require.NoError(w, hold.Context().Err())
	})
}

func TestRollbackAndSecondTry(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.client("a")
		w.set(a, "deleted", "1")
		w.set(a, "changed", "1")
		require.NoError(w, a.Queue("q").Put(w.ctx, []byte("done")))
		w.advance(migrate.Both)

		w.setDown(destination, true)
		require.NoError(w, w.rollback(), "it needs only the source")
		time.Sleep(2 * ttl)
		require.NoError(w, w.rollback())
		require.NoError(w, a.Config().Delete(w.ctx, "deleted"))
		w.set(a, "changed", "2")
		require.Equal(w, []string{"done"}, w.takeAll(a.Queue("q")))
		require.NoError(w, a.Queue("q").Put(w.ctx, []byte("to do")))
		hold := must(a.Lock("l").Acquire(w.ctx))(w)
		w.setDown(destination, false)
		require.Equal(w, migrate.Old, w.status().Phase)

		for _, phase := range steps[1:] {
			w.advance(phase)
			require.ErrorIs(w, w.rollback(), migrate.ErrSwitched)
		}
		require.ErrorIs(w, errOf(a.Config().Get(w.ctx, "deleted")), coord.ErrNotFound)
		require.Equal(w, "2", w.get(a, "changed"))
		require.Equal(w, []string{"to do"}, w.takeAll(a.Queue("q")))
		require.NoError(w, hold.Context().Err())
	})
}

func TestRollbackKeepsHoldsAndFreesThemFromTheDestination(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.client("a")
		w.advance(migrate.Both)
		hold := must(a.Lock("l").Acquire(w.ctx))(w)
		require.NoError(w, w.rollback())
		w.settle()
		w.setDown(destination, true)
		time.Sleep(2 * ttl)
		require.NoError(w, hold.Context().Err())
		w.issue(w.client("newcomer"))
	})
}

func TestDestinationInUseIsRefused(t *testing.T) {
	for what, use := range map[string]func(*world, coord.Client){
		"other data": func(w *world, c coord.Client) {
			w.set(c, "theirs", "1")
			require.NoError(w, c.Close())
		},
		"in use by": func(*world, coord.Client) {},
	} {
		t.Run(what, func(t *testing.T) {
			inWorld(t, func(w *world) {
				use(w, must(w.plain(destination, "owner"))(w))
				w.issue(w.client("a"))
				err := w.tryAdvance(migrate.Both)
				require.ErrorIs(w, err, coord.ErrInvalid)
				require.ErrorContains(w, err, what)
				require.Equal(w, migrate.Old, w.status().Phase)
				w.issue(must(w.plain(destination, "owner again"))(w))
			})
		})
	}
}

func TestWrongEndsAreRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		w.advance(migrate.Both)
		wrongDestination := newWorld(w.T, w.stores, "/old", "/wrong")
		require.ErrorIs(w, errOf(wrongDestination.open("a")), coord.ErrInvalid)
		require.ErrorContains(w, wrongDestination.tryAdvance(migrate.New), "/new")
		otherSource := newWorld(w.T, w.stores, "/other", "/new")
		require.ErrorContains(w, otherSource.tryAdvance(migrate.Both), "another migration")
		same := newWorld(w.T, w.stores, "/same", "/same")
		same.stores[destination] = same.stores[source]
		require.ErrorContains(w, same.tryAdvance(migrate.Both), "same root")
		require.Equal(w, migrate.Both, w.status().Phase)
	})
}

func TestClientWithAnotherDestinationHoldsUpTheStepOrIsTold(t *testing.T) {
	inWorld(t, func(w *world) {
		elsewhere := newWorld(w.T, w.stores, "/old", "/wrong")
		stray := elsewhere.client("stray")
		w.settle()
		require.Equal(w, []string{"stray"}, w.status().Waiting)
		stray.setCut(source, true)
		w.advance(migrate.Switched)
		stray.setCut(source, false)
		require.ErrorContains(w, errOf(stray.Lock("l").Acquire(w.ctx)), "/new")
		require.ErrorContains(w, errOf(stray.Config().Set(w.ctx, "k", nil)), "/new")
	})
}

func TestTwoOperatorsAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.client("a")
		w.set(a, "k", "v")
		for _, phase := range steps {
			var operators sync.WaitGroup
			for range 2 {
				operators.Go(func() { assert.NoError(w, w.tryAdvance("")) })
			}
			operators.Wait()
			require.Equal(w, phase, w.status().Phase, "two who mean the same step take it once")
		}
		require.Equal(w, "v", w.get(a, "k"))
	})
}

func TestInNewTheSourceCanBeOffAndKeepsItsData(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.client("a")
		w.set(a, "k", "v")
		require.NoError(w, a.Queue("q").Put(w.ctx, []byte("item")))
		hold := must(a.Lock("l").Acquire(w.ctx))(w)
		data := func() []backend.Node {
			return slices.DeleteFunc(w.stores[source].Nodes(), func(n backend.Node) bool { return n.Owner != "" || strings.Contains(n.Path, "_coordkit") })
		}
		before := data()
		w.advance(migrate.New)
		w.setDown(source, true)
		time.Sleep(3 * ttl)
		require.NoError(w, hold.Release(w.ctx))
		began := time.Now()
		b := w.client("b")
		require.Equal(w, "v", w.get(b, "k"))
		require.Equal(w, []string{"item"}, w.takeAll(b.Queue("q")))
		w.requireRising([][3]int64{w.issue(a), w.issue(b)})
		require.Equal(w, migrate.New, w.status().Phase)
		require.NoError(w, b.Close())
		require.Less(w, time.Since(began), ttl/10, "nothing waits for the source")
		require.Equal(w, before, data())
	})
}

func TestAdvanceSaysThatItLeavesAnUnreadableNodeBehind(t *testing.T) {
	inWorld(t, func(w *world) {
		const node = "/old/queues/garbled"
		must(w.rawSession(source).Commit(w.ctx, backend.Txn{Ops: []backend.Op{{Kind: backend.Put, Path: node, Data: []byte("?")}}}))(w)
		var said string
		require.NoError(w, w.newParty("operator").advance(w.ctx, migrate.AdvanceOptions{Progress: func(p migrate.Progress) { said += p.Doing }}))
		require.Contains(w, said, node)
		require.Equal(w, []string{node}, w.verify().LeftBehind)
	})
}

func TestVerifyNamesDifferencesAndWhatIsLeftBehind(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.client("a")
		must(w.rawSession(source).Commit(w.ctx, backend.Txn{Ops: []backend.Op{{Kind: backend.Put, Path: "/old/stray", Data: []byte("?")}}}))(w)
		w.set(a, "changed", "1")
		w.set(a, "deleted", "1")
		w.advance(migrate.Both)
		require.Equal(w, migrate.Report{Compared: 2, Differences: []migrate.Difference{}, LeftBehind: []string{"/old/stray"}, Foreign: []string{}}, w.verify())
		w.set(a, "changed", "2")
		w.set(a, "made", "1")
		require.NoError(w, a.Config().Delete(w.ctx, "deleted"))
		require.Equal(w, []migrate.Difference{
			{Kind: "extra", Path: "/new/config/deleted"}, {Kind: "different", Path: "/old/config/changed"}, {Kind: "missing", Path: "/old/config/made"},
		}, w.verify().Differences)
		w.advance(migrate.Switched)
		require.Empty(w, w.verify().Differences)
	})
}
