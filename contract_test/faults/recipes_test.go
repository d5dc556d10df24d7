package faults

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/coordkit/coordkit/coord"
)

// A recipe is a right that two clients cannot have at once: hold and rival exclude each other.
type recipe struct {
	name        string
	hold, rival taker
	// prepare, if set, is run by a third party first. The test undoes it once the right is free.
	prepare func(t *testing.T, c coord.Client, name string) (undo func())
	// unlisted means that a waiter has no node.
	unlisted bool
}

type taker func(ctx context.Context, c coord.Client, name string) (coord.Hold, error)

func (r recipe) String() string { return r.name }

func (r recipe) prepared(t *testing.T, c coord.Client, name string) (undo func()) {
	if r.prepare == nil {
		return func() {}
	}
	return r.prepare(t, c, name)
}

var (
	takeLock   = acquiring(func(c coord.Client, name string) coord.Lock { return c.Lock(name) })
	takeUnfair = acquiring(func(c coord.Client, name string) coord.Lock { return c.Lock(name, coord.Unfair()) })
	takeBoth   = acquiring(func(c coord.Client, name string) coord.Lock { return c.Locks(name+"b", name) })
	takeRead   = acquiring(func(c coord.Client, name string) coord.Lock { return c.RWLock(name).Read() })
	takeWrite  = acquiring(func(c coord.Client, name string) coord.Lock { return c.RWLock(name).Write() })
	takePermit = acquiring(func(c coord.Client, name string) coord.Lock { return c.Semaphore(name, 2) })

	fairLock = recipe{name: "lock", hold: takeLock, rival: takeLock}

	everyRecipe = []recipe{
		fairLock,
		{name: "unfair lock", hold: takeUnfair, rival: takeUnfair, unlisted: true},
		{name: "two locks", hold: takeBoth, rival: takeLock},
		{name: "read lock", hold: takeRead, rival: takeWrite},
		{name: "write lock", hold: takeWrite, rival: takeRead},
		{name: "semaphore", hold: takePermit, rival: takePermit, prepare: useOnePermit},
		{name: "election", hold: campaigning(), rival: campaigning()},
		{name: "unfair election", hold: campaigning(coord.Unfair()), rival: campaigning(coord.Unfair()), unlisted: true},
		{name: "turn", hold: takeTurn, rival: takeTurn},
		{name: "delivery", hold: takeItem, rival: takeItem, prepare: putOneItem, unlisted: true},
	}
)

func acquiring(lock func(coord.Client, string) coord.Lock) taker {
	return func(ctx context.Context, c coord.Client, name string) (coord.Hold, error) {
		return lock(c, name).Acquire(ctx)
	}
}

func campaigning(opts ...coord.LockOption) taker {
	return func(ctx context.Context, c coord.Client, name string) (coord.Hold, error) {
		return c.Election(name, opts...).Campaign(ctx, "candidate")
	}
}

// takeTurn lines up again after ErrLost, as a lock does by itself.
func takeTurn(ctx context.Context, c coord.Client, name string) (coord.Hold, error) {
	for {
		place, err := c.TurnQueue(name).Join(ctx)
		if err != nil {
			return nil, err
		}
		h, err := place.Wait(ctx)
		if err == nil {
			return h, nil
		}
		if !errors.Is(err, coord.ErrLost) {
			_ = place.Leave(ctx) // the client finishes it in the background
			return nil, err
		}
	}
}

func useOnePermit(t *testing.T, c coord.Client, name string) func() {
	permit := got(takePermit(bounded(t), c, name))(t)
	return func() { must(t, permit.Release(bounded(t))) }
}

func putOneItem(t *testing.T, c coord.Client, name string) func() {
	must(t, c.Queue(name).Put(bounded(t), []byte("item"), coord.Priority(-3)))
	return func() { must(t, got(c.Queue(name).Take(bounded(t)))(t).Ack(bounded(t))) }
}

func takeItem(ctx context.Context, c coord.Client, name string) (coord.Hold, error) {
	d, err := c.Queue(name, coord.MaxAttempts(10), coord.AckTimeout(time.Hour)).Take(ctx)
	if err != nil {
		return nil, err
	}
	return heldItem{d}, nil
}

// A heldItem is a Delivery seen as a Hold.
type heldItem struct{ coord.Delivery }

func (h heldItem) Token() int64                      { return int64(h.Attempt()) }
func (h heldItem) Release(ctx context.Context) error { return h.Nack(ctx) }

// fencedWrite is a write that must be applied only while h stands.
func fencedWrite(ctx context.Context, c coord.Client, h coord.Hold, name string) error {
	if item, ok := h.(heldItem); ok {
		return item.Ack(ctx)
	}
	_, err := c.Config().Set(ctx, name, []byte("fenced"), coord.While(h))
	return err
}
