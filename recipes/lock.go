package recipes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/layout"
)

type lock struct{ contest }

// Lock implements coord.Client.
func (c *Client) Lock(name string, opts ...coord.LockOption) coord.Lock {
	return lock{c.contest(layout.Lock, name, opts)}
}

// Locks implements coord.Client.
func (c *Client) Locks(names ...string) coord.Lock {
	if len(names) == 0 || len(names) > coord.MaxLocks {
		l := c.contest(layout.Lock, "", nil)
		l.err = fmt.Errorf("%w: %d names, and the limits are 1 and %d", coord.ErrInvalid, len(names), coord.MaxLocks)
		return lock{l}
	}
	l := c.contest(layout.Lock, names[0], nil)
	l.name = strings.Join(names, ", ")
	for _, name := range names[1:] {
		line, err := c.layout.Line(layout.Lock, name)
		l.err = cmp.Or(l.err, err)
		if !slices.ContainsFunc(l.lines, func(other layout.Line) bool { return other.Folder == line.Folder }) {
			l.lines = append(l.lines, line)
		}
	}
	return lock{l}
}

// Semaphore implements coord.Client.
func (c *Client) Semaphore(name string, permits int, opts ...coord.LockOption) coord.Lock {
	l := c.fairContest(layout.Semaphore, name, opts)
	if l.kind.Permits = permits; permits < 1 {
		l.err = fmt.Errorf("%w: %d permits, and there must be at least 1", coord.ErrInvalid, permits)
	}
	return lock{l}
}

// RWLock implements coord.Client.
func (c *Client) RWLock(name string, opts ...coord.LockOption) coord.RWLock {
	return rwLock{c.fairContest(layout.RWLock, name, opts)}
}

// fairContest is for recipes with several holders, which one gate cannot admit.
func (c *Client) fairContest(recipe layout.Recipe, name string, opts []coord.LockOption) contest {
	l := c.contest(recipe, name, opts)
	if l.unfair {
		l.err = fmt.Errorf("%w: only Lock and Election can be unfair", coord.ErrInvalid)
	}
	return l
}

type rwLock struct{ writer contest }

func (l rwLock) Write() coord.Lock { return lock{l.writer} }

func (l rwLock) Read() coord.Lock {
	reader := l.writer
	reader.kind.Reader = true
	return lock{reader}
}

func (l lock) Acquire(ctx context.Context) (coord.Hold, error) {
	h, err := l.acquire(ctx, "", true)
	return h, l.failed("acquire", err)
}

func (l lock) TryAcquire(ctx context.Context) (coord.Hold, error) {
	h, err := l.acquire(ctx, "", false)
	return h, l.failed("acquire", err)
}

func (l lock) Contenders(ctx context.Context) ([]coord.Contender, error) {
	if l.err != nil {
		return nil, l.failed("read", l.err)
	}
	all, err := l.client.readStandings(ctx, l.lines)
	if err != nil {
		return nil, l.failed("read", err)
	}
	var holders, waiters []standing
	for _, s := range all {
		if s.Holding {
			holders = append(holders, s)
		} else {
			waiters = append(waiters, s)
		}
	}
	return contendersOf(append(holders, waiters...)), nil
}
