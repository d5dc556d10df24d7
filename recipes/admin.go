package recipes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

type admin struct{ client *Client }

// Admin implements coord.Client.
func (c *Client) Admin() coord.Admin { return admin{c} }

// maxFloor leaves half of the 63 bits for the store's own numbers.
const maxFloor = 1 << 62

func (a admin) RaiseFloor(ctx context.Context, n int64) error {
	l := a.client.link
	if n < 0 || n > maxFloor {
		return fmt.Errorf("raise the floor: %w: %d, and the limits are 0 and %d", coord.ErrInvalid, n, int64(maxFloor))
	}
	return failed("raise the floor of", l.String(), l.Do(ctx, link.Data, func(s *link.Session, g *link.Guard) error {
		if g.Floor >= n {
			return nil
		}
		return s.ChangeGuard(ctx, g, func(next *link.Guard) { next.Floor = n })
	}))
}

func (a admin) Evict(ctx context.Context, id string) error {
	return failed("evict contender", id, a.touch(ctx, id, func(_ layout.Line, seats []layout.Seat) (backend.Op, error) {
		return backend.Op{Kind: backend.Delete}, nil
	}))
}

// AskToRelease writes to the holder's node, which its holder watches. It must not
// write to a waiter's: with that waiter's leaving, it would look like a hand-off.
func (a admin) AskToRelease(ctx context.Context, id string) error {
	return failed("ask holder", id, a.touch(ctx, id, func(line layout.Line, seats []layout.Seat) (backend.Op, error) {
		own, ahead := seats[len(seats)-1], seats[:len(seats)-1]
		if len(inTheWay(own.Kind, ahead)) > 0 {
			return backend.Op{}, coord.ErrNotFound
		}
		data, err := line.AskData(own.Node)
		return backend.Op{Kind: backend.Put, Data: data}, err
	}))
}

// touch writes to a contender's node. plan gets the line up to and including it.
func (a admin) touch(ctx context.Context, id string, plan func(layout.Line, []layout.Seat) (backend.Op, error)) error {
	path := a.client.layout.Root + "/" + id
	line, ok := a.client.layout.LineOf(path)
	if !ok {
		return coord.ErrNotFound
	}
	return a.client.link.Do(ctx, link.Presence, func(s *link.Session, _ *link.Guard) error {
		q := line.Query(backend.Full)
		q.Fresh = true
		nodes, err := s.List(ctx, q)
		if err != nil {
			return err
		}
		seats, err := line.Seats(nodes)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(seats, func(seat layout.Seat) bool { return a.client.contenderID(seat.Node) == id && seat.Owner != "" })
		if at < 0 {
			return coord.ErrNotFound
		}
		op, err := plan(line, seats[:at+1])
		if err != nil {
			return err
		}
		op.Path, op.If = seats[at].Path, backend.AtRev(seats[at].Rev) // its path may be used again
		if _, err = s.Write(ctx, link.Write{Ops: []backend.Op{op}}); link.AsConflict(err) != nil {
			return link.ErrAgain
		}
		return err
	})
}

func (a admin) Status(ctx context.Context, name string) (status coord.Status, err error) {
	if err = a.client.err; err == nil && name != "" {
		err = layout.CheckName(name)
	}
	wanted := func(other string) bool { return name == "" || name == other }
	if err == nil {
		status.Lines, err = a.lines(ctx, wanted)
	}
	if err == nil && a.client.layout.Dialect == layout.Own {
		status.Queues, err = a.queues(ctx, wanted)
	}
	if err == nil && a.client.layout.Dialect != layout.Kazoo {
		status.Services, err = a.services(ctx, wanted)
	}
	return status, failed("read the status of", cmp.Or(name, a.client.link.String()), err)
}

func (a admin) lines(ctx context.Context, wanted func(string) bool) (lines []coord.LineStatus, err error) {
	places := a.client.layout
	byFolder := map[string][]backend.Node{}
	var guard *link.Guard
	for _, q := range places.AllLines() {
		var nodes []backend.Node
		q.Fresh = true
		if nodes, guard, err = a.client.link.Read(ctx, link.Presence, q); err != nil {
			return nil, err
		}
		for _, n := range nodes {
			if places.MayContend(n) {
				byFolder[backend.Parent(n.Path)] = append(byFolder[backend.Parent(n.Path)], n)
			}
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(byFolder)) {
		nodes := byFolder[folder]
		line, ok := places.LineOf(nodes[0].Path)
		if !ok || line.Name == "" || !wanted(line.Name) {
			continue
		}
		all, err := a.client.standings(line, nodes, guard.Floor)
		if err != nil {
			return nil, err
		}
		if len(all) == 0 {
			continue
		}
		status := coord.LineStatus{Recipe: string(line.Recipe), Name: line.Name, Contenders: contendersOf(all)}
		if line.Recipe == layout.Election {
			status.Leader = all[0].leader
		}
		lines = append(lines, status)
	}
	slices.SortStableFunc(lines, func(a, b coord.LineStatus) int { return cmp.Compare(a.Name, b.Name) })
	return lines, nil
}

func (a admin) queues(ctx context.Context, wanted func(string) bool) (queues []coord.QueueStatus, err error) {
	q := a.client.layout.AllQueues()
	q.Fresh = true
	indexes, _, err := a.client.link.Read(ctx, link.Data, q)
	if err != nil {
		return nil, err
	}
	for _, index := range indexes {
		if name, ok := a.client.layout.QueueOf(index); ok && wanted(name) {
			stats, err := a.client.Queue(name).Stats(ctx)
			if err != nil {
				return nil, err
			}
			queues = append(queues, coord.QueueStatus{Name: name, QueueStats: stats})
		}
	}
	slices.SortFunc(queues, func(a, b coord.QueueStatus) int { return cmp.Compare(a.Name, b.Name) })
	return queues, nil
}

func (a admin) services(ctx context.Context, wanted func(string) bool) (services []coord.ServiceStatus, err error) {
	names, err := a.client.Registry().Services(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if wanted(name) {
			instances, err := a.client.Registry().Instances(ctx, name)
			if err != nil {
				return nil, err
			}
			services = append(services, coord.ServiceStatus{Name: name, Instances: instances})
		}
	}
	return services, nil
}
