package coordtest

import (
	"context"
	"errors"

	"github.com/stretchr/testify/assert"

	"github.com/coordkit/coordkit/coord"
)

// A holdKind is one way to get a Hold that excludes all others of its name.
// Its methods are the cases that all such ways share.
type holdKind struct {
	acquire func(ctx context.Context, c coord.Client, name string) (coord.Hold, error)
	// unfair waiters have no place in line.
	unfair bool
	// unordered tokens are only unique.
	unordered bool
}

// contested is the name that the cases compete for.
const contested = "contested"

func lockKind(lock func(c coord.Client, name string) coord.Lock) holdKind {
	return holdKind{acquire: func(ctx context.Context, c coord.Client, name string) (coord.Hold, error) {
		return lock(c, name).Acquire(ctx)
	}}
}

func electionKind(opts ...coord.LockOption) holdKind {
	return holdKind{
		acquire: func(ctx context.Context, c coord.Client, name string) (coord.Hold, error) {
			return c.Election(name, opts...).Campaign(ctx, "candidate")
		},
		unfair: coord.NewLockOptions(opts...).Unfair,
	}
}

var (
	fairLock   = lockKind(func(c coord.Client, name string) coord.Lock { return c.Lock(name) })
	unfairLock = holdKind{
		acquire: lockKind(func(c coord.Client, name string) coord.Lock { return c.Lock(name, coord.Unfair()) }).acquire,
		unfair:  true,
	}
	fairElection   = electionKind()
	unfairElection = electionKind(coord.Unfair())
	writeLock      = lockKind(func(c coord.Client, name string) coord.Lock { return c.RWLock(name).Write() })
	readLock       = lockKind(func(c coord.Client, name string) coord.Lock { return c.RWLock(name).Read() })
	severalLocks   = lockKind(func(c coord.Client, name string) coord.Lock { return c.Locks("with "+name, name) })
	turn           = holdKind{acquire: takeTurn}
)

func semaphore(permits int) holdKind {
	k := lockKind(func(c coord.Client, name string) coord.Lock { return c.Semaphore(name, permits) })
	k.unordered = true
	return k
}

// takeTurn uses a TurnQueue as a lock.
func takeTurn(ctx context.Context, c coord.Client, name string) (coord.Hold, error) {
	for {
		place, err := c.TurnQueue(name).Join(ctx)
		if err != nil {
			return nil, err
		}
		hold, err := place.Wait(ctx)
		if err == nil {
			return hold, nil
		}
		if !errors.Is(err, coord.ErrLost) {
			_ = place.Leave(ctx) // the client finishes it if ctx has ended
			return nil, err
		}
	}
}

func (k holdKind) hold(t *trial, c coord.Client) coord.Hold {
	return must(k.acquire(t.ctx, c, contested))
}

// lineUp starts a waiter and returns when it has its place.
func (k holdKind) lineUp(t *trial, c coord.Client) *pending[coord.Hold] {
	before := len(t.line(c))
	waiter := start(t, func(ctx context.Context) (coord.Hold, error) { return k.acquire(ctx, c, contested) })
	if k.unfair {
		stillWaiting(t, waiter)
	} else {
		t.eventually(func(a *assert.Assertions) { a.Len(t.line(c), before+1) })
	}
	return waiter
}

// line lists the contenders for the contested name, whatever its recipe.
func (t *trial) line(c coord.Client) []coord.Contender {
	var contenders []coord.Contender
	for _, line := range must(c.Admin().Status(t.ctx, contested)).Lines {
		contenders = append(contenders, line.Contenders...)
	}
	return contenders
}

// lineBecomes waits for the line to be as [describe] would give it.
func (t *trial) lineBecomes(c coord.Client, want ...string) {
	t.eventually(func(a *assert.Assertions) { a.Equal(want, describe(t.line(c))) })
}

// describe gives the identities, with a star after each holder's.
func describe(contenders []coord.Contender) []string {
	var names []string
	for _, c := range contenders {
		if c.Holding {
			c.Identity += "*"
		}
		names = append(names, c.Identity)
	}
	return names
}

func (t *trial) release(h coord.Hold) { t.NoError(h.Release(t.ctx)) }

// fencedWrite asks the store whether h stands.
func (t *trial) fencedWrite(c coord.Client, h coord.Hold) error {
	return errOf(c.Config().Set(t.ctx, "fenced", []byte("written"), coord.While(h)))
}

func (t *trial) stands(c coord.Client, h coord.Hold) {
	t.NoError(t.fencedWrite(c, h))
	t.isLive(h.Context())
}

func (k holdKind) follows(t *trial, earlier, later coord.Hold) {
	t.Positive(later.Token())
	if k.unordered {
		t.NotEqual(earlier.Token(), later.Token(), "a token was repeated")
	} else {
		t.Greater(later.Token(), earlier.Token(), "a token did not rise")
	}
}
