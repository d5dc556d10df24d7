package migrate

import (
	"context"
	"encoding/json"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/link"
)

// A member is a live coordkit session.
type member struct {
	session string
	link.Member
}

// listMembers takes a session whose node it cannot read for a plain client.
func listMembers(ctx context.Context, s *link.Session) ([]member, error) {
	nodes, err := s.List(ctx, backend.Query{Path: backend.Parent(s.PresencePath()), Depth: backend.Children, Fresh: true})
	members := make([]member, len(nodes))
	for i, n := range nodes {
		if members[i].session = n.Name(); json.Unmarshal(n.Data, &members[i].Member) != nil {
			members[i].Member = link.Member{Identity: n.Path}
		}
	}
	return members, err
}

// A roll sorts the source's clients by whether a step can be taken without them.
type roll struct {
	acknowledged, waiting, plain []string
}

func callRoll(members []member, want link.Ack) (r roll) {
	for _, m := range members {
		switch {
		case m.Operator:
		case !m.Migrating:
			r.plain = append(r.plain, m.Identity)
		case m.Ack == want:
			r.acknowledged = append(r.acknowledged, m.Identity)
		default:
			r.waiting = append(r.waiting, m.Identity)
		}
	}
	return r
}

// strangers lists those of the ephemeral nodes that no coordkit session owns.
func strangers(ctx context.Context, s *link.Session, ephemeral []backend.Node) (paths []string, err error) {
	if len(ephemeral) == 0 {
		return nil, nil
	}
	members, err := listMembers(ctx, s)
	if err != nil {
		return nil, err
	}
	known := map[string]bool{}
	for _, m := range members {
		known[m.session] = true
	}
	var suspects []backend.Query
	for _, n := range ephemeral {
		if !known[n.Owner] {
			suspects = append(suspects, backend.Query{Path: n.Path, Detail: backend.Stats})
		}
	}
	if len(suspects) == 0 {
		return nil, nil
	}
	// One whose session has ended meanwhile is gone by now.
	answers, err := s.Read(ctx, suspects...)
	for _, nodes := range answers {
		if n := link.First(nodes); n != nil && !known[n.Owner] {
			paths = append(paths, n.Path)
		}
	}
	return paths, err
}
