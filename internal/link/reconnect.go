package link

import (
	"context"
	"errors"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

// keepSession replaces each session that ends, until Close.
func (l *Link) keepSession(s *Session) {
	for s != nil {
		l.Go(s.followGuard)
		<-s.ctx.Done()
		if errors.Is(context.Cause(s.ctx), coord.ErrClosed) {
			s.close(l.TTL / 3)
			return
		}
		l.Notify(coord.SessionLost, l.String())
		// Ending it in the store now would take away the holders' time to stop.
		s.close(0)
		s = l.reconnect()
	}
}

// reconnect returns nil only after Close.
func (l *Link) reconnect() *Session {
	for {
		s, err := l.connect(l.ctx)
		l.mu.Lock()
		closed := l.ctx.Err() != nil
		if l.failure = err; err == nil && !closed {
			l.session, l.reconnected = s, time.Now()
		}
		close(l.changed)
		l.changed = make(chan struct{})
		l.mu.Unlock()

		switch {
		case closed && err == nil:
			s.close(l.TTL / 3)
			return nil
		case closed:
			return nil
		case err == nil:
			return s
		}
		l.Logger.Warn("no new session yet", "store", l.String(), "error", err)
		Sleep(l.ctx, l.TTL/10)
	}
}

// lastWord is the time that a cancelled connect takes to remove its presence node,
// for which a migration would wait.
const lastWord = 100 * time.Millisecond

// connect tries for one ttl to get a session that is present under the root.
func (l *Link) connect(ctx context.Context) (*Session, error) {
	ctx, cancel := context.WithTimeout(ctx, l.TTL)
	defer cancel()
	for {
		s := newSession(l)
		raw, err := l.store.Connect(ctx, backend.SessionConfig{
			Root: l.Root, Private: l.Private, Filler: l.Filler, TTL: l.TTL, Logger: l.Logger, OnConnection: s.setConnected,
		})
		if err != nil {
			return nil, err
		}
		s.attach(raw)
		if err = s.announce(ctx); err == nil {
			l.Notify(coord.Connected, l.String())
			return s, nil
		}
		if ctx.Err() != nil {
			s.close(min(l.TTL/3, lastWord))
			return nil, errors.Join(errors.New("the store gave a session but did not answer"), ctx.Err())
		}
		s.close(l.TTL / 3)
		if !errors.Is(err, ErrAgain) && !errors.Is(err, backend.ErrInDoubt) {
			return nil, err
		}
	}
}

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
