package recipes

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// An election is a lock whose contenders carry a value. The first in line leads.
type election struct{ contest }

// Election implements coord.Client.
func (c *Client) Election(name string, opts ...coord.LockOption) coord.Election {
	return election{c.contest(layout.Election, name, opts)}
}

func (e election) Campaign(ctx context.Context, value string) (coord.Hold, error) {
	h, err := e.acquire(ctx, value, true)
	return h, e.failed("campaign in", err)
}

// errResigned means that the first in a listing has left since.
var errResigned = errors.New("the leader has changed")

func (e election) Leader(ctx context.Context) (coord.Leader, error) {
	q := e.lines[0].Query(backend.Names)
	q.Fresh = true
	leader, err := coord.Leader{}, e.err
	for again := err == nil; again; again = errors.Is(err, errResigned) {
		var nodes []backend.Node
		if nodes, _, err = e.client.link.Read(ctx, link.Presence, q); err == nil {
			leader, err = e.leaderOf(ctx, nodes)
		}
	}
	if err == nil && leader.Token == 0 {
		err = coord.ErrNotFound
	}
	return leader, e.failed("read the leader of", err)
}

// leaderOf reads the first contender in a listing, if there is one.
func (e election) leaderOf(ctx context.Context, nodes []backend.Node) (coord.Leader, error) {
	seats, err := e.lines[0].Seats(nodes)
	if err != nil || len(seats) == 0 {
		return coord.Leader{}, err
	}
	first, guard, err := e.client.link.Read(ctx, link.Presence, backend.Query{Path: seats[0].Path})
	if err != nil {
		return coord.Leader{}, err
	}
	if len(first) == 0 || first[0].Rank != seats[0].Rank { // its path has been used again
		return coord.Leader{}, errResigned
	}
	all, err := e.client.standings(e.lines[0], first, guard.Floor)
	if err != nil {
		return coord.Leader{}, err
	}
	return all[0].leader, nil
}

func (e election) Observe(ctx context.Context) iter.Seq2[coord.Leader, error] {
	return func(yield func(coord.Leader, error) bool) {
		line, last := map[string]backend.Node{}, coord.Leader{Token: -1}
		err := e.client.follow(ctx, e.err, link.Presence, e.lines[0].LeaderQuery(), func(changes []link.Change) error {
			for _, change := range changes {
				if line[change.Path] = change.Node; change.Kind == coord.Deleted {
					delete(line, change.Path)
				}
			}
			nodes := slices.Collect(maps.Values(line))
			backend.Sort(nodes)
			leader, err := e.leaderOf(ctx, nodes)
			switch {
			case errors.Is(err, errResigned): // the watch will say so next
				return nil
			case err != nil || leader == last:
				return err
			}
			last = leader
			return flow.Emit(yield, leader)
		})
		flow.Finish(yield, e.failed("observe", err))
	}
}
