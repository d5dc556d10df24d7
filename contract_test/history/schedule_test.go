package history_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/backend/memory"
	"github.com/coordkit/coordkit/internal/history"
	"github.com/coordkit/coordkit/internal/history/flaky"
	"github.com/coordkit/coordkit/recipes"
)

const (
	simRoot    = "/sim"
	simClients = 3
	simTTL     = time.Second
)

// A schedule is a short life of a few clients of a memory store.
type schedule struct {
	// Workloads are few, so that the faults land on them.
	Workloads []history.Workload
	Steps     []step
}

// A step is one fault, or a flaky.Mishap, after a wait.
type step struct {
	After time.Duration
	Slot  int
	Fault string
	// Lasts is the length of a cut, or the delay of a mishap.
	Lasts time.Duration
}

// schedules are for the given workloads.
func schedules(workloads ...history.Workload) *rapid.Generator[schedule] {
	faults := []string{"cut", "expire", "kill", "close", "floor"}
	for _, mishap := range flaky.Mishaps() {
		faults = append(faults, string(mishap))
	}
	// rapid favours the first of a list. The middle of a shuffled one is more even.
	faultOrders := rapid.Permutation(faults)
	steps := rapid.Custom(func(t *rapid.T) step {
		return step{
			After: time.Duration(rapid.IntRange(0, 300).Draw(t, "after")) * time.Millisecond,
			Slot:  rapid.IntRange(0, simClients-1).Draw(t, "slot"),
			Fault: faultOrders.Draw(t, "faults")[len(faults)/2],
			Lasts: rapid.SampledFrom([]time.Duration{
				simTTL / 4, 3 * simTTL / 2, time.Millisecond, 12 * time.Millisecond, simTTL - backend.Margin(simTTL), simTTL,
			}).Draw(t, "lasts"),
		}
	})
	return rapid.Custom(func(t *rapid.T) schedule {
		return schedule{workloads, rapid.SliceOfN(steps, 8, 24).Draw(t, "steps")}
	})
}

// A simulation plays a schedule.
type simulation struct {
	seed  uint64
	store *memory.Store
	// sabotage, if set, comes between each client and its network.
	sabotage func(backend.Store) backend.Store

	mu    sync.Mutex
	slots [simClients]*simNetwork
	all   []*simNetwork
}

type simNetwork struct {
	*flaky.Store
	wire *memory.Wire

	mu      sync.Mutex
	severed bool
}

func (n *simNetwork) sever() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.severed = true
	n.wire.Cut()
}

func (n *simNetwork) heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.severed {
		n.wire.Heal()
	}
}

func (s *simulation) open(ctx context.Context, slot int) (history.Process, error) {
	s.mu.Lock()
	wire := s.store.NewWire()
	network := &simNetwork{Store: flaky.New(wire, s.seed+uint64(len(s.all))), wire: wire}
	s.slots[slot], s.all = network, append(s.all, network)
	s.mu.Unlock()
	var store backend.Store = network
	if s.sabotage != nil {
		store = s.sabotage(store)
	}
	client, err := recipes.New(ctx, store, recipes.Config{Root: simRoot, TTL: simTTL, Identity: fmt.Sprint("slot ", slot)})
	return history.Process{Client: client, Sever: network.sever}, err
}

func (s *simulation) play(r *history.Round, steps []step) (err error) {
	var cuts sync.WaitGroup
	for i, st := range steps {
		time.Sleep(st.After)
		r.Note(fmt.Sprintf("%s, slot %d, %v", st.Fault, st.Slot, st.Lasts))
		s.mu.Lock()
		network := s.slots[st.Slot]
		s.mu.Unlock()
		switch st.Fault {
		case "cut":
			network.wire.Cut()
			cuts.Go(func() {
				time.Sleep(st.Lasts)
				network.heal()
			})
		case "expire":
			network.wire.Expire()
		case "kill":
			r.Kill(st.Slot)
		case "close":
			r.Restart(st.Slot)
		case "floor":
			err = errors.Join(err, s.raiseFloor(int64(i+1)<<40))
		default:
			network.Plan(flaky.Mishap(st.Fault), st.Lasts)
		}
	}
	cuts.Wait()
	time.Sleep(simTTL / 4)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, network := range s.all {
		network.Calm()
	}
	return err
}

// raiseFloor moves the guard under the writes that are on their way.
func (s *simulation) raiseFloor(floor int64) error {
	operator, err := recipes.New(context.Background(), s.store, recipes.Config{Root: simRoot})
	if err != nil {
		return err
	}
	return errors.Join(operator.Admin().RaiseFloor(context.Background(), floor), operator.Close())
}

// run plays the schedule in a bubble, which also fails if a goroutine outlives Close.
func (s *simulation) run(t *testing.T, sched schedule, artifacts string) (progress history.Progress, err error) {
	synctest.Test(t, func(t *testing.T) {
		s.store = memory.New()
		var fleet *history.Fleet
		fleet, err = history.Start(t.Context(), history.Options{
			Seed: s.seed, Clients: simClients, Open: s.open, Workloads: sched.Workloads,
			TTL: simTTL, Pause: simTTL / 12, Patience: 20 * simTTL, Artifacts: artifacts,
		})
		if err != nil {
			return
		}
		progress, err = fleet.Run(t.Context(), func(r *history.Round) error { return s.play(r, sched.Steps) })
		err = errors.Join(err, fleet.Close())
		for _, network := range s.all {
			network.Wait()
		}
	})
	return progress, err
}
