package memory

import (
	"context"

	"github.com/coordkit/coordkit/backend"
)

func (s *session) Read(ctx context.Context, queries ...backend.Query) ([][]backend.Node, error) {
	if err := s.lock(ctx); err != nil {
		return nil, err
	}
	defer s.store.mu.Unlock()
	return s.store.answerAll(queries), nil
}

func (s *Store) answerAll(queries []backend.Query) [][]backend.Node {
	answers := make([][]backend.Node, len(queries))
	for i, q := range queries {
		answers[i] = s.tree.answer(q)
	}
	return answers
}
