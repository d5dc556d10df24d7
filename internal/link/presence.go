package link

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/coordkit/coordkit/backend"
)

// A Member is the data of the node that shows a session to others.
type Member struct {
	Identity string    `json:"identity"`
	Since    time.Time `json:"since"`
	// Migrating is set for a client that follows a migration's phases.
	Migrating bool `json:"migrating,omitempty"`
	Operator  bool `json:"operator,omitempty"`
	Ack       Ack  `json:"ack,omitzero"`
}

// An Ack says that a client has carried out a migration's phase.
type Ack struct {
	// Rev is that of the guard with the phase.
	Rev int64 `json:"rev"`
	// Destination is the Guard.ID of the root that the client would move to.
	Destination string `json:"destination"`
}

// PresenceFolder holds a node for each session, named by its ID.
func (l *Link) PresenceFolder() string { return l.Private + "/sessions" }

// PresencePath is this session's node.
func (s *Session) PresencePath() string { return s.link.PresenceFolder() + "/" + s.ID() }

func (s *Session) presenceOp(ack Ack, when backend.Condition) backend.Op {
	data, _ := json.Marshal(Member{s.link.Identity, s.since, s.link.Policy != nil, s.link.Operator, ack}) // cannot fail
	return backend.Op{Kind: backend.Put, Path: s.PresencePath(), Data: data, If: when, Ephemeral: !when.NeedsNode()}
}

// announce creates the presence node and the receipts, under the guard, so that
// whoever changes the guard and then lists the sessions misses nobody.
func (s *Session) announce(ctx context.Context) error {
	s.since = time.Now().UTC()
	for {
		if err := s.loadGuard(ctx); err != nil {
			return err
		}
		guard, err := s.Admit(Presence)
		if err != nil {
			return err
		}
		ops := []backend.Op{s.checkGuard(guard), s.presenceOp(Ack{}, backend.Absent())}
		for lane := range s.receipts {
			r := &s.receipts[lane]
			r.path, r.version = s.link.Private+"/receipts/"+s.ID()+"-"+strconv.Itoa(lane), 1
			ops = append(ops, backend.Op{Kind: backend.Put, Path: r.path, If: backend.Absent(), Ephemeral: true})
		}
		_, err = s.raw.Commit(ctx, backend.Txn{Ops: ops})
		if conflict := AsConflict(err); conflict == nil {
			s.attached.Store(err == nil)
			return s.why(ctx, err)
		} else if conflict.Ops[0] != 0 {
			return ErrAgain
		}
	}
}

// Acknowledge records in the presence node that g's phase has been carried out. It
// checks g, so that a slow write cannot replace a later acknowledgement.
func (s *Session) Acknowledge(ctx context.Context, g *Guard, destination string) error {
	_, err := s.Write(ctx, Write{Ops: []backend.Op{s.presenceOp(Ack{g.Rev, destination}, backend.Present())}, Guard: g})
	if AsConflict(err) != nil {
		s.Abandon("its presence node was deleted")
		return ErrAgain
	}
	return err
}
