package history

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/coordkit/coordkit/coord"
)

// A tenure is the time through which a hold or a delivery is known to have been
// live. A context that has ended stays so: one look vouches for all before it.
type tenure struct {
	ctx context.Context
	// until is 0 if it was never seen live.
	from, until int64
}

// tenures are those that may still be live. Each newcomer looks at them all, so
// an overlap is seen however short it is, and whatever their owners are doing.
type tenures struct {
	round *Round
	mu    sync.Mutex
	open  []*tenure
}

func (ts *tenures) begin(ctx context.Context) *tenure {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := &tenure{ctx: ctx, from: ts.round.tick()}
	ts.open = append(ts.open, t)
	ts.lookLocked()
	return t
}

func (ts *tenures) look() {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.lookLocked()
}

func (ts *tenures) lookLocked() {
	now := ts.round.tick()
	ts.open = slices.DeleteFunc(ts.open, func(t *tenure) bool {
		if t.ctx.Err() == nil {
			t.until = now
			return false
		}
		if errors.Is(context.Cause(t.ctx), coord.ErrLost) {
			ts.round.count(func(p *Progress) { p.Lost++ })
		}
		return true
	})
}
