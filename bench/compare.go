package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/coordkit/coordkit/bench/internal/report"
	"github.com/coordkit/coordkit/bench/internal/side"
	"github.com/coordkit/coordkit/bench/internal/workload"
	"github.com/coordkit/coordkit/testserver"
)

// stuckAfter, on top of a row's turns, is when it is given up.
const stuckAfter = 2 * time.Minute

// A comparison times rows on one store.
type comparison struct {
	settings
	store   *store
	curator *side.Curator
}

// compare goes on after a row that fails, and reports it at the end.
func compare(ctx context.Context, cfg settings, s *store) (results []report.Result, err error) {
	c := &comparison{settings: cfg, store: s}
	if slices.ContainsFunc(cfg.rows, c.needsCurator) {
		if c.curator, err = side.StartCurator(ctx, cfg.classPath); err != nil {
			return nil, fmt.Errorf("start Curator (install a JDK and libcurator-recipes-java, or give -peers=go): %w", err)
		}
		defer func() { err = errors.Join(err, c.curator.Close()) }()
	}
	if err := c.warmJVMs(ctx); err != nil {
		return nil, fmt.Errorf("warm up: %w", err)
	}
	for _, roundTrip := range cfg.roundTrips {
		for _, r := range cfg.rows {
			start := time.Now()
			some, failure := c.measure(ctx, r, roundTrip)
			if failure != nil {
				failure = fmt.Errorf("%s on %s, +%v: %w", r.name, s.Kind(), roundTrip, failure)
				fmt.Fprintln(os.Stderr, "FAILED:", failure)
			}
			for _, result := range some {
				fmt.Printf("%s  (%.1fs)\n", result, time.Since(start).Seconds())
			}
			if results, err = append(results, some...), errors.Join(err, failure); ctx.Err() != nil {
				return results, err
			}
		}
	}
	return results, err
}

func (c *comparison) peersOf(r row) []peer {
	peers := r.onEtcd
	if c.store.Kind() == testserver.ZooKeeper {
		peers = r.onZooKeeper
	}
	switch c.peers {
	case "none":
		return nil
	case "main":
		return peers[:1]
	case "go":
		return slices.DeleteFunc(slices.Clone(peers), func(p peer) bool { return p.curator })
	}
	return peers
}

func (c *comparison) needsCurator(r row) bool {
	return slices.ContainsFunc(c.peersOf(r), func(p peer) bool { return p.curator })
}

// warmJVMs gives the compilers of ZooKeeper and Curator many calls of each kind.
func (c *comparison) warmJVMs(ctx context.Context) error {
	if c.store.Kind() != testserver.ZooKeeper || c.warm == 0 {
		return nil
	}
	peers := []peer{{name: "plain client"}}
	if c.curator != nil {
		peers = append(peers, curatorLock(0))
	}
	jobs := []workload.Job{{Kind: workload.OwnLocks, Clients: 1, Workers: 64}, handOffs(8).job, puts(64).job, takes(1, 1).job}
	for _, job := range jobs {
		turn := c.warm / time.Duration(len(jobs)*(len(peers)+1))
		if _, err := c.takeTurns(ctx, job, peers, c.store.Endpoints()[0], 0, turn); err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) measure(ctx context.Context, r row, roundTrip time.Duration) (results []report.Result, err error) {
	peers := c.peersOf(r)
	var rates [][]float64
	err = c.store.via(roundTrip, func(addr string) (err error) {
		rates, err = c.takeTurns(ctx, r.job, peers, addr, c.rounds, c.duration)
		return err
	})
	if err != nil {
		return nil, err
	}
	result := report.Result{
		Store: c.store.Kind().String(), RoundTrip: roundTrip, Name: r.name, Title: r.title,
		Latency: r.job.Kind.IsLatency(), Ours: rates[0],
	}
	if len(peers) == 0 {
		return []report.Result{result}, nil
	}
	for i, p := range peers {
		if result.Peer, result.Theirs, result.Goal = p.name, rates[i+1], p.goal; roundTrip == 0 {
			result.Goal = min(p.goal, level)
		}
		results = append(results, result)
	}
	return results, nil
}

// takeTurns returns the rate in each round for coordkit, and then for each peer.
// A round before the first is not counted.
func (c *comparison) takeTurns(ctx context.Context, job workload.Job, peers []peer, addr string, rounds int, turn time.Duration) (rates [][]float64, err error) {
	sides := append([]peer{{name: "coordkit"}}, peers...)
	ctx, cancel := context.WithTimeout(ctx, stuckAfter+turn*time.Duration(len(sides)*(rounds+1)))
	defer cancel()
	// as labels a side's goroutines in the profile, and its errors.
	as := func(i int, fn func(context.Context) error) (err error) {
		if pprof.Do(ctx, pprof.Labels("side", sides[i].name), func(ctx context.Context) { err = fn(ctx) }); err != nil {
			return fmt.Errorf("%s: %w", sides[i].name, err)
		}
		return nil
	}
	trials := make([]workload.Trial, len(sides))
	for i := range sides {
		if err := as(i, func(ctx context.Context) (err error) {
			trials[i], err = c.start(ctx, job, sides[i], i == 0, c.store.newTarget(addr))
			return err
		}); err != nil {
			return nil, err
		}
		defer func() {
			// Closing go-zookeeper's client under load can leave its waiters asleep for ever.
			if closing := as(i, func(context.Context) error { return trials[i].Close() }); i == 0 || !errors.Is(closing, workload.ErrStuck) {
				err = errors.Join(err, closing)
			}
		}()
	}
	rates = make([][]float64, len(sides))
	for round := range rounds + 1 {
		for step := range sides {
			i := (round + step) % len(sides) // no side always goes first
			runtime.GC()                     // nor pays for another's garbage
			if err := as(i, func(ctx context.Context) error {
				rate, err := trials[i].Turn(ctx, turn)
				if round > 0 {
					rates[i] = append(rates[i], rate)
				}
				return err
			}); err != nil {
				return nil, err
			}
		}
	}
	for i, trial := range trials {
		err = errors.Join(err, as(i, trial.Verify))
	}
	return rates, err
}

func (c *comparison) start(ctx context.Context, job workload.Job, p peer, ours bool, target side.Target) (workload.Trial, error) {
	if p.adapt != nil {
		p.adapt(&job)
	}
	switch {
	case ours:
		return workload.Start(ctx, job, side.Coordkit(target))
	case p.curator:
		return c.curator.Start(ctx, job, target)
	}
	return workload.Start(ctx, job, c.store.plain(target))
}
