package gocroncoord

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/coordkit/coordkit/coord"
)

// ErrAlreadyRun is why a [Locker] skips a run that another scheduler has finished.
// For one that is still going, the reason is coord.ErrHeld.
var ErrAlreadyRun = errors.New("already run")

const (
	// storeTimeout bounds Lock and Unlock, to which gocron gives no deadline.
	storeTimeout = 10 * time.Second
	// maxSkew keeps one clock that was far ahead from stopping a job until that date.
	maxSkew = time.Hour
)

// A Locker is for gocron.WithDistributedLocker and WithDistributedJobLocker.
//
// A lock alone would let a short job run again on a scheduler whose clock is a
// little behind. So each run also stores when it began, by its scheduler's own
// clock, which for one run reads about the same on all of them.
type Locker struct {
	client coord.Client
	gap    time.Duration
}

// NewLocker keeps the starts of each job at least gap apart. Half the shortest
// interval of any job is a good gap.
//
// A job has the lock "gocron/NAME" and a config key in the Space "gocron".
func NewLocker(client coord.Client, gap time.Duration) *Locker { return &Locker{client, gap} }

// Lock implements gocron.Locker.
func (l *Locker) Lock(ctx context.Context, job string) (gocron.Lock, error) {
	due := time.Now()
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	hold, err := l.client.Lock("gocron/" + job).TryAcquire(ctx)
	if err != nil {
		return nil, err
	}
	if err := l.claim(ctx, job, due, hold); err != nil {
		_ = hold.Release(ctx) // the client finishes one that fails
		return nil, fmt.Errorf("start job %q: %w", job, err)
	}
	return run{hold}, nil
}

func (l *Locker) claim(ctx context.Context, job string, due time.Time, hold coord.Hold) error {
	starts, key := l.client.Space("gocron").Config(), url.PathEscape(job)
	entry, err := starts.Get(ctx, key)
	if err != nil && !errors.Is(err, coord.ErrNotFound) {
		return err
	}
	last, err := time.Parse(time.RFC3339Nano, string(entry.Value))
	if since := due.Sub(last); err == nil && since < l.gap && since > -maxSkew {
		return ErrAlreadyRun
	}
	_, err = starts.Set(ctx, key, due.UTC().AppendFormat(nil, time.RFC3339Nano), coord.While(hold))
	return err
}

type run struct{ hold coord.Hold }

func (r run) Unlock(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return r.hold.Release(ctx)
}
