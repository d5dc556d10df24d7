package otelcoord

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/coordkit/coordkit/coord"
)

// A tenure records, once, how long a Hold or a Delivery lasted and how it ended.
type tenure struct {
	subject subject
	right   interface{ Context() context.Context }
	began   time.Time
	// While its owner gives it up, the context says "released" even if the store
	// is about to answer "lost".
	settling, ended atomic.Bool
}

// follow records the end when the context has one.
func (t *tenure) follow() {
	ctx := t.right.Context()
	context.AfterFunc(ctx, func() {
		if !t.settling.Load() {
			t.end(context.Cause(ctx))
		}
	})
}

// settle measures a call that gives up the right.
func (t *tenure) settle(ctx context.Context, operation string, fn func(context.Context) error) error {
	t.settling.Store(true)
	err := t.subject.do(ctx, operation, fn)
	t.settled(err)
	return err
}

func (t *tenure) settled(err error) {
	switch {
	case err == nil:
		t.end(coord.ErrReleased)
	case errors.Is(err, coord.ErrLost):
		t.end(coord.ErrLost)
	default:
		t.settling.Store(false)
		t.follow()
	}
}

func (t *tenure) end(cause error) {
	if t.ended.Swap(true) {
		return
	}
	ctx, s := context.Background(), t.subject
	outcome, _ := outcomeOf(cause)
	s.holds.Record(ctx, time.Since(t.began).Seconds(), s.labels(outcomeKey.String(outcome)))
	if errors.Is(cause, coord.ErrLost) {
		s.losses.Add(ctx, 1, s.labels())
	}
}
