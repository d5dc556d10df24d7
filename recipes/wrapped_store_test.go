package recipes_test

import (
	"context"

	"github.com/coordkit/coordkit/backend"
)

// A wrappedStore lets a test stand between a client and each of its sessions.
type wrappedStore struct {
	backend.Store
	wrap func(backend.Session) backend.Session
}

func (s wrappedStore) Connect(ctx context.Context, cfg backend.SessionConfig) (backend.Session, error) {
	session, err := s.Store.Connect(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return s.wrap(session), nil
}

// A commitHook takes the place of Commit. send is the store's own.
type commitHook func(txn backend.Txn, send func() (backend.Result, error)) (backend.Result, error)

type hookedSession struct {
	backend.Session
	hook commitHook
}

func (s hookedSession) Commit(ctx context.Context, txn backend.Txn) (backend.Result, error) {
	return s.hook(txn, func() (backend.Result, error) { return s.Session.Commit(ctx, txn) })
}

func onCommit(store backend.Store, hook commitHook) backend.Store {
	return wrappedStore{store, func(s backend.Session) backend.Session { return hookedSession{s, hook} }}
}
