package recipes

import (
	"sync"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
	"github.com/coordkit/coordkit/internal/recent"
)

// recentLines is how many lines a client keeps names for, at least.
const recentLines = 1024

// seatNames uses the name of a seat again once the store has confirmed its deletion.
// etcd keeps each deleted name in its index until it is compacted, and every listing
// of the line walks past them: with ever new names, a lock would get ever slower.
//
// So a path does not identify a seat, and all that is done to one names its revision.
type seatNames struct {
	mu    sync.Mutex
	spare recent.Map[seatKey, []spareName]
}

type spareName struct {
	path      string
	handedOff bool
}

type seatKey struct {
	session, folder string
	kind            layout.Kind
}

// next returns the Append of a seat, without its data.
func (n *seatNames) next(s *link.Session, line layout.Line, kind layout.Kind) backend.Op {
	key := seatKey{s.ID(), line.Folder, kind}
	n.mu.Lock()
	defer n.mu.Unlock()
	spare, _ := n.spare.Take(key)
	if len(spare) == 0 {
		return backend.Op{Kind: backend.Append, Path: line.NewSeat(kind, s.ID()), Ephemeral: true}
	}
	if len(spare) > 1 {
		n.spare.Put(key, spare[1:])
	}
	return backend.Op{Kind: backend.Append, Path: spare[0].path, HandOff: spare[0].handedOff, Ephemeral: true}
}

// giveBack takes, once each, the deletes of seats that the store has applied and
// the appends that it has refused.
func (n *seatNames) giveBack(s *link.Session, kind layout.Kind, ops ...backend.Op) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, op := range ops {
		key := seatKey{s.ID(), backend.Parent(op.Path), kind}
		spare, _ := n.spare.Take(key)
		n.spare.Put(key, append(spare, spareName{op.Path, op.HandOff}))
	}
}
