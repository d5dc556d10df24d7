package recipes

import (
	"runtime"
	"sync"
	"weak"
)

// shared gives all handles of one name the same state, so that their calls are
// grouped, and forgets it with the last handle.
type shared[T any] struct {
	mu     sync.Mutex
	byPath map[string]weak.Pointer[T]
}

func (s *shared[T]) get(path string, build func() *T) *T {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state := s.byPath[path].Value(); state != nil {
		return state
	}
	if s.byPath == nil {
		s.byPath = map[string]weak.Pointer[T]{}
	}
	state := build()
	s.byPath[path] = weak.Make(state)
	runtime.AddCleanup(state, s.forget, path)
	return state
}

func (s *shared[T]) forget(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byPath[path].Value() == nil {
		delete(s.byPath, path)
	}
}
