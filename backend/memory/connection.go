package memory

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/coordkit/coordkit/backend"
)

// A Wire is one client's way to a Store. It is a backend.Store whose network
// can fail.
type Wire struct {
	store *Store
	// healed is not nil while the wire is cut. The store's mutex guards it.
	healed chan struct{}
}

// NewWire returns a whole wire to s.
func (s *Store) NewWire() *Wire { return &Wire{store: s} }

func (w *Wire) String() string { return w.store.String() }

// Connect waits while the wire is cut.
func (w *Wire) Connect(ctx context.Context, cfg backend.SessionConfig) (backend.Session, error) {
	if err := w.lock(ctx, nil); err != nil {
		return nil, fmt.Errorf("the wire is cut: %w", err)
	}
	defer w.store.mu.Unlock()
	w.store.lastID++
	sess := &session{
		wire:  w,
		store: w.store,
		cfg:   cfg,
		id:    strconv.FormatInt(w.store.lastID, 16),
		lease: backend.NewLease(cfg.Logger),
		owned: map[string]struct{}{},
	}
	w.store.sessions[sess.id] = sess
	return sess, nil
}

var errSessionEnded = errors.New("the session has ended")

// lock takes the store's mutex at a moment when the wire is whole.
func (w *Wire) lock(ctx context.Context, ended <-chan struct{}) error {
	for ctx.Err() == nil {
		w.store.mu.Lock()
		healed := w.healed
		if healed == nil {
			return nil
		}
		w.store.mu.Unlock()
		select {
		case <-healed:
		case <-ctx.Done():
		case <-ended:
			return errSessionEnded
		}
	}
	return ctx.Err()
}

// Cut stops all traffic. Sessions expire one ttl later, unless Heal comes first.
func (w *Wire) Cut() {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	if w.healed != nil {
		return
	}
	w.healed = make(chan struct{})
	w.eachSession(func(s *session) {
		if s.lease.Context().Err() == nil {
			s.cfg.OnConnection(false)
			s.lease.Renew(time.Now(), s.cfg.TTL)
		}
		s.startExpiry()
	})
}

// Heal undoes Cut.
func (w *Wire) Heal() {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	if w.healed == nil {
		return
	}
	w.eachSession(func(s *session) {
		s.lease.Suspend()
		if s.lease.Context().Err() == nil {
			s.expiry.Stop()
			s.expiry = nil
			s.cfg.OnConnection(true)
		}
	})
	close(w.healed)
	w.healed = nil
}

// Expire ends this wire's sessions now. Their holders are told first.
func (w *Wire) Expire() {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	w.eachSession(func(s *session) { s.expireLocked(errExpired) })
}

func (w *Wire) eachSession(fn func(*session)) {
	for _, s := range w.store.sessions {
		if s.wire == w {
			fn(s)
		}
	}
}
