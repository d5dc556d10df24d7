// Package link is what the recipes stand on: a client's lasting connection to a
// store. It replaces lost sessions, groups writes, finds out what became of a
// write whose reply was lost, and shares watches.
package link

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/flow"
)

// Config is complete: the caller has applied the defaults.
type Config struct {
	Root, Private string
	Filler        []byte
	TTL           time.Duration
	Identity      string
	Logger        *slog.Logger
	OnEvent       func(coord.Notice)
	// Policy is nil for a client that takes no part in a migration.
	Policy Policy
	// Operator marks a session that drives a migration and uses no recipe.
	Operator bool
}

// ErrAgain makes [Link.Do] call its function again. It is returned by a call
// that changed nothing because its session ended or the guard moved.
var ErrAgain = errors.New("try again")

// A Link has at most one live session at a time.
type Link struct {
	Config
	store   backend.Store
	ctx     context.Context
	cancel  context.CancelCauseFunc
	notices chan coord.Notice
	crew    *flow.Crew

	mu          sync.Mutex
	session     *Session
	failure     error         // why the last try for a new session failed
	changed     chan struct{} // closed when session or failure changes
	reconnected time.Time

	mirrorMu sync.Mutex
	mirrors  map[backend.Query]*mirror
}

// Open returns once there is a session, ctx has ended or a ttl has passed.
func Open(ctx context.Context, store backend.Store, cfg Config) (*Link, error) {
	l := &Link{
		Config:  cfg,
		store:   store,
		crew:    flow.NewCrew(),
		notices: make(chan coord.Notice, 1024),
		changed: make(chan struct{}),
		mirrors: map[backend.Query]*mirror{},
	}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	first, err := l.connect(ctx)
	if err != nil {
		l.cancel(coord.ErrClosed)
		return nil, fmt.Errorf("open %s: %w", l, err)
	}
	l.session = first
	if cfg.OnEvent != nil {
		// Close does not wait for this one, so that OnEvent may call Close.
		go l.deliverNotices()
	}
	l.Go(func() { l.keepSession(first) })
	return l, nil
}

func (l *Link) String() string { return l.store.String() + l.Root }

// Context ends with coord.ErrClosed.
func (l *Link) Context() context.Context { return l.ctx }

// Go starts a goroutine that Close waits for. fn returns soon after Close begins.
func (l *Link) Go(fn func()) { l.crew.Go(fn) }

// Close ends the Holds first and the session after them.
func (l *Link) Close() {
	l.mu.Lock()
	l.session.cancel(coord.ErrClosed)
	l.cancel(coord.ErrClosed)
	l.mu.Unlock()
	l.crew.Wait()
}

// Do calls fn with a live session whose guard admits the access, and again
// while fn returns [ErrAgain].
func (l *Link) Do(ctx context.Context, access Access, fn func(*Session, *Guard) error) error {
	for {
		s, err := l.live(ctx)
		if err != nil {
			return err
		}
		guard, err := s.Admit(access)
		if err != nil {
			return err
		}
		if err := fn(s, guard); !errors.Is(err, ErrAgain) {
			return err
		}
	}
}

// Read is Do with one Session.Read.
func (l *Link) Read(ctx context.Context, access Access, q backend.Query) (nodes []backend.Node, guard *Guard, err error) {
	err = l.Do(ctx, access, func(s *Session, g *Guard) (err error) {
		guard = g
		nodes, err = s.List(ctx, q)
		return err
	})
	return nodes, guard, err
}

func (l *Link) live(ctx context.Context) (*Session, error) {
	for {
		l.mu.Lock()
		s, failure, changed := l.session, l.failure, l.changed
		l.mu.Unlock()
		switch ended := ctx.Err(); { // first, because ctx may be the link's own
		case l.ctx.Err() != nil:
			return nil, coord.ErrClosed
		case ended != nil && failure != nil: // as text: the error is that of ctx
			return nil, fmt.Errorf("%w, with no session: %s", ended, failure.Error())
		case ended != nil:
			return nil, ended
		case s.ctx.Err() == nil:
			return s, nil
		case failure != nil && !errors.Is(failure, context.DeadlineExceeded): // waiting will not help
			return nil, failure
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-l.ctx.Done():
		}
	}
}

// Reconnected is when the link last came back from a disconnect or a lost session.
func (l *Link) Reconnected() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reconnected
}

// Guard is the latest guard that the link has seen.
func (l *Link) Guard() *Guard {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.session.Guard()
}

// Notify logs a notice and hands it to OnEvent. It never blocks: a callback
// that is a thousand notices behind misses some.
func (l *Link) Notify(kind coord.NoticeKind, detail string) {
	l.Logger.Info(string(kind), "detail", detail)
	if l.OnEvent == nil {
		return
	}
	select {
	case l.notices <- coord.Notice{Kind: kind, Detail: detail}:
	default:
	}
}

func (l *Link) deliverNotices() {
	for {
		select {
		case notice := <-l.notices:
			l.OnEvent(notice)
		case <-l.ctx.Done():
			return
		}
	}
}
