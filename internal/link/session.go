package link

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/batch"
	"github.com/coordkit/coordkit/internal/flow"
)

// A Session is one session of a Link. Once it has ended, its calls that changed
// nothing return [ErrAgain].
type Session struct {
	link     *Link
	raw      backend.Session
	ctx      context.Context
	cancel   context.CancelCauseFunc
	attached atomic.Bool
	since    time.Time

	guard    atomic.Pointer[Guard]
	writes   batch.Group[Write, backend.Result]
	receipts [lanes]receipt

	mu        sync.Mutex
	reconnect chan struct{} // not nil while disconnected
	litter    []string
}

func newSession(l *Link) *Session {
	s := &Session{link: l}
	s.writes.Lanes, s.writes.Go, s.writes.NewFilter, s.writes.Run = lanes, l.Go, newWriteFilter, s.runBatch
	return s
}

func (s *Session) attach(raw backend.Session) {
	s.raw = raw
	ctx, cancel := context.WithCancelCause(raw.Context())
	s.ctx, s.cancel = coord.Polled(ctx, s.Poll), cancel
}

// close tries for so long to end the session in the store too.
func (s *Session) close(patience time.Duration) {
	s.cancel(coord.ErrClosed)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := s.raw.Close(ctx); err != nil && patience > 0 {
		s.link.Logger.Warn("the session is left to expire", "store", s.link.String(), "error", err)
	}
}

// ID is the Owner of this session's nodes.
func (s *Session) ID() string { return s.raw.ID() }

// Context ends with coord.ErrLost or coord.ErrClosed.
func (s *Session) Context() context.Context { return s.ctx }

// Poll ends the session's context, and those made from it, if time is up.
// The backend can see its own context end before that has reached ours.
func (s *Session) Poll() {
	if s.raw.Context().Err() != nil {
		s.cancel(coord.ErrLost)
	}
}

// Abandon ends a session that the store no longer has as it was.
func (s *Session) Abandon(reason string) {
	if s.ctx.Err() == nil {
		s.link.Logger.Warn("session lost", "reason", reason)
	}
	s.cancel(coord.ErrLost)
}

func (s *Session) setConnected(up bool) {
	l := s.link
	s.mu.Lock()
	defer s.mu.Unlock()
	if up == (s.reconnect == nil) {
		return
	}
	if !up {
		s.reconnect = make(chan struct{})
		l.Notify(coord.Disconnected, l.String())
		return
	}
	l.mu.Lock()
	l.reconnected = time.Now()
	l.mu.Unlock()
	close(s.reconnect)
	s.reconnect = nil
	if s.attached.Load() {
		l.Notify(coord.Connected, l.String())
		l.Go(s.audit)
	}
}

// Connected waits out a known disconnect. A write that waits here, instead of
// in the store's client, is surely not applied if its caller gives up.
func (s *Session) Connected(ctx context.Context) error {
	s.mu.Lock()
	reconnect := s.reconnect
	s.mu.Unlock()
	if reconnect != nil {
		select {
		case <-reconnect:
		case <-ctx.Done():
		case <-s.ctx.Done():
		}
	}
	return s.why(ctx, nil)
}

// why prefers the end of the session, or else of ctx, to err.
func (s *Session) why(ctx context.Context, err error) error {
	ended := ctx.Err() // first, because ctx may be the session's own
	if s.ctx.Err() != nil {
		return ErrAgain
	}
	return cmp.Or(ended, err)
}

// call runs fn with a context that also ends with the session. An answer that
// arrives after that is dropped: a migration may have moved on without us.
func (s *Session) call(ctx context.Context, fn func(context.Context) error) error {
	bound, stop := flow.Either(ctx, s.ctx)
	defer stop()
	if err := fn(bound); err != nil || s.ctx.Err() != nil {
		return s.why(ctx, err)
	}
	return nil
}

// Read answers each query.
func (s *Session) Read(ctx context.Context, queries ...backend.Query) (answers [][]backend.Node, err error) {
	err = s.call(ctx, func(ctx context.Context) (err error) {
		answers, err = s.raw.Read(ctx, queries...)
		return err
	})
	return answers, err
}

// List answers one query.
func (s *Session) List(ctx context.Context, q backend.Query) ([]backend.Node, error) {
	answers, err := s.Read(ctx, q)
	if err != nil {
		return nil, err
	}
	return answers[0], nil
}

// Get reads one node afresh. It is nil if there is none.
func (s *Session) Get(ctx context.Context, path string) (*backend.Node, error) {
	nodes, err := s.List(ctx, backend.Query{Path: path, Fresh: true})
	return First(nodes), err
}

// First is nil for an empty answer.
func First(nodes []backend.Node) *backend.Node {
	if len(nodes) == 0 {
		return nil
	}
	return &nodes[0]
}

// Await is backend.Session's.
func (s *Session) Await(ctx context.Context, w backend.Wait) (gone backend.Gone, err error) {
	err = s.call(ctx, func(ctx context.Context) (err error) {
		gone, err = s.raw.Await(ctx, w)
		return err
	})
	return gone, err
}

// Watch is backend.Session's. [Link.Subscribe] outlives the session.
func (s *Session) Watch(ctx context.Context, q backend.Query, update func(backend.Update)) error {
	return s.call(ctx, func(ctx context.Context) error { return s.raw.Watch(ctx, q, update) })
}

// WatchNode calls seen with each state of one node, nil while there is none.
func (s *Session) WatchNode(ctx context.Context, path string, seen func(*backend.Node)) error {
	return s.Watch(ctx, backend.Query{Path: path}, func(u backend.Update) {
		if u.Reset || len(u.Nodes)+len(u.Deleted) > 0 {
			seen(First(u.Nodes))
		}
	})
}
