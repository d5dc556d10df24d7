// Package batch serves the callers who wait at the same moment with one piece
// of work. A caller who finds a free lane starts at once.
package batch

import (
	"context"
	"runtime"
	"slices"
	"sync"
)

// A Verdict is a Filter's answer for one call.
type Verdict int

// The verdicts.
const (
	// Take adds the call to the batch.
	Take Verdict = iota
	// Pass leaves the call for a later batch.
	Pass
	// Full leaves this call and all after it.
	Full
)

// A Filter picks the calls of one batch. It must take the first.
type Filter[In any] func(In) Verdict

// A Group runs calls in batches. Set its fields before the first Submit.
type Group[In, Out any] struct {
	// Lanes is how many batches may run at once.
	Lanes int
	// Go starts a goroutine under an owner.
	Go        func(func())
	NewFilter func() Filter[In]
	// Run finishes every call. No two runs have the same lane at once.
	Run func(lane int, calls []*Call[In, Out])

	mu      sync.Mutex
	pending []*Call[In, Out]
	busy    []bool
	// away counts the callers of a shared batch who have been served and have not come back.
	away int
}

// A Call is one caller's part in a batch.
type Call[In, Out any] struct {
	In      In
	out     Out
	err     error
	done    chan struct{}
	group   *Group[In, Out]
	inCrowd bool
}

// Submit queues one call for each input, all at one moment.
func (g *Group[In, Out]) Submit(inputs ...In) []*Call[In, Out] {
	calls := make([]*Call[In, Out], len(inputs))
	for i, in := range inputs {
		calls[i] = &Call[In, Out]{In: in, done: make(chan struct{}), group: g}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pending = append(g.pending, calls...)
	if g.busy == nil {
		g.busy = make([]bool, g.Lanes)
	}
	if g.away > 0 { // the lane that served them is about to take all who have come
		g.away = max(g.away-len(calls), 0)
	} else {
		g.startLanes()
	}
	return calls
}

// startLanes needs the mutex.
func (g *Group[In, Out]) startLanes() {
	for len(g.pending) > 0 {
		lane := slices.Index(g.busy, false)
		if lane < 0 {
			break
		}
		g.busy[lane] = true
		first := g.pick()
		g.Go(func() { g.drive(lane, first) })
	}
}

func (g *Group[In, Out]) drive(lane int, calls []*Call[In, Out]) {
	for len(calls) > 0 {
		served := len(calls)
		for _, call := range calls {
			call.inCrowd = served > 1
		}
		g.Run(lane, calls)
		g.mu.Lock()
		if served > 1 {
			g.letCallersReturn(served)
		}
		calls = g.pick()
		g.busy[lane] = len(calls) > 0
		g.startLanes()
		g.mu.Unlock()
	}
}

// letCallersReturn yields while the callers just served are coming back with
// their next calls. Without it they would split into crowds that take turns, and
// each call would wait for two round trips.
func (g *Group[In, Out]) letCallersReturn(served int) {
	// Some are on a thread that has yet to wake, which takes as long as many yields.
	patience := 16 * min(served, 64)
	for idle := 0; idle < patience && g.away > 0; idle++ {
		before := g.away
		g.mu.Unlock()
		runtime.Gosched()
		g.mu.Lock()
		if g.away < before {
			idle = 0
		}
	}
	g.away = 0
}

func (g *Group[In, Out]) pick() (picked []*Call[In, Out]) {
	if len(g.pending) <= 1 {
		picked, g.pending = g.pending, nil
		return picked
	}
	filter, verdict := g.NewFilter(), Take
	g.pending = slices.DeleteFunc(g.pending, func(c *Call[In, Out]) bool {
		if verdict != Full {
			verdict = filter(c.In)
		}
		if verdict == Take {
			picked = append(picked, c)
		}
		return verdict == Take
	})
	return picked
}

// Finish gives the call its result.
func (c *Call[In, Out]) Finish(out Out, err error) {
	c.out, c.err = out, err
	if c.inCrowd {
		c.group.mu.Lock()
		c.group.away++
		c.group.mu.Unlock()
	}
	close(c.done)
}

// Result waits for Finish.
func (c *Call[In, Out]) Result() (Out, error) {
	<-c.done
	return c.out, c.err
}

// Wait reports whether the call finished before ctx ended.
func (c *Call[In, Out]) Wait(ctx context.Context) bool {
	select {
	case <-c.done:
		return true
	case <-ctx.Done():
	}
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// Withdraw takes back a call that no batch has, and reports whether it could.
func (c *Call[In, Out]) Withdraw() bool {
	g := c.group
	g.mu.Lock()
	defer g.mu.Unlock()
	at := slices.Index(g.pending, c)
	if at >= 0 {
		g.pending = slices.Delete(g.pending, at, at+1)
	}
	return at >= 0
}
