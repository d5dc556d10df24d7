package history_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/history/flaky"
)

// These pin interleavings that the random runs meet only now and then.

func TestTakeRidesOutASessionLostWhileTheIndexIsBuilt(t *testing.T) {
	atSite(t, func(s *site) {
		s.put("first")
		s.remove("/app/queues/q")
		wire := s.store.NewWire()
		network := flaky.New(wire, 1)
		queue := s.newClient(network).Queue("q")
		network.Plan(flaky.SlowRequest, 2*time.Second)
		time.AfterFunc(time.Second, wire.Expire)
		require.NoError(s, errOf(queue.Take(s.ctx)))
	})
}

func TestPutInDoubtBlamesTheLostSession(t *testing.T) {
	atSite(t, func(s *site) {
		wire := s.store.NewWire()
		slow := func(session backend.Session) backend.Session {
			return commitHook{session, func(ctx context.Context, txn backend.Txn) (backend.Result, error) {
				if !slices.ContainsFunc(txn.Ops, func(op backend.Op) bool { return op.Kind == backend.Append }) {
					return session.Commit(ctx, txn)
				}
				wire.Expire()
				time.Sleep(time.Millisecond) // the caller wakes before the write has finished
				return backend.Result{}, backend.ErrInDoubt
			}}
		}
		err := s.newClient(wrappedStore{wire, slow}).Queue("q").Put(s.ctx, nil)
		require.ErrorIs(s, err, coord.ErrUnknownOutcome)
		require.ErrorIs(s, err, coord.ErrLost)
	})
}
