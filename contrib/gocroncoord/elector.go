// Package gocroncoord lets several gocron schedulers share their jobs: an
// [Elector] has one of them run all, and a [Locker] gives each run to the first
// that asks.
//
// gocron asks only before a run, and cannot stop a job whose right is lost
// meanwhile. Such a job may overlap the next run elsewhere.
package gocroncoord

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/coordkit/coordkit/coord"
)

// ErrNotLeader is why an [Elector] skips a run.
var ErrNotLeader = errors.New("not the leader")

// retryPause follows a campaign that was refused. One rides out network faults by itself.
const retryPause = time.Second

// An Elector is for gocron.WithDistributedElector. Runs that fall due while
// nobody leads are skipped.
type Elector struct {
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	term    coord.Hold
	refusal error
}

// NewElector campaigns, with value as what others see of the leader, until Close.
func NewElector(election coord.Election, value string) *Elector {
	ctx, cancel := context.WithCancel(context.Background())
	e := &Elector{stop: cancel}
	e.running.Go(func() { e.campaign(ctx, election, value) })
	return e
}

func (e *Elector) campaign(ctx context.Context, election coord.Election, value string) {
	for ctx.Err() == nil {
		term, err := election.Campaign(ctx, value)
		e.mu.Lock()
		e.term, e.refusal = term, err
		e.mu.Unlock()
		if errors.Is(err, coord.ErrClosed) {
			return
		}
		if err != nil {
			select {
			case <-time.After(retryPause):
			case <-ctx.Done():
			}
			continue
		}
		select {
		case <-term.Context().Done():
		case <-ctx.Done():
		}
		// If this does not reach the store in time, the client finishes it.
		resigning, cancel := context.WithTimeout(context.Background(), retryPause)
		_ = term.Release(resigning)
		cancel()
	}
}

// Hold returns the present term, or [ErrNotLeader]. A job can stop when its
// context ends, and fence its writes with it.
func (e *Elector) Hold() (coord.Hold, error) {
	e.mu.Lock()
	term, refusal := e.term, e.refusal
	e.mu.Unlock()
	switch {
	case refusal != nil:
		return nil, fmt.Errorf("%w: %w", ErrNotLeader, refusal)
	case term == nil || term.Context().Err() != nil:
		return nil, ErrNotLeader
	}
	return term, nil
}

// IsLeader implements gocron.Elector. It does not call the store.
func (e *Elector) IsLeader(context.Context) error {
	_, err := e.Hold()
	return err
}

// Close resigns. Call it after the scheduler's Shutdown, when no job runs.
func (e *Elector) Close() {
	e.stop()
	e.running.Wait()
}
