package dial

import (
	"context"
	"errors"
	"sync"
	"time"
)

// ErrSessionEnded is what a backend's calls return once their session has ended.
var ErrSessionEnded = errors.New("the session has ended")

// A Conn is one connection of a session.
type Conn interface {
	// Lost is closed when the connection has ended.
	Lost() <-chan struct{}
}

// IsLost does not wait.
func IsLost(c Conn) bool {
	select {
	case <-c.Lost():
		return true
	default:
		return false
	}
}

// A Slot has the connection on which the server last accepted a session.
type Slot[C Conn] struct {
	session context.Context

	mu       sync.Mutex
	current  C
	filled   bool
	replaced chan struct{}
}

// NewSlot is empty, and serves until session ends.
func NewSlot[C Conn](session context.Context) *Slot[C] {
	return &Slot[C]{session: session, replaced: make(chan struct{})}
}

// Set replaces the connection.
func (s *Slot[C]) Set(c C) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.replaced)
	s.current, s.filled, s.replaced = c, true, make(chan struct{})
}

// Await waits for a connection that is not known to be lost.
func (s *Slot[C]) Await(ctx context.Context) (none C, err error) {
	for {
		s.mu.Lock()
		c, filled, replaced := s.current, s.filled, s.replaced
		s.mu.Unlock()
		switch {
		case s.session.Err() != nil:
			return none, ErrSessionEnded
		case ctx.Err() != nil:
			return none, ctx.Err()
		case filled && !IsLost(c):
			return c, nil
		}
		select {
		case <-replaced:
		case <-ctx.Done():
		case <-s.session.Done():
		}
	}
}

// Retry runs fn, which is safe to repeat, until it succeeds or final has an error for its failure.
func Retry[C Conn, T any](ctx context.Context, s *Slot[C], final func(error) error, fn func(C) (T, error)) (value T, err error) {
	for {
		c, err := s.Await(ctx)
		if err != nil {
			return value, err
		}
		if value, err = fn(c); err == nil {
			return value, nil
		}
		if err := final(err); err != nil {
			return value, err
		}
		select { // an error that does not break the connection must not make a tight loop
		case <-time.After(20 * time.Millisecond):
		case <-c.Lost():
		case <-ctx.Done():
		}
	}
}
