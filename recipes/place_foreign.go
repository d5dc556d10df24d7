package recipes

import (
	"context"
	"errors"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/layout"
)

// await is the session's Await, but for Locks in another library's layout. That
// library takes several locks one by one, so the holder that we wait for in one
// line may be waiting for us in another. We then give up our places.
func (p *place) await(ctx context.Context, w backend.Wait) (backend.Gone, error) {
	if len(p.lines) == 1 || p.client.layout.Dialect == layout.Own {
		return p.session.Await(ctx, w)
	}
	for {
		brief, cancel := context.WithTimeout(ctx, p.link.TTL/20)
		gone, err := p.session.Await(brief, w)
		cancel()
		if ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return gone, err
		}
		if err := p.giveWay(ctx); err != nil {
			return gone, err
		}
	}
}

// giveWay returns errEvicted if we are first in a line, and keep another waiting there.
func (p *place) giveWay(ctx context.Context) error {
	listings, err := p.readLines(ctx, false)
	if err != nil {
		return err
	}
	ahead, err := p.seatsAhead(listings)
	if err != nil {
		return err
	}
	first, blocked := false, false
	for i, line := range p.lines {
		seats, _ := line.Seats(listings[i]) // seatsAhead has checked them
		blocked = blocked || len(ahead[i]) > 0
		first = first || len(ahead[i]) == 0 && len(seats) > 1
	}
	if first && blocked {
		return errEvicted
	}
	return nil
}
