// Package history runs a random workload on a fleet of clients, records what
// each call returned, and checks the record against coordkit's promises.
//
// It knows nothing of stores or faults: the caller opens the clients, and does
// its damage in the function that it gives to [Fleet.Run]. It works on real
// time and under testing/synctest.
package history

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/link"
)

// Options describe a fleet.
type Options struct {
	// Seed fixes each worker's choices, though not how the workers interleave.
	Seed uint64
	// Clients is the number of slots, each of which has one client at a time.
	Clients int
	// Open makes the client for a slot. It is called again after a failure.
	Open func(ctx context.Context, slot int) (Process, error)
	// TTL is that of the clients' sessions. Deadlines and long holds scale with it.
	TTL time.Duration
	// Pause is a worker's mean rest between two steps.
	Pause time.Duration
	// Workloads is all of them if it is empty.
	Workloads []Workload
	// Patience bounds each wait for something that must happen on a healthy store.
	Patience time.Duration
	// Artifacts is the folder for pictures of failed checks, or "" for none.
	Artifacts string
}

// A Process is a client that can die.
type Process struct {
	coord.Client
	// Sever cuts the client off from its store for good. It is needed by [Round.Kill].
	Sever func()
}

// A Fleet is a set of clients that last from round to round.
type Fleet struct {
	options Options
	rounds  int

	mu sync.Mutex
	// slots has nil where a client is being replaced.
	slots  []*member
	opened int
}

// A member is one life of a slot.
type member struct {
	Process
	slot, serial int
	// life ends just before the client is closed.
	life context.Context
	end  context.CancelFunc
}

func (m *member) String() string { return fmt.Sprintf("client %d (slot %d)", m.serial, m.slot) }

// Start opens a client for each slot.
func Start(ctx context.Context, options Options) (*Fleet, error) {
	if len(options.Workloads) == 0 {
		options.Workloads = Workloads()
	}
	f := &Fleet{options: options, slots: make([]*member, options.Clients)}
	for slot := range f.slots {
		if _, err := f.fill(ctx, slot); err != nil {
			return nil, errors.Join(err, f.Close())
		}
	}
	return f, nil
}

// fill keeps trying, as a supervisor would.
func (f *Fleet) fill(ctx context.Context, slot int) (*member, error) {
	var process Process
	err := f.eventually(ctx, func(ctx context.Context) (err error) {
		process, err = f.options.Open(ctx, slot)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open a client for slot %d: %w", slot, err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.opened++
	m := &member{Process: process, slot: slot, serial: f.opened}
	m.life, m.end = context.WithCancel(context.Background())
	f.slots[slot] = m
	return m, nil
}

// vacate returns nil if the slot is empty.
func (f *Fleet) vacate(slot int) *member {
	f.mu.Lock()
	defer f.mu.Unlock()
	m := f.slots[slot]
	if f.slots[slot] = nil; m != nil {
		m.end()
	}
	return m
}

func (f *Fleet) members() (live []*member) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.slots {
		if m != nil {
			live = append(live, m)
		}
	}
	return live
}

// eventually calls try until it succeeds. If it never does, the error is the
// last that was not caused by giving up.
func (f *Fleet) eventually(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, f.options.Patience)
	defer cancel()
	var last error
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !link.Sleep(ctx, f.options.TTL/8) {
			return last
		}
	}
}

// Close closes the clients.
func (f *Fleet) Close() (err error) {
	for slot := range f.slots {
		if m := f.vacate(slot); m != nil {
			err = errors.Join(err, m.Close())
		}
	}
	return err
}
