package migrate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/internal/link"
)

// Context implements coord.Hold.
func (s *seat) Context() context.Context { return seatContext{coord.Polled(s.ctx, s.check), s} }

// A seatContext also has the values of the halves' contexts, which is how While
// finds the half in the store that it writes to.
type seatContext struct {
	context.Context
	seat *seat
}

func (c seatContext) Value(key any) any {
	if key == (coord.AskedKey{}) {
		return (<-chan struct{})(c.seat.asked)
	}
	value := c.Context.Value(key)
	if value != nil {
		return value
	}
	holds := c.seat.holds()
	if c.seat.line.client.live.Err() != nil { // the half that decides answers first
		slices.Reverse(holds)
	}
	for _, hold := range holds {
		other := hold.Context().Value(key)
		if value == nil || endsSooner(other, value) {
			value = other
		}
	}
	return value
}

// endsSooner lets backend.Deadline find the session that would lose the Hold first.
func endsSooner(value, other any) bool {
	deadline := func(value any) (at time.Time, ok bool) {
		if lease, isLease := value.(*backend.Lease); isLease {
			at, _, ok = backend.Deadline(lease.Context())
		}
		return at, ok
	}
	at, ends := deadline(value)
	otherAt, otherEnds := deadline(other)
	return ends && (!otherEnds || at.Before(otherAt))
}

// Token implements coord.Hold.
func (s *seat) Token() int64 { return s.token }

// Release implements coord.Hold.
func (s *seat) Release(ctx context.Context) error {
	s.check()
	s.cancel(coord.ErrReleased)
	flow.Signal(s.released)
	if cause := context.Cause(s.ctx); !errors.Is(cause, coord.ErrReleased) {
		return cause
	}
	select {
	case <-s.ended:
		return s.leaveErr
	case <-ctx.Done():
		return link.Unknown(ctx.Err())
	}
}
