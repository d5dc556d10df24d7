package recipes

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// A place is one contender's nodes, from joining to leaving.
type place struct {
	contest
	tenure
	guard *link.Guard
	token int64
	// seats has its node in each line, unless that was deleted at once.
	seats []string
	// reusable means that the store added nothing to their names: see seatNames.
	reusable bool

	// Only one caller at a time waits, and it owns these.
	ahead   [][]layout.Seat
	listErr error
	waited  bool

	mu            sync.Mutex
	handOff       bool
	watching      *time.Timer
	leaving       *link.Pending
	sweep, vacate sync.Once
}

func newPlace(c contest, s *link.Session, w link.Write, card layout.Card, result backend.Result) *place {
	p := &place{contest: c, tenure: newTenure(c.client.link, s, result.Rev), guard: w.Guard, token: card.TokenAt(result.Rev)}
	for i, nodes := range result.Reads {
		// The store may have added digits to the name that we chose.
		for _, n := range slices.Backward(nodes) {
			if strings.HasPrefix(n.Path, w.Ops[i].Path) {
				p.seats, p.reusable = append(p.seats, n.Path), n.Path == w.Ops[i].Path
				break
			}
		}
	}
	p.ahead, p.listErr = p.seatsAhead(result.Reads)
	return p
}

// seatsAhead trusts a listing only if it has our own node.
func (p *place) seatsAhead(listings [][]backend.Node) ([][]layout.Seat, error) {
	if len(p.seats) < len(p.lines) {
		return nil, errEvicted
	}
	ahead := make([][]layout.Seat, len(p.lines))
	for i, line := range p.lines {
		seats, err := line.Seats(listings[i])
		if err != nil {
			return nil, err
		}
		own := slices.IndexFunc(seats, func(s layout.Seat) bool { return s.Path == p.seats[i] })
		if own < 0 {
			return nil, errEvicted
		}
		if err := line.CheckBehind(seats[own+1:]); err != nil {
			return nil, err
		}
		if ahead[i] = seats[:own]; len(p.lines) > 1 { // in etcd's layout, lock a/b is in a's line too
			ahead[i] = slices.DeleteFunc(ahead[i], func(s layout.Seat) bool { return slices.Contains(p.seats, s.Path) })
		}
	}
	return ahead, nil
}

// agreed gives the kind that can wait behind those who were there first.
func (p *place) agreed() (kind layout.Kind, err error) {
	if errors.Is(p.listErr, errEvicted) {
		return p.kind, link.ErrAgain
	}
	kind, err = p.kind, p.listErr
	for i := 0; err == nil && i < len(p.lines); i++ {
		kind, err = p.lines[i].Agree(kind, p.ahead[i])
	}
	return kind, err
}

func (p *place) list(ctx context.Context, fresh bool) ([][]layout.Seat, error) {
	listings, err := p.readLines(ctx, fresh)
	if err != nil {
		return nil, err
	}
	return p.seatsAhead(listings)
}

func (p *place) readLines(ctx context.Context, fresh bool) ([][]backend.Node, error) {
	return p.session.Read(ctx, lineQueries(p.lines, backend.Names, fresh)...)
}

// wait returns when nobody is in the way. A neighbour that leaves may have been
// only waiting itself, so the line is read again, unless the store says that the
// neighbour left as its only holder.
func (p *place) wait(ctx context.Context, patient bool) error {
	for {
		w, blocked := p.nextWait()
		if !blocked {
			return p.confirm(ctx)
		}
		if !patient {
			return coord.ErrHeld
		}
		p.waited = true
		// A long line's listing is not kept for as long as the wait.
		for i, ahead := range p.ahead {
			p.ahead[i] = slices.Clone(inTheWay(p.kind, ahead))
		}
		gone, err := p.await(ctx, w)
		switch {
		case err != nil:
			return err
		case gone.Path == w.Own:
			return errEvicted
		case gone.HandedOff:
			return p.confirm(ctx)
		}
		ahead, err := p.list(ctx, false)
		if err != nil {
			return err
		}
		p.ahead = ahead
	}
}

func (p *place) nextWait() (w backend.Wait, blocked bool) {
	for i, line := range p.lines {
		seats := inTheWay(p.kind, p.ahead[i])
		if len(seats) == 0 {
			continue
		}
		w = backend.Wait{Own: p.seats[i], HandOff: len(p.lines) == 1 && line.HandsOff() && seats[0].Exclusive()}
		for _, seat := range seats {
			w.Ahead = append(w.Ahead, seat.Path)
		}
		return w, true
	}
	return w, false
}

// confirm makes sure that the session and the gate lasted through the wait.
func (p *place) confirm(ctx context.Context) error {
	if p.unfair && p.waited {
		gate, err := p.session.Get(ctx, p.lines[0].Gate())
		if err != nil {
			return err
		}
		if gate == nil || gate.Created != p.rev {
			return errEvicted
		}
	}
	if p.ctx.Err() != nil {
		return link.ErrAgain
	}
	return nil
}

// nodes lists the seats, and then the gate if there is one.
func (p *place) nodes() []string {
	if p.unfair {
		return append(slices.Clip(p.seats), p.lines[0].Gate())
	}
	return p.seats
}

// opsOnNodes fail together once a seat is gone. Only then can the gate be a successor's.
func (p *place) opsOnNodes(kind backend.Kind) (ops []backend.Op) {
	for _, seat := range p.seats {
		ops = append(ops, backend.Op{Kind: kind, Path: seat, If: backend.MadeAt(p.rev)})
	}
	if p.unfair {
		ops = append(ops, backend.Op{Kind: kind, Path: p.lines[0].Gate(), If: backend.Present()})
	}
	return ops
}

// leave ends the context first, so that the owner is told before the successor.
func (p *place) leave(ctx context.Context) error {
	p.session.Poll()
	p.cancel(coord.ErrReleased)
	if cause := context.Cause(p.ctx); !errors.Is(cause, coord.ErrReleased) {
		return cause
	}
	pending := p.startLeaving()
	if !pending.Wait(ctx) {
		p.link.Go(func() { _ = p.left(pending) })
		return link.Unknown(ctx.Err())
	}
	return p.left(pending)
}

func (p *place) startLeaving() *link.Pending {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leaving == nil {
		if p.watching != nil {
			p.watching.Stop()
		}
		w := link.Write{Ops: p.opsOnNodes(backend.Delete), Repeatable: true}
		for i := range p.seats {
			w.Ops[i].HandOff = p.handOff
		}
		p.leaving = p.session.Submit(w)[0]
	}
	return p.leaving
}

func (p *place) left(pending *link.Pending) error {
	_, err := pending.Result()
	if err == nil {
		p.vacate.Do(func() { p.vacated(pending.In.Ops[:len(p.seats)]...) })
	}
	if err == nil || errors.Is(err, link.ErrAgain) { // a session that ends takes the nodes with it
		return nil
	}
	p.drop()
	switch {
	case errors.Is(err, backend.ErrInDoubt): // the first of two sends deleted them
		return nil
	case link.AsConflict(err) != nil:
		return coord.ErrLost
	}
	return link.Unknown(err)
}

// drop ends the place as lost, and removes what is left of it in the background.
func (p *place) drop() {
	p.cancel(coord.ErrLost)
	p.sweep.Do(func() {
		p.link.Go(func() {
			if p.unfair {
				p.removeEventually(backend.Op{Kind: backend.Delete, Path: p.lines[0].Gate(), If: backend.AtRev(p.rev)})
			}
			for _, op := range p.opsOnNodes(backend.Delete)[:len(p.seats)] {
				if p.removeEventually(op) {
					p.vacated(op)
				}
			}
		})
	})
}

// vacated is for deletes of seats that the store has applied.
func (p *place) vacated(deletes ...backend.Op) {
	if p.reusable {
		p.client.seatNames.giveBack(p.session, p.kind, deletes...)
	}
}
