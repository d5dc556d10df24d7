package coord

import (
	"context"
	"errors"
	"time"
)

// A Hold is what a caller has while it owns a lock or a semaphore's permit, while
// it is its turn, or while it leads.
type Hold interface {
	// Context ends when the right does, with the cause [ErrLost], [ErrReleased]
	// or [ErrClosed]. When the session is in danger it ends before the store
	// can grant the right to a rival. After a pause of the process, the first
	// call of its Err method already says so.
	Context() context.Context
	// Token is for fencing: of two Holds that exclude each other, the later has
	// the greater. A semaphore's tokens differ, but promise no order.
	Token() int64
	// Release gives up the right. If it fails, the client finishes the job in
	// the background. It returns ErrLost for a Hold that was lost, and never
	// harms the next holder. It may be called again.
	Release(ctx context.Context) error
}

// A Lock grants Holds that exclude each other, also between goroutines that
// share it. It is not re-entrant.
type Lock interface {
	// Acquire waits for the lock.
	Acquire(ctx context.Context) (Hold, error)
	// TryAcquire does not wait: with somebody in the way, it returns [ErrHeld].
	TryAcquire(ctx context.Context) (Hold, error)
	// Contenders lists the holders, then the waiters in order. Those who race
	// for an unfair lock have no place in line and are not listed.
	Contenders(ctx context.Context) ([]Contender, error)
}

// A Contender holds or waits for a lock.
type Contender struct {
	// ID names this one attempt, for [Admin.Evict] and [Admin.AskToRelease].
	ID string
	// Identity is its client's: by default the host, program and pid.
	Identity string
	Holding  bool
	// Since is when it lined up, by its own clock.
	Since time.Time
}

// An RWLock is shared by readers or held by one writer. A waiting writer bars
// the readers that come after it.
type RWLock interface {
	Read() Lock
	Write() Lock
}

// LockOptions are the settings of a lock or an election.
type LockOptions struct {
	Unfair bool
}

// A LockOption changes [LockOptions].
type LockOption func(*LockOptions)

// NewLockOptions applies opts to the defaults.
func NewLockOptions(opts ...LockOption) LockOptions { return applied[LockOptions](opts) }

// Unfair makes waiters race for each release instead of lining up. Fair and
// unfair callers of one name still exclude each other.
func Unfair() LockOption { return func(o *LockOptions) { o.Unfair = true } }

func applied[T any, Option ~func(*T)](opts []Option) T {
	var settings T
	for _, opt := range opts {
		opt(&settings)
	}
	return settings
}

// WithLock runs fn while it holds l, and releases l only after fn has returned.
// The context given to fn ends with ctx or with the Hold. If the Hold was lost,
// the result is [ErrLost] even if fn returned nil.
func WithLock(ctx context.Context, l Lock, fn func(context.Context, Hold) error) error {
	hold, err := l.Acquire(ctx)
	if err != nil {
		return err
	}
	return errors.Join(runHolding(ctx, hold, fn))
}

// runHolding returns fn's result and, if the Hold did not last, why.
func runHolding(ctx context.Context, hold Hold, fn func(context.Context, Hold) error) (result, ended error) {
	held := hold.Context()
	inner, cancel := context.WithCancelCause(ctx)
	follow := func() {
		if held.Err() != nil {
			cancel(context.Cause(held))
		}
	}
	defer context.AfterFunc(held, follow)()
	defer func() {
		// Other failures of Release are not the caller's concern: the work was
		// done under the lock, and the client finishes the clean-up.
		if err := hold.Release(ctx); errors.Is(err, ErrLost) || errors.Is(err, ErrClosed) {
			ended = err
		}
		cancel(ErrReleased)
	}()
	return fn(Polled(inner, follow), hold), nil
}

// AskedToRelease returns a channel that is closed once somebody has called
// [Admin.AskToRelease] on h. The holder decides what to do about it.
func AskedToRelease(h Hold) <-chan struct{} {
	asked, _ := h.Context().Value(AskedKey{}).(<-chan struct{})
	return asked
}

// AskedKey is for implementers of Hold. Under it, a Hold's context holds the
// channel of [AskedToRelease], so wrappers of a Hold need no method for it.
type AskedKey struct{}
