package history

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/anishathalye/porcupine"
)

// maxFailures keeps the echoes of one failure from burying the others.
const maxFailures = 4

// A Round is one history. It uses names of its own, so a long run is checked
// piece by piece in bounded time and memory.
type Round struct {
	fleet  *Fleet
	number int
	trials []trial
	// clock orders events even where time stands still, as it does under synctest.
	clock atomic.Int64

	// working ends with the faults, and watching once all has settled.
	working, watching context.Context
	workers, watchers sync.WaitGroup

	mu       sync.Mutex
	progress Progress
	notes    []porcupine.Annotation
	failures []error
	tally    map[string]int
}

// Progress counts what has been done.
type Progress struct {
	// Done has each workload's successes: holds granted, items acknowledged, IDs
	// drawn, and writes to config and to the registry.
	Done map[Workload]int
	// Calls is all calls that returned, and Unknown those with ErrUnknownOutcome.
	Calls, Unknown int
	// Lost is the holds and deliveries that ended with ErrLost.
	Lost int
}

// Add adds to p what happened between two readings. The first may be zero.
func (p *Progress) Add(before, after Progress) {
	if p.Done == nil {
		p.Done = map[Workload]int{}
	}
	for workload, n := range after.Done {
		p.Done[workload] += n - before.Done[workload]
	}
	p.Calls += after.Calls - before.Calls
	p.Unknown += after.Unknown - before.Unknown
	p.Lost += after.Lost - before.Lost
}

// Run keeps the workers going for as long as faults runs, which must leave the
// store and the live clients' networks whole. Then it waits for all to settle,
// and checks the history. Its error gives the seed and names any pictures.
func (f *Fleet) Run(ctx context.Context, faults func(*Round) error) (Progress, error) {
	f.rounds++
	r := &Round{fleet: f, number: f.rounds, tally: map[string]int{}, progress: Progress{Done: map[Workload]int{}}}
	var stopWorking, stopWatching context.CancelFunc
	r.watching, stopWatching = context.WithCancel(ctx)
	r.working, stopWorking = context.WithCancel(r.watching)
	for _, workload := range f.options.Workloads {
		r.trials = append(r.trials, newTrial(scope{r, workload, fmt.Sprintf("round%d-%s", r.number, workload)}))
	}
	for _, m := range f.members() {
		r.join(m)
	}
	err := faults(r)
	r.Note("end of faults")
	stopWorking()
	r.workers.Wait()
	if err == nil {
		r.settle()
	}
	stopWatching()
	r.watchers.Wait()
	if err == nil {
		for _, t := range r.trials {
			t.check()
		}
	}
	if err = errors.Join(append(r.failures, err)...); err != nil {
		err = fmt.Errorf("seed %d, round %d: %w", f.options.Seed, r.number, err)
	}
	return r.Progress(), err
}

func (r *Round) join(m *member) {
	for _, t := range r.trials {
		t.join(m)
	}
}

func (r *Round) settle() {
	for _, t := range r.trials {
		err := r.fleet.eventually(r.watching, func(ctx context.Context) error {
			members := r.fleet.members()
			if len(members) == 0 {
				return errors.New("no client is left")
			}
			return t.settle(ctx, members[r.number%len(members)])
		})
		if err != nil {
			r.failf(ErrNotConverged, "%v", err)
		}
	}
}

// Kill ends a slot's client without a word to the store, and opens another in
// the background. It does nothing to a slot that is still being filled.
func (r *Round) Kill(slot int) {
	if m := r.fleet.vacate(slot); m != nil {
		r.Note("kill " + m.String())
		m.Sever()
		r.replace(m)
	}
}

// Restart is Kill with an orderly Close in place of a crash.
func (r *Round) Restart(slot int) {
	if m := r.fleet.vacate(slot); m != nil {
		r.Note("close " + m.String())
		r.replace(m)
	}
}

func (r *Round) replace(old *member) {
	r.workers.Go(func() {
		if err := old.Close(); err != nil {
			r.failf(ErrUnexpected, "close %s: %v", old, err)
		}
		m, err := r.fleet.fill(r.watching, old.slot)
		if err != nil {
			r.failf(ErrNotConverged, "%v", err)
			return
		}
		r.join(m)
	})
}

// Note marks this moment in the pictures.
func (r *Round) Note(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes = append(r.notes, porcupine.Annotation{Tag: "faults", Start: r.tick(), Description: text})
}

// Progress is the count so far. Two readings show what was done during a fault.
func (r *Round) Progress() Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.progress
	p.Done = maps.Clone(p.Done)
	return p
}

func (r *Round) count(add func(*Progress)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	add(&r.progress)
}

func (r *Round) tick() int64 { return r.clock.Add(1) }

// failf records a failure of a kind, such as ErrHolders.
func (r *Round) failf(kind error, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tally[format]++; r.tally[format] <= maxFailures {
		r.failures = append(r.failures, fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...)))
	}
}
