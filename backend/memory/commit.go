package memory

import (
	"bytes"
	"context"
	"fmt"

	"github.com/coordkit/coordkit/backend"
)

func (s *session) Commit(ctx context.Context, txn backend.Txn) (backend.Result, error) {
	if err := checkLimits(txn); err != nil {
		return backend.Result{}, err
	}
	if err := s.lock(ctx); err != nil {
		return backend.Result{}, err
	}
	store := s.store
	defer store.mu.Unlock()

	for i, op := range txn.Ops {
		if !op.If.Holds(store.tree.get(op.Path)) {
			return backend.Result{}, &backend.Conflict{Ops: []int{i}, Reads: store.answerAll(txn.Reads)}
		}
	}
	store.rev++
	result := backend.Result{Rev: store.rev, Drawn: make([]int64, len(txn.Ops))}
	for i, op := range txn.Ops {
		switch op.Kind {
		case backend.Put, backend.Append:
			s.put(op)
		case backend.Delete:
			store.remove(op.Path, op.HandOff)
		case backend.Draw:
			result.Drawn[i] = store.rev
		case backend.Check:
		}
	}
	result.Reads = store.answerAll(txn.Reads)
	return result, nil
}

// checkLimits refuses what a real store would, so that tests in memory show it.
func checkLimits(txn backend.Txn) error {
	seen := make(map[string]bool, len(txn.Ops))
	for _, op := range txn.Ops {
		if seen[op.Path] {
			return fmt.Errorf("%s appears twice in one write", op.Path)
		}
		seen[op.Path] = true
	}
	if load := txn.Load(); !load.Fits() {
		return fmt.Errorf("a write of %+v is too large", load)
	}
	return nil
}

func (s *session) put(op backend.Op) {
	rev := s.store.rev
	n := &backend.Node{Path: op.Path, Data: bytes.Clone(op.Data), Created: rev, Rank: rev, Rev: rev, Version: 1}
	if old := s.store.tree.get(op.Path); old != nil {
		n.Created, n.Rank, n.Version, n.Owner = old.Created, old.Rank, old.Version+1, old.Owner
		if op.Ephemeral {
			s.store.disown(old)
		}
	}
	if op.Ephemeral {
		n.Owner = s.id
		s.owned[op.Path] = struct{}{}
	}
	s.store.tree.put(n)
	s.store.notify(op.Path, change{node: n})
}

func (s *Store) remove(path string, handOff bool) {
	if n := s.tree.get(path); n != nil {
		s.disown(n)
		s.tree.remove(path)
		s.notify(path, change{handedOff: handOff})
	}
}

func (s *Store) disown(n *backend.Node) {
	if owner := s.sessions[n.Owner]; owner != nil {
		delete(owner.owned, n.Path)
	}
}
