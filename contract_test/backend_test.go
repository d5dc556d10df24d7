package contract_test

import (
	"errors"
	"fmt"
	"log/slog"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/backend/memory"
	"github.com/coordkit/coordkit/testserver"
)

// A rawSession is for the parts of backend's contract that no recipe reaches on demand.
type rawSession struct {
	backend.Session
	t    *testing.T
	root string
}

func eachBackend(t *testing.T, test func(*testing.T, rawSession)) {
	run := func(t *testing.T, store backend.Store, root string) {
		session, err := store.Connect(t.Context(), backend.SessionConfig{
			Root: root, Private: root + "/_coordkit", TTL: time.Minute, Logger: slog.New(slog.DiscardHandler), OnConnection: func(bool) {},
		})
		require.NoError(t, err)
		defer session.Close(t.Context())
		s := rawSession{session, t, root}
		_, err = s.Commit(t.Context(), backend.Txn{Ops: []backend.Op{{Kind: backend.Put, Path: root + "/clock"}}})
		require.NoError(t, err)
		test(t, s)
	}
	t.Run("memory", func(t *testing.T) { run(t, memory.New(), "/root") })
	eachServer(t, func(t *testing.T, server *testserver.Server) {
		store, err := storeAt(server.Kind(), server.Endpoints()...)
		require.NoError(t, err)
		run(t, store, "/"+path.Base(server.URL()))
	})
}

// commit adds a Put, so that the result has a revision.
func (s rawSession) commit(txn backend.Txn) (backend.Result, error) {
	txn.Ops = append(txn.Ops, backend.Op{Kind: backend.Put, Path: s.root + "/clock"})
	require.True(s.t, txn.Load().Fits())
	return s.Commit(s.t.Context(), txn)
}

// seat appends to the line, and returns the new node.
func (s rawSession) seat(name string, afterHandOff bool) backend.Node {
	line := backend.Query{Path: s.root + "/line", Depth: backend.Children}
	op := backend.Op{Kind: backend.Append, Path: line.Path + "/" + name, Ephemeral: true, HandOff: afterHandOff}
	result, err := s.commit(backend.Txn{Ops: []backend.Op{op}, Reads: []backend.Query{line}})
	require.NoError(s.t, err)
	return result.Reads[0][len(result.Reads[0])-1]
}

func (s rawSession) vacate(seat backend.Node, handOff bool) error {
	_, err := s.commit(backend.Txn{Ops: []backend.Op{{Kind: backend.Delete, Path: seat.Path, If: backend.MadeAt(seat.Created), HandOff: handOff}}})
	return err
}

func TestTheLargestTxnsAreAppliedWholeOrNotAtAll(t *testing.T) {
	for _, size := range []struct{ conditions, appends, reads int }{
		{backend.MaxSteps - 1, 0, 0},
		{0, backend.MaxBulkSteps - 2, 1},
		{backend.MaxBulkConditions, 240, backend.MaxBulkSteps - backend.MaxBulkConditions - 241},
	} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			eachBackend(t, func(t *testing.T, s rawSession) {
				txn, all := backend.Txn{ReadOnConflict: true}, backend.Query{Path: s.root + "/all", Depth: backend.Children}
				for i := range size.conditions {
					txn.Ops = append(txn.Ops, backend.Op{Kind: backend.Put, Path: fmt.Sprint(all.Path, "/key", i), If: backend.Absent()})
				}
				for i := range size.appends {
					txn.Ops = append(txn.Ops, backend.Op{Kind: backend.Append, Path: fmt.Sprint(all.Path, "/item", i, "-")})
				}
				for range size.reads {
					txn.Reads = append(txn.Reads, backend.Query{Path: s.root + "/clock"})
				}
				result, err := s.commit(txn)
				require.NoError(t, err)
				require.Len(t, result.Reads, size.reads)
				for _, nodes := range result.Reads {
					assert.Equal(t, result.Rev, nodes[0].Rev)
				}
				if size.conditions > 0 {
					for i := range size.conditions - 1 { // so that only the last fails
						txn.Ops[i].Path += "-again"
					}
					_, err := s.commit(txn)
					var conflict *backend.Conflict
					require.ErrorAs(t, err, &conflict)
					assert.Equal(t, []int{size.conditions - 1}, conflict.Ops)
					assert.Len(t, conflict.Reads, size.reads)
				}
				stored, err := s.Read(t.Context(), all)
				require.NoError(t, err)
				assert.Len(t, stored[0], size.conditions+size.appends)
			})
		})
	}
}

func TestASeatIsNotMistakenForAnEarlierOneOfItsName(t *testing.T) {
	eachBackend(t, func(t *testing.T, s rawSession) {
		first := s.seat("a-", false)
		require.NoError(t, s.vacate(first, true))
		second := s.seat("a-", true)
		assert.Equal(t, &backend.Conflict{Ops: []int{0}}, withoutReads(s.vacate(first, true)), "a late copy of the release")

		waiter := s.seat("b-", false)
		wait := backend.Wait{Own: waiter.Path, Ahead: []string{second.Path}, HandOff: true}
		require.NoError(t, s.vacate(second, false))
		gone, err := s.Await(t.Context(), wait)
		require.NoError(t, err)
		assert.Equal(t, backend.Gone{Path: second.Path}, gone, "the first one's hand-off must not count")

		s.seat("a-", false)
		gone, err = s.Await(t.Context(), wait)
		require.NoError(t, err)
		assert.Equal(t, backend.Gone{Path: second.Path}, gone, "one that is behind now is not waited for")
	})
}

func TestABrokenFenceIsNamedBeforeALaterCondition(t *testing.T) {
	eachBackend(t, func(t *testing.T, s rawSession) {
		seat := s.seat("a-", false)
		require.NoError(t, s.vacate(seat, false))
		for _, stale := range []backend.Condition{backend.AtRev(seat.Created), backend.Absent(), backend.AtVersion(99)} {
			_, err := s.Commit(t.Context(), backend.Txn{Ops: []backend.Op{
				{Kind: backend.Check, Path: seat.Path, If: backend.MadeAt(seat.Created)},
				{Kind: backend.Put, Path: s.root + "/clock", If: stale},
			}})
			var conflict *backend.Conflict
			require.ErrorAs(t, err, &conflict)
			assert.Equal(t, 0, conflict.Ops[0], stale)
		}
	})
}

func withoutReads(err error) error {
	var conflict *backend.Conflict
	if errors.As(err, &conflict) {
		conflict.Reads = nil
	}
	return err
}
