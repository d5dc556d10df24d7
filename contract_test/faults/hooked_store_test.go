package faults

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/backend/etcd"
	"github.com/coordkit/coordkit/backend/zk"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/recipes"
)

// A hookedStore lets a test stand between the recipes and a real store, one call at a time.
type hookedStore struct {
	backend.Store
	hooks atomic.Pointer[hooks]
}

type hooks struct {
	// commit, if set, takes the place of Commit.
	commit func(ctx context.Context, s backend.Session, txn backend.Txn) (backend.Result, error)
	// step, if set, is called before and after each call of a session, and after each update of a watch.
	step func(ctx context.Context)
}

func newHookedStore(t *testing.T, a address) *hookedStore {
	store := &hookedStore{}
	if store.hooks.Store(&hooks{}); a.isZooKeeper() {
		store.Store = got(zk.New(zk.Config{Hosts: a.Hosts}))(t)
	} else {
		store.Store = got(etcd.New(etcd.Config{Hosts: a.Hosts}))(t)
	}
	return store
}

func (h *hookedStore) connect(t *testing.T, a address) (coord.Client, error) {
	c, err := recipes.New(t.Context(), h, recipes.Config{Root: a.Root, TTL: a.TTL, Logger: warnings(t)})
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { c.Close() })
	return c, nil
}

func (h *hookedStore) Connect(ctx context.Context, cfg backend.SessionConfig) (backend.Session, error) {
	s, err := h.Store.Connect(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return hookedSession{s, h}, nil
}

type hookedSession struct {
	backend.Session
	store *hookedStore
}

func (s hookedSession) step(ctx context.Context) {
	if step := s.store.hooks.Load().step; step != nil {
		step(ctx)
	}
}

func (s hookedSession) Commit(ctx context.Context, txn backend.Txn) (backend.Result, error) {
	if commit := s.store.hooks.Load().commit; commit != nil {
		return commit(ctx, s.Session, txn)
	}
	s.step(ctx)
	defer s.step(ctx)
	return s.Session.Commit(ctx, txn)
}

func (s hookedSession) Read(ctx context.Context, queries ...backend.Query) ([][]backend.Node, error) {
	s.step(ctx)
	defer s.step(ctx)
	return s.Session.Read(ctx, queries...)
}

func (s hookedSession) Await(ctx context.Context, w backend.Wait) (backend.Gone, error) {
	s.step(ctx)
	defer s.step(ctx)
	return s.Session.Await(ctx, w)
}

func (s hookedSession) Watch(ctx context.Context, q backend.Query, update func(backend.Update)) error {
	s.step(ctx)
	return s.Session.Watch(ctx, q, func(u backend.Update) {
		update(u)
		s.step(ctx)
	})
}
