package recipes

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/link"
)

// crowdFront is how many of a crowd wait in the store. It is enough for each to
// have its watch set before its turn comes.
const crowdFront = 8

// A crowd is the goroutines of one session that wait for one exclusive lock. Each
// has its own place in line, but one behind several of the others cannot be next.
// So it reads and watches nothing until it nears the front, and then shares a
// listing. Otherwise each hand-off would cost a listing of the whole line.
type crowd struct {
	// reader is held by the one who reads or uses the listing.
	reader chan struct{}
	// listing has the nodes of all who joined up to the revision listedUpTo.
	listing    []backend.Node
	listedUpTo int64

	mu   sync.Mutex
	size int
	// placed has those whose nodes have been made, in their order.
	placed []*member
}

// A member is one goroutine's part in a crowd. The zero value is in none.
type member struct {
	crowd *crowd
	rev   int64
	// near is closed when it is near the front.
	near chan struct{}
}

// enter reports whether so many are there that a listing now would be in vain.
func (m *member) enter(crowds *shared[crowd], s *link.Session, folder string) (deep bool) {
	m.leave()
	c := crowds.get(s.ID()+folder, func() *crowd { return &crowd{reader: make(chan struct{}, 1)} })
	c.mu.Lock()
	defer c.mu.Unlock()
	*m = member{crowd: c}
	c.size++
	return c.size > 2*crowdFront
}

func (c *crowd) find(rev int64) (int, bool) {
	return slices.BinarySearchFunc(c.placed, rev, func(m *member, rev int64) int { return cmp.Compare(m.rev, rev) })
}

func (m *member) place(rev int64) {
	c := m.crowd
	c.mu.Lock()
	defer c.mu.Unlock()
	at, _ := c.find(rev)
	m.rev, c.placed = rev, slices.Insert(c.placed, at, m)
	if at >= crowdFront {
		m.near = make(chan struct{})
	}
}

// leave comes when the member is granted the lock, or gives up.
func (m *member) leave() {
	c := m.crowd
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	m.crowd = nil
	c.size--
	if at, found := c.find(m.rev); found {
		c.placed = slices.Delete(c.placed, at, at+1)
	}
	if len(c.placed) >= crowdFront {
		if next := c.placed[crowdFront-1]; next.near != nil {
			close(next.near)
			next.near = nil
		}
	}
}

// awaitFront returns ErrAgain if the session ends first.
func (m *member) awaitFront(ctx context.Context, s *link.Session) error {
	m.crowd.mu.Lock()
	near := m.near
	m.crowd.mu.Unlock()
	if near == nil {
		return nil
	}
	select {
	case <-near:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-s.Context().Done():
		return link.ErrAgain
	}
}

// list gives a listing made after the write at rev. An old one will do: nobody
// joins a line ahead of another, and a waiter finds out who has left.
func (c *crowd) list(ctx context.Context, s *link.Session, q backend.Query, rev int64) ([][]backend.Node, error) {
	select {
	case c.reader <- struct{}{}:
		defer func() { <-c.reader }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.listedUpTo < rev {
		c.mu.Lock()
		if n := len(c.placed); n > 0 {
			rev = max(rev, c.placed[n-1].rev)
		}
		c.mu.Unlock()
		nodes, err := s.List(ctx, q)
		if err != nil {
			return nil, err
		}
		c.listing, c.listedUpTo = nodes, rev
	}
	return [][]backend.Node{c.listing}, nil
}
