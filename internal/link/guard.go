package link

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

// Format is the version of the stored format that this code writes.
const Format = 1

// A Guard is one state of the node that each write under the root checks.
type Guard struct {
	Format int `json:"format"`
	// ID tells this root from all others.
	ID string `json:"id"`
	// Floor is the base of every token, version and ID.
	Floor     int64     `json:"floor"`
	Migration Migration `json:"migration,omitzero"`

	// Rev and Version are the node's.
	Rev     int64 `json:"-"`
	Version int64 `json:"-"`

	unusable error
	stale    chan struct{}
}

// Migration is a root's part in a move between stores.
type Migration struct {
	// PeerID is the other root's Guard.ID.
	PeerID string `json:"peerID"`
	// Destination is false in the root that is being left.
	Destination bool  `json:"destination"`
	Phase       Phase `json:"phase"`
	// Peer is the other root's URL, without credentials.
	Peer string `json:"peer"`
}

// Phase is how far a migration has come.
type Phase string

// The phases, in order.
const (
	Old      Phase = "old"
	Both     Phase = "both"
	Sealed   Phase = "sealed"
	Switched Phase = "switched"
	New      Phase = "new"
)

// Access is what a call wants from a root.
type Access int

// The kinds of access.
const (
	// Presence is having a session, reading lines, and the registry.
	Presence Access = iota
	// Joining is taking a place in a line.
	Joining
	// Data is what lasts: config, queues and IDs.
	Data
)

// A Policy says whether a migration allows an access.
type Policy func(Migration, Access) error

// ErrPaused is a Policy's refusal of a call that its caller will make again,
// here or on the other store. Nothing is given up because of it.
var ErrPaused = errors.New("paused by a migration")

// Stale is closed when the session has a later guard.
func (g *Guard) Stale() <-chan struct{} { return g.stale }

// GuardPath is where the guard is.
func (l *Link) GuardPath() string { return l.Private + "/guard" }

// Guard is the latest that the session has seen.
func (s *Session) Guard() *Guard { return s.guard.Load() }

// Admit returns the guard, and an error if it does not allow the access.
func (s *Session) Admit(access Access) (*Guard, error) {
	g := s.Guard()
	return g, s.link.admit(g, access)
}

func (l *Link) admit(g *Guard, access Access) error {
	switch {
	case g.unusable != nil:
		return g.unusable
	case l.Policy != nil:
		return l.Policy(g.Migration, access)
	}
	return AdmitPlain(g.Migration)
}

// AdmitPlain shuts out a client that knows only this root while it would be alone
// in believing so.
func AdmitPlain(m Migration) error {
	switch {
	case m.PeerID == "":
		return nil
	case m.Destination && m.Phase != New:
		return fmt.Errorf("%w: this root is the destination of an unfinished migration from %s: use a migrate:// URL", coord.ErrDenied, m.Peer)
	case !m.Destination && m.Phase != Old && m.Phase != Both:
		return fmt.Errorf("%w: this root has moved to %s (migration phase %s)", coord.ErrDenied, m.Peer, m.Phase)
	}
	return nil
}

// DecodeGuard keeps what is wrong with the node for the calls that meet it.
func DecodeGuard(n backend.Node) *Guard {
	g := &Guard{Rev: n.Rev, Version: n.Version, stale: make(chan struct{})}
	err := json.Unmarshal(n.Data, g)
	switch {
	case g.Format > Format:
		g.unusable = fmt.Errorf("%w: %s records stored format %d, and this coordkit knows formats up to %d: upgrade it",
			coord.ErrInvalid, n.Path, g.Format, Format)
	case err != nil || g.Format < 1 || g.ID == "" || g.Floor < 0:
		g.unusable = fmt.Errorf("%w: %s is not a coordkit guard node", coord.ErrInvalid, n.Path)
	}
	return g
}

// Encode gives the node's data.
func (g *Guard) Encode() []byte {
	data, _ := json.Marshal(g) // numbers and strings only
	return data
}

func (s *Session) sawGuard(n *backend.Node) {
	if n == nil {
		s.Abandon("the root's guard node was deleted")
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.guard.Load(); old == nil || n.Rev > old.Rev {
		s.guard.Store(DecodeGuard(*n))
		if old != nil {
			close(old.stale)
		}
	}
}

func (s *Session) followGuard() {
	if err := s.WatchNode(s.ctx, s.link.GuardPath(), s.sawGuard); err != nil {
		s.Abandon(fmt.Sprintf("watching the guard node: %v", err))
	}
}

// RefreshGuard reads the guard without waiting for its watch.
func (s *Session) RefreshGuard(ctx context.Context) (*Guard, error) {
	n, err := s.Get(ctx, s.link.GuardPath())
	if err != nil {
		return nil, err
	}
	s.sawGuard(n)
	return s.Guard(), s.why(ctx, nil)
}

// loadGuard is the first read of a session. It makes the guard of a new root.
func (s *Session) loadGuard(ctx context.Context) error {
	path := s.link.GuardPath()
	for {
		n, err := s.Get(ctx, path)
		if err != nil {
			return err
		}
		if n != nil {
			s.sawGuard(n)
			return nil
		}
		fresh := Guard{Format: Format, ID: rand.Text()}
		create := backend.Op{Kind: backend.Put, Path: path, Data: fresh.Encode(), If: backend.Absent()}
		if _, err = s.raw.Commit(ctx, backend.Txn{Ops: []backend.Op{create}}); err != nil && AsConflict(err) == nil {
			return s.why(ctx, err)
		}
	}
}

// ChangeGuard replaces g with an edited copy, in one write with the ops in also.
// It returns ErrAgain if g is no longer the guard.
func (s *Session) ChangeGuard(ctx context.Context, g *Guard, edit func(*Guard), also ...backend.Op) error {
	next := *g
	edit(&next)
	put := backend.Op{Kind: backend.Put, Path: s.link.GuardPath(), Data: next.Encode(), If: backend.AtVersion(g.Version)}
	_, err := s.Write(ctx, Write{Ops: append([]backend.Op{put}, also...)})
	conflict := AsConflict(err)
	if err != nil && conflict == nil {
		return err
	}
	if _, refreshErr := s.RefreshGuard(ctx); conflict != nil && (conflict.Ops[0] == 0 || refreshErr != nil) {
		return ErrAgain
	}
	return err
}
