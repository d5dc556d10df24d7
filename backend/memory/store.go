// Package memory is a store inside this process, for tests and for programs
// that run alone. It keeps the same promises as the real stores, starts no
// goroutine of its own, and works under testing/synctest.
package memory

import (
	"context"
	"slices"
	"sync"

	"github.com/coordkit/coordkit/backend"
)

// A Store is a backend.Store in memory.
type Store struct {
	name string

	mu       sync.Mutex
	rev      int64
	tree     tree
	sessions map[string]*session
	lastID   int64
	watchers map[string]map[*watcher]backend.Query
}

// New returns an empty store.
func New() *Store {
	return &Store{
		tree:     tree{},
		sessions: map[string]*session{},
		watchers: map[string]map[*watcher]backend.Query{},
	}
}

var named sync.Map

// Named returns this process's store of that name, as in mem://name.
func Named(name string) *Store {
	fresh := New()
	fresh.name = name
	store, _ := named.LoadOrStore(name, fresh)
	return store.(*Store)
}

func (s *Store) String() string { return "mem://" + s.name }

// Connect makes a session that is never cut off.
func (s *Store) Connect(ctx context.Context, cfg backend.SessionConfig) (backend.Session, error) {
	return s.NewWire().Connect(ctx, cfg)
}

// Nodes returns all that is stored, in order of Rank.
func (s *Store) Nodes() []backend.Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tree.answer(backend.Query{Depth: backend.Tree})
}

// A Backup is a copy of a store's persistent nodes. The zero value is empty.
type Backup struct {
	rev   int64
	nodes []backend.Node
}

// Backup copies the store.
func (s *Store) Backup() Backup {
	s.mu.Lock()
	defer s.mu.Unlock()
	nodes := s.tree.answer(backend.Query{Depth: backend.Tree})
	return Backup{s.rev, slices.DeleteFunc(nodes, func(n backend.Node) bool { return n.Owner != "" })}
}

// Restore ends all sessions and takes the store, revisions included, back to b.
func (s *Store) Restore(b Backup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sess := range s.sessions {
		sess.expireLocked(errRestored)
	}
	s.rev, s.tree = b.rev, tree{}
	for _, n := range b.nodes {
		s.tree.put(&n)
	}
}
