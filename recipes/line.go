package recipes

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// A contest is ZooKeeper's lock recipe, which every lock, election and turn
// queue is a case of: append an ephemeral node to a line, and wait until none of
// those ahead is in the way.
//
// An unfair contender must first win the race to create the line's gate. It takes
// a place in line in the same write, so fair and unfair contenders exclude each
// other, and its fence is that place.
type contest struct {
	client *Client
	name   string
	// lines has more than one only for Client.Locks.
	lines  []layout.Line
	kind   layout.Kind
	unfair bool
	err    error
	// oldToken is set for the second half of a Hold that is in two stores.
	oldToken int64
	// member is set for a call that waits for one exclusive lock, in our own layout.
	member *member
}

func (c *Client) contest(recipe layout.Recipe, name string, opts []coord.LockOption) contest {
	line, err := c.layout.Line(recipe, name)
	return contest{client: c, name: name, lines: []layout.Line{line}, unfair: coord.NewLockOptions(opts...).Unfair, err: cmp.Or(c.err, err)}
}

func (c contest) failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	return failed(doing+" "+string(c.lines[0].Recipe), c.name, err)
}

// errEvicted means that somebody deleted the node of a contender that waited.
var errEvicted = errors.New("its place in line was deleted")

// acquire lines up again whenever it loses its place.
func (c contest) acquire(ctx context.Context, value string, patient bool) (coord.Hold, error) {
	if patient && !c.unfair && len(c.lines) == 1 && c.kind.Exclusive() && c.lines[0].HandsOff() {
		c.member = &member{}
		defer c.member.leave()
	}
	for {
		p, err := c.join(ctx, value, patient)
		if err != nil {
			return nil, err
		}
		if err = p.wait(ctx, patient); err == nil {
			return p.grant(), nil
		}
		if errors.Is(err, coord.ErrHeld) {
			_ = p.leave(ctx) // so that the caller's next try does not meet this one
			return nil, err
		}
		p.drop()
		if !errors.Is(err, errEvicted) && !errors.Is(err, link.ErrAgain) {
			return nil, err
		}
	}
}

// join returns a place at the end of each line.
func (c contest) join(ctx context.Context, value string, patient bool) (p *place, err error) {
	if err := cmp.Or(c.err, layout.CheckValue(len(value))); err != nil {
		return nil, err
	}
	err = c.client.link.Do(ctx, link.Joining, func(s *link.Session, g *link.Guard) (err error) {
		p, err = c.appendSeats(ctx, s, g, value)
		switch {
		case link.AsConflict(err) != nil && !patient:
			return coord.ErrHeld
		case link.AsConflict(err) != nil:
			_, err = s.Await(ctx, backend.Wait{Ahead: []string{c.lines[0].Gate()}})
			return cmp.Or(err, link.ErrAgain)
		case errors.Is(err, coord.ErrUnknownOutcome): // the nodes are undone, or died with the session
			return cmp.Or(ctx.Err(), link.ErrAgain)
		case err != nil:
			return err
		}
		if c.kind, err = p.agreed(); err != nil || c.kind != p.kind {
			p.drop()
			return cmp.Or(err, link.ErrAgain)
		}
		return nil
	})
	return p, err
}

// appendSeats creates the nodes and lists the lines in one round trip.
func (c contest) appendSeats(ctx context.Context, s *link.Session, g *link.Guard, value string) (*place, error) {
	card := layout.Card{Identity: c.client.link.Identity, Since: time.Now().UTC(), Floor: g.Floor, Value: value}
	if m := g.Migration; m.Destination && m.Phase != link.Switched && m.Phase != link.New {
		card.Token = c.oldToken // this store's floor is not yet above the old one's tokens
	}
	w := link.Write{Guard: g}
	for _, line := range c.lines {
		seat := c.client.seatNames.next(s, line, c.kind)
		seat.Data, seat.Keep = line.EncodeCard(card), c.client.layout.Keep()
		w.Ops, w.Reads = append(w.Ops, seat), append(w.Reads, line.Query(backend.Names))
	}
	if c.unfair {
		w.Ops = append(w.Ops, backend.Op{Kind: backend.Put, Path: c.lines[0].Gate(), Data: []byte(card.Identity), If: backend.Absent(), Ephemeral: true})
	}
	if c.member != nil && c.member.enter(&c.client.crowds, s, c.lines[0].Folder) {
		return c.appendToCrowd(ctx, s, w, card)
	}
	result, err := s.WriteOrUndo(ctx, w, func(late backend.Result) { newPlace(c, s, w, card, late).drop() })
	if link.AsConflict(err) != nil {
		c.client.seatNames.giveBack(s, c.kind, w.Ops[:len(c.lines)]...)
	}
	if err != nil {
		return nil, err
	}
	if c.member != nil {
		c.member.place(result.Rev)
	}
	return newPlace(c, s, w, card, result), nil
}

// appendToCrowd puts off the listing until the place is near the front.
func (c contest) appendToCrowd(ctx context.Context, s *link.Session, w link.Write, card layout.Card) (*place, error) {
	crowd, line := c.member.crowd, w.Reads[0]
	w.Reads = nil
	undo := func(late backend.Result) {
		var err error
		if late.Reads, err = crowd.list(s.Context(), s, line, late.Rev); err != nil {
			s.Abandon("a waiter cannot find its node: " + err.Error()) // this removes it
			return
		}
		newPlace(c, s, w, card, late).drop()
	}
	result, err := s.WriteOrUndo(ctx, w, undo)
	if err != nil {
		return nil, err
	}
	c.member.place(result.Rev)
	if err = c.member.awaitFront(ctx, s); err == nil {
		result.Reads, err = crowd.list(ctx, s, line, result.Rev)
	}
	if err != nil {
		c.client.link.Go(func() { undo(result) })
		return nil, err
	}
	return newPlace(c, s, w, card, result), nil
}

// inTheWay returns the nodes to wait for: none if a contender of this kind may
// go, and otherwise the fewest of which one must leave before it can.
func inTheWay(kind layout.Kind, ahead []layout.Seat) []layout.Seat {
	if kind.Reader {
		for i, seat := range slices.Backward(ahead) {
			if !seat.Reader {
				return ahead[i : i+1]
			}
		}
		return nil
	}
	room := max(kind.Permits, 1)
	if len(ahead) < room {
		return nil
	}
	return ahead[len(ahead)-room:]
}

// A standing is a contender with all that its node says.
type standing struct {
	coord.Contender
	leader coord.Leader
}

// standings reads a full listing of a line, holders first.
func (c *Client) standings(line layout.Line, nodes []backend.Node, floor int64) ([]standing, error) {
	seats, err := line.Seats(nodes)
	if err != nil {
		return nil, err
	}
	all := make([]standing, len(seats))
	holding := true
	for i, seat := range seats {
		card, err := line.DecodeCard(seat.Node, floor)
		if err != nil {
			return nil, err
		}
		holding = holding && len(inTheWay(seat.Kind, seats[:i])) == 0
		all[i] = standing{
			coord.Contender{ID: c.contenderID(seat.Node), Identity: card.Identity, Holding: holding, Since: card.Since},
			coord.Leader{Value: card.Value, Token: card.TokenAt(seat.Created)},
		}
	}
	return all, nil
}

func (c *Client) contenderID(seat backend.Node) string {
	return seat.Path[len(c.layout.Root)+1:] + c.layout.IDSuffix(seat)
}

// readStandings reads all lines in one round trip.
func (c *Client) readStandings(ctx context.Context, lines []layout.Line) (all []standing, err error) {
	err = c.link.Do(ctx, link.Presence, func(s *link.Session, g *link.Guard) error {
		listings, err := s.Read(ctx, lineQueries(lines, backend.Full, true)...)
		for i := 0; err == nil && i < len(lines); i++ {
			var some []standing
			some, err = c.standings(lines[i], listings[i], g.Floor)
			all = append(all, some...)
		}
		return err
	})
	return all, err
}

func lineQueries(lines []layout.Line, detail backend.Detail, fresh bool) []backend.Query {
	queries := make([]backend.Query, len(lines))
	for i, line := range lines {
		queries[i] = line.Query(detail)
		queries[i].Fresh = fresh
	}
	return queries
}

func contendersOf(all []standing) []coord.Contender {
	contenders := make([]coord.Contender, len(all))
	for i, s := range all {
		contenders[i] = s.Contender
	}
	return contenders
}
