package memory

import (
	"context"
	"errors"
	"time"

	"github.com/coordkit/coordkit/backend"
)

var (
	errExpired  = errors.New("the store expired the session")
	errRestored = errors.New("the store was restored")
)

type session struct {
	wire  *Wire
	store *Store
	cfg   backend.SessionConfig
	id    string
	lease *backend.Lease

	// The store's mutex guards these.
	owned  map[string]struct{}
	expiry *time.Timer
}

func (s *session) ID() string { return s.id }

func (s *session) Context() context.Context { return s.lease.Context() }

// lock takes the store's mutex for a session that is alive and connected.
func (s *session) lock(ctx context.Context) error {
	if err := s.wire.lock(ctx, s.Context().Done()); err != nil {
		return err
	}
	if s.Context().Err() != nil {
		s.store.mu.Unlock()
		return errSessionEnded
	}
	return nil
}

func (s *session) Close(ctx context.Context) error {
	if s.lock(ctx) == nil {
		defer s.store.mu.Unlock()
		s.expireLocked(nil)
		return nil
	}
	s.lease.End(nil)
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	s.startExpiry()
	return nil
}

// startExpiry is what a server does when it stops hearing from a session.
func (s *session) startExpiry() {
	if _, known := s.store.sessions[s.id]; !known || s.expiry != nil {
		return
	}
	s.expiry = time.AfterFunc(s.cfg.TTL, func() {
		s.store.mu.Lock()
		defer s.store.mu.Unlock()
		s.expireLocked(errExpired)
	})
}

func (s *session) expireLocked(reason error) {
	s.lease.End(reason)
	if s.expiry != nil {
		s.expiry.Stop()
	}
	if _, known := s.store.sessions[s.id]; !known {
		return
	}
	delete(s.store.sessions, s.id)
	s.store.rev++
	for path := range s.owned {
		s.store.remove(path, false)
	}
}
