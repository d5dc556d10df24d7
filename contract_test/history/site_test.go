package history_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/backend/memory"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/recipes"
)

// A site is a store with a client, and with a vandal who writes nodes directly.
type site struct {
	*testing.T
	coord.Client
	// ctx ends, so that a call that is stuck fails.
	ctx    context.Context
	store  *memory.Store
	vandal backend.Session
	logger *slog.Logger
	log    strings.Builder
}

func (s *site) logged() string {
	synctest.Wait()
	return s.log.String()
}

func atSite(t *testing.T, test func(*site)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		s := &site{T: t, ctx: ctx, store: memory.New()}
		s.logger = slog.New(slog.NewTextHandler(&s.log, nil))
		var err error
		s.vandal, err = s.store.Connect(ctx, backend.SessionConfig{TTL: time.Hour, Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		s.Client = s.newClient(s.store)
		test(s)
	})
}

// withEachGarbage runs test with data that no node of coordkit's holds.
func withEachGarbage(t *testing.T, test func(s *site, garbage string)) {
	for _, garbage := range []string{"", "\xff\x00junk", "[1]", "{\"a\":\n", `"text"` + "\n"} {
		t.Run(fmt.Sprintf("%+q", garbage), func(t *testing.T) { atSite(t, func(s *site) { test(s, garbage) }) })
	}
}

func (s *site) open(store backend.Store) (*recipes.Client, error) {
	return recipes.New(s.ctx, store, recipes.Config{Root: "/app", Logger: s.logger})
}

func (s *site) newClient(store backend.Store) coord.Client {
	client, err := s.open(store)
	require.NoError(s, err)
	s.Cleanup(func() { client.Close() })
	return client
}

func (s *site) commit(op backend.Op) string {
	_, err := s.vandal.Commit(s.ctx, backend.Txn{Ops: []backend.Op{op}})
	require.NoError(s, err)
	synctest.Wait()
	return op.Path
}

func (s *site) plant(path, data string) string {
	return s.commit(backend.Op{Kind: backend.Put, Path: path, Data: []byte(data)})
}

func (s *site) remove(path string) { s.commit(backend.Op{Kind: backend.Delete, Path: path}) }

// find returns the oldest node whose path has part.
func (s *site) find(part string) string {
	nodes := s.store.Nodes()
	at := slices.IndexFunc(nodes, func(n backend.Node) bool { return strings.Contains(n.Path, part) })
	require.GreaterOrEqual(s, at, 0, "no node has %q", part)
	return nodes[at].Path
}

func (s *site) requireNamed(path string, errs ...error) {
	s.Helper()
	for i, err := range errs {
		require.ErrorIs(s, err, coord.ErrInvalid, "call %d", i)
		require.ErrorContains(s, err, path, "call %d", i)
	}
}

func errOf[T any](_ T, err error) error { return err }

func lastErr[T any](items func(func(T, error) bool)) (last error) {
	for _, err := range items {
		last = err
	}
	return last
}

func (s *site) put(bodies ...string) {
	for _, body := range bodies {
		require.NoError(s, s.Queue("q").Put(s.ctx, []byte(body)))
	}
}

// requireFlow has a new client take the items in line, and one that is put now.
func (s *site) requireFlow(bodies ...string) {
	s.Helper()
	s.put("later")
	queue := s.newClient(s.store).Queue("q")
	for _, body := range append(bodies, "later") {
		d, err := queue.Take(s.ctx)
		require.NoError(s, err, "waiting for %q", body)
		require.Equal(s, body, string(d.Body()))
		require.NoError(s, d.Ack(s.ctx))
	}
}

func (s *site) takeAndNack(opts ...coord.NackOption) {
	d, err := s.Queue("q").Take(s.ctx)
	require.NoError(s, err)
	require.NoError(s, d.Nack(s.ctx, opts...))
}
