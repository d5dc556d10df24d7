package migrate_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coordkit/coordkit/internal/history"
	"github.com/coordkit/coordkit/internal/history/flaky"
	"github.com/coordkit/coordkit/migrate"
	"github.com/coordkit/coordkit/recipes"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first explored migration")
	runs      = flag.Uint64("migrations", 66, "how many migrations to explore")
)

// Each seed runs one workload through a whole migration, with rollbacks. Every
// third has no fault, and then no step may cost anybody a Hold or a delivery.
func TestExploreMigrations(t *testing.T) {
	t.Parallel()
	workloads := history.Workloads()
	var total history.Progress
	for seed := *firstSeed; seed < *firstSeed+*runs; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.seed = seed
				e := &explorer{world: w, Rand: rand.New(rand.NewPCG(seed, 0)), calm: seed%3 == 0}
				progress, err := e.run(workloads[seed%uint64(len(workloads))])
				if err != nil {
					w.Errorf("%v\n%s\nagain: go test ./migrate -run Explore -migrations 1 -seed %d -count 20", err, strings.Join(e.log, "\n"), seed)
				}
				total.Add(history.Progress{}, progress)
			})
		})
	}
	t.Logf("%d migrations: %+v", *runs, total)
}

const slots = 3

type explorer struct {
	*world
	// Only the goroutine that takes the steps draws.
	*rand.Rand
	calm   bool
	round  *history.Round
	began  time.Time
	faults sync.WaitGroup

	// The world's mutex guards these.
	slots [slots]*party
	// plainIn has the store of each slot whose next client knows only one.
	plainIn map[int]side
	log     []string
}

func (e *explorer) run(workload history.Workload) (history.Progress, error) {
	e.began, e.plainIn = time.Now(), map[int]side{0: source}
	fleet, err := history.Start(e.ctx, history.Options{
		Seed: e.seed, Clients: slots, Open: e.openSlot, Workloads: []history.Workload{workload},
		TTL: ttl, Pause: []time.Duration{ttl / 50, ttl / 10}[e.IntN(2)], Patience: 30 * ttl, Artifacts: "../artifacts",
	})
	if err != nil {
		return history.Progress{}, err
	}
	progress, err := fleet.Run(e.ctx, func(r *history.Round) error {
		e.round = r
		return e.migrate()
	})
	if e.calm && progress.Lost > 0 {
		err = errors.Join(err, fmt.Errorf("%s: %d were lost with no fault", workload, progress.Lost))
	}
	return progress, errors.Join(err, fleet.Close())
}

func (e *explorer) openSlot(ctx context.Context, slot int) (process history.Process, err error) {
	p := e.newParty(name("slot ", slot))
	e.mu.Lock()
	only, plain := e.plainIn[slot]
	e.slots[slot] = p
	e.mu.Unlock()
	if process.Sever = p.kill; plain {
		process.Client, err = recipes.New(ctx, p.end(only).Store, p.end(only).Config)
	} else {
		process.Client, err = migrate.Open(ctx, p.end(source), p.end(destination))
	}
	return process, err
}

func (e *explorer) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	e.round.Note(text)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.log = append(e.log, fmt.Sprintf("%v: %s", time.Since(e.began), text))
}

func (e *explorer) upTo(d time.Duration) time.Duration { return time.Duration(e.Int64N(int64(d))) }

// migrate follows the runbook, with a plain client at first and at last.
func (e *explorer) migrate() error {
	plan := slices.Clone(steps)
	if e.IntN(3) == 0 {
		plan = append([]migrate.Phase{migrate.Both, migrate.Old}, plan...)
	}
	for _, phase := range plan {
		if phase == migrate.Switched {
			e.change(func() { clear(e.plainIn) })
			e.round.Restart(0)
		}
		time.Sleep(e.upTo(ttl / 8))
		if err := e.reach(phase); err != nil {
			return err
		}
	}
	e.faults.Wait()
	time.Sleep(e.upTo(ttl / 8))
	e.note("the source is off, and a plain client starts")
	e.change(func() {
		e.plainIn[0] = destination
		for _, p := range e.parties {
			p.watchLag = [2]time.Duration{}
			p.nets[source].Calm()
			p.nets[destination].Calm()
		}
	})
	time.Sleep(ttl / 8)
	e.setDown(source, true)
	e.round.Restart(0)
	e.round.Restart(1)
	time.Sleep(ttl / 4)
	return nil
}

// reach runs a command again and again, and only the first few times under faults.
func (e *explorer) reach(phase migrate.Phase) (err error) {
	for try := range 8 {
		operator := e.newParty("operator")
		ctx, cancel := context.WithTimeout(e.ctx, 10*ttl)
		if try < 2 && !e.calm {
			e.planFaults(operator, cancel)
		}
		var rival sync.WaitGroup
		if after := e.upTo(ttl / 20); e.IntN(4) == 0 && phase != migrate.Old {
			rollsBack := phase == migrate.Switched && e.IntN(2) == 0
			rival.Go(func() { e.rival(after, phase, rollsBack) })
		}
		err = e.command(ctx, operator, phase)
		e.note("try %d for %s: %v", try, phase, err)
		cancel()
		operator.atMoment(-1, nil)
		if rival.Wait(); err == nil {
			return nil
		}
		if errors.Is(err, migrate.ErrOldClients) { // it was starting when the URL changed
			e.round.Restart(0)
		}
		time.Sleep(e.upTo(ttl))
	}
	return fmt.Errorf("%s was never reached: %w", phase, err)
}

func (e *explorer) command(ctx context.Context, operator *party, phase migrate.Phase) error {
	if phase == migrate.Old {
		return operator.operate(ctx, func(o *migrate.Operator) error { return o.Rollback(ctx) })
	}
	return operator.advance(ctx, migrate.AdvanceOptions{To: phase})
}

func (e *explorer) rival(after time.Duration, phase migrate.Phase, rollsBack bool) {
	time.Sleep(after)
	ctx, cancel := context.WithTimeout(e.ctx, 10*ttl)
	defer cancel()
	if rollsBack {
		phase = migrate.Old
	}
	e.note("a second operator, for %s: %v", phase, e.command(ctx, e.newParty("second operator"), phase))
}

// planFaults has a fault begin at one of the operator's writes, so that it lands
// inside the step.
func (e *explorer) planFaults(operator *party, killOperator func()) {
	var faults []func()
	for range 1 + e.IntN(3) {
		faults = append(faults, e.drawFault(operator, killOperator))
	}
	operator.atMoment(e.IntN(10+e.IntN(30)), func() {
		for _, fault := range faults {
			fault()
		}
	})
}

func (e *explorer) drawFault(operator *party, killOperator func()) func() {
	slot, s, kind := e.IntN(slots), e.IntN(2), e.IntN(10)
	lasts := []time.Duration{5 * time.Millisecond, ttl / 20, ttl / 4, ttl * 6 / 10, ttl * 95 / 100, ttl * 3 / 2}[e.IntN(6)]
	mishap := flaky.Mishaps()[e.IntN(len(flaky.Mishaps()))]
	during := func(set func(bool)) {
		set(true)
		e.faults.Go(func() {
			time.Sleep(lasts)
			set(false)
		})
	}
	return func() {
		e.mu.Lock()
		p := e.slots[slot]
		e.mu.Unlock()
		fault := []struct {
			name  string
			begin func()
		}{
			{"kill the client", func() { e.round.Kill(slot) }},
			{"cut the client", func() { during(func(cut bool) { p.setCut(s, cut) }) }},
			{"expire the client", p.wires[s].Expire},
			{"delay the client's watches", func() { e.change(func() { p.watchLag[s] = min(lasts, ttl/20) }) }},
			{"client's " + string(mishap), func() { p.nets[s].Plan(mishap, lasts) }},
			{"cut the store", func() { during(func(down bool) { e.setDown(s, down) }) }},
			{"kill the operator", func() { operator.kill(); killOperator() }},
			{"pause the operator", func() { time.Sleep(lasts) }},
			{"cut the operator", func() { during(func(cut bool) { operator.setCut(s, cut) }) }},
			{"operator's " + string(mishap), func() { operator.nets[s].Plan(mishap, lasts) }},
		}[kind]
		e.note("%s (slot %d, side %d, %v)", fault.name, slot, s, lasts)
		fault.begin()
	}
}
