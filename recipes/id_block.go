package recipes

import (
	"context"
	"sync"

	"github.com/coordkit/coordkit/internal/layout"
)

// blockIDs serves IDs from memory, and draws ahead so that it never runs dry.
type blockIDs struct {
	idSource
	reserve int64

	mu        sync.Mutex
	next, end int64
	// spare has the first ID of each run after the present one.
	spare []int64
	// expired is the end of the session that drew them. They are dropped with it:
	// a store restored from a backup would draw them again.
	expired <-chan struct{}
	refill  *refill
}

// A refill is one draw in progress.
type refill struct {
	done chan struct{}
	err  error
}

func (g *blockIDs) Next(ctx context.Context) (int64, error) {
	for ctx.Err() == nil {
		id, wait := g.take()
		if id != 0 {
			return id, nil
		}
		select {
		case <-wait.done:
			if wait.err != nil {
				return 0, g.failed(wait.err)
			}
		case <-ctx.Done():
		}
	}
	return 0, g.failed(ctx.Err())
}

// take returns an ID, or else the refill to wait for.
func (g *blockIDs) take() (id int64, wait *refill) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.dropExpired()
	if g.next == g.end && len(g.spare) > 0 {
		g.next, g.end, g.spare = g.spare[0], g.spare[0]+layout.IDsPerDraw, g.spare[1:]
	}
	if g.next < g.end {
		id = g.next
		g.next++
	}
	if g.refill == nil && g.end-g.next+int64(len(g.spare))*layout.IDsPerDraw < g.reserve {
		g.refill = &refill{done: make(chan struct{})}
		g.link.Go(g.drawAhead)
	}
	return id, g.refill
}

func (g *blockIDs) dropExpired() {
	select {
	case <-g.expired:
		g.next, g.end, g.spare, g.expired = 0, 0, nil, nil
	default:
	}
}

func (g *blockIDs) drawAhead() {
	first, session, err := g.draw()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.dropExpired(); err == nil {
		g.spare, g.expired = append(g.spare, first), session.Context().Done()
	}
	g.refill.err = err
	close(g.refill.done)
	g.refill = nil
}
