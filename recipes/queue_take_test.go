package recipes_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/backend/memory"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/recipes"
)

// A relistingSession watches as ZooKeeper does: an event makes it list again, and a
// listing of names has no revisions. Reads and listings wait for their gates.
type relistingSession struct {
	backend.Session
	*gates
}

type gates struct{ reads, listings atomic.Pointer[chan struct{}] }

func passGate(gate *chan struct{}) {
	if gate != nil {
		<-*gate
	}
}

func (s relistingSession) Read(ctx context.Context, queries ...backend.Query) ([][]backend.Node, error) {
	passGate(s.reads.Load())
	return s.Session.Read(ctx, queries...)
}

func (s relistingSession) Watch(ctx context.Context, q backend.Query, update func(backend.Update)) error {
	if q.Detail != backend.Names {
		return s.Session.Watch(ctx, q, update)
	}
	return s.Session.Watch(ctx, q, func(backend.Update) {
		passGate(s.listings.Load())
		answers, err := s.Session.Read(ctx, q)
		if err != nil {
			return
		}
		u := backend.Update{Reset: true}
		for _, n := range answers[0] {
			u.Nodes = append(u.Nodes, backend.Node{Path: n.Path, Rank: n.Rank})
		}
		update(u)
	})
}

func TestATakerWakesForAClaimThatCameAndWentBetweenTwoListings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, store := t.Context(), memory.New()
		queueOn := func(store backend.Store) coord.Queue {
			c, err := recipes.New(ctx, store, recipes.Config{Root: "/test"})
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, c.Close()) })
			return c.Queue("q")
		}
		slow := &gates{}
		relisting := wrappedStore{store, func(s backend.Session) backend.Session { return relistingSession{s, slow} }}
		rival, waiter := queueOn(store), queueOn(relisting)

		// The item has its state node from here on, so only the claim's name comes and goes.
		require.NoError(t, rival.Put(ctx, []byte("item")))
		d, err := rival.Take(ctx)
		require.NoError(t, err)
		require.NoError(t, d.Nack(ctx, coord.After(time.Second)))

		taken := make(chan error, 1)
		go func() {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			_, err := waiter.Take(ctx)
			taken <- err
		}()
		synctest.Wait()

		reads, listings := make(chan struct{}), make(chan struct{})
		slow.reads.Store(&reads)
		slow.listings.Store(&listings)
		d, err = rival.Take(ctx)
		require.NoError(t, err)
		close(reads) // the waiter finds the rival's claim
		synctest.Wait()
		require.NoError(t, d.Nack(ctx))
		close(listings) // its watch does not
		require.NoError(t, <-taken)
	})
}
