package backend

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/coordkit/coordkit/coord"
)

// Margin is how long before the store can expire a session of this ttl its
// [Lease] ends. It is the time that a holder has to stop.
func Margin(ttl time.Duration) time.Duration { return ttl / 10 }

// A Lease is a session's deadline by this process's clock. Neither store's
// client reports an expiry until it has happened, which is too late.
type Lease struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	logger   *slog.Logger
	deadline atomic.Pointer[time.Time]
	margin   atomic.Int64
	timer    *time.Timer
	ended    atomic.Bool
}

// NewLease returns a lease that has no deadline yet.
func NewLease(logger *slog.Logger) *Lease {
	l := &Lease{logger: logger}
	ctx, cancel := context.WithCancelCause(context.Background())
	l.ctx, l.cancel = coord.Polled(context.WithValue(ctx, leaseKey{}, l), l.poll), cancel
	l.timer = time.AfterFunc(time.Hour, l.poll)
	l.timer.Stop()
	return l
}

// Context ends, with coord.ErrLost, when the lease does.
func (l *Lease) Context() context.Context { return l.ctx }

type leaseKey struct{}

// Deadline tells the owner of a Hold's or a Delivery's context when that ends
// unless its lease is renewed, and the [Margin] that it then has to stop. The
// margin follows the ttl that the store granted, which may be less than the one
// asked for. Without a deadline, ok is false.
func Deadline(ctx context.Context) (deadline time.Time, margin time.Duration, ok bool) {
	if l, found := ctx.Value(leaseKey{}).(*Lease); found {
		if at := l.deadline.Load(); at != nil {
			return *at, time.Duration(l.margin.Load()), true
		}
	}
	return time.Time{}, 0, false
}

// Renew notes that the store will keep the session for ttl after heard. It does
// not revive a lease that has run out. Calls must not overlap.
func (l *Lease) Renew(heard time.Time, ttl time.Duration) {
	if l.ctx.Err() != nil {
		return
	}
	deadline := heard.Add(ttl - Margin(ttl))
	l.margin.Store(int64(Margin(ttl)))
	l.deadline.Store(&deadline)
	l.timer.Reset(time.Until(deadline))
}

// Suspend removes the deadline until the next Renew.
func (l *Lease) Suspend() {
	l.poll()
	l.deadline.Store(nil)
	l.timer.Stop()
}

// End ends the lease. A reason that is not nil is logged.
func (l *Lease) End(reason error) {
	l.cancel(coord.ErrLost)
	l.timer.Stop()
	if !l.ended.Swap(true) && reason != nil {
		l.logger.Warn("session lost", "reason", reason)
	}
}

var errNoHeartbeat = errors.New("no heartbeat was confirmed in time")

func (l *Lease) poll() {
	deadline := l.deadline.Load()
	if deadline == nil {
		return
	}
	// The monotonic clock stands still while a machine is suspended, so the wall
	// clock has a say too.
	if now := time.Now(); !now.Before(*deadline) || !now.Round(0).Before(*deadline) {
		l.End(errNoHeartbeat)
	}
}
