// Package growth measures how time, memory and traffic grow with the size of a job.
package growth

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/bench/internal/report"
	"github.com/coordkit/coordkit/coord"
)

// A Case is measured at each of its sizes, the full one last.
type Case struct {
	Name, Title string
	Sizes       []int
	run         func(ctx context.Context, p *probe, size int) error
}

// Cases returns them all.
func Cases() []Case {
	return []Case{
		{"queue", "ready items in a queue", []int{1_000, 100_000, 1_000_000}, readyBacklog},
		{"delayed", "delayed items ahead of the ready ones", []int{10_000, 100_000}, delayedBacklog},
		{"dead", "dead items beside the ready ones", []int{10_000, 100_000}, deadBacklog},
		{"waiters", "waiters on one lock", []int{100, 1_000}, waiters},
		{"tree", "keys in a watched config tree", []int{5_000, 50_000}, tree},
		{"service", "instances of a watched service", []int{500, 5_000}, service},
		{"watchers", "watchers of one key in a client", []int{100, 1_000}, watchers},
		{"idle", "idle clients", []int{2, 20}, idle},
		{"block", "IDs from Block(1000)", []int{5_000_000, 50_000_000}, blockIDs},
	}
}

// A Place is a fresh root, and two ways to it.
type Place struct {
	// Direct is the URL for setting up, and Metered that of the clients that are measured.
	Direct, Metered string
	// Received counts the bytes that the metered clients have been sent.
	Received func() int
}

// Measure runs the case at one size.
func (c Case) Measure(ctx context.Context, place Place, size int) ([]report.Figure, error) {
	ctx, stop := context.WithCancelCause(ctx)
	p := &probe{Place: place, stop: stop}
	err := c.run(ctx, p, size)
	if err != nil {
		err = errors.Join(err, context.Cause(ctx))
	}
	stop(nil)
	for _, client := range p.clients {
		err = errors.Join(err, client.Close())
	}
	p.goroutines.Wait()
	return p.figures, err
}

// A probe gathers the figures of one run, and owns its clients and goroutines.
type probe struct {
	Place
	figures    []report.Figure
	clients    []coord.Client
	goroutines sync.WaitGroup
	stop       context.CancelCauseFunc
}

func (p *probe) open(ctx context.Context, url string) (coord.Client, error) {
	client, err := coordkit.Open(ctx, url)
	if err == nil {
		p.clients = append(p.clients, client)
	}
	return client, err
}

// spawn ends the run if fn fails.
func (p *probe) spawn(fn func() error) {
	p.goroutines.Go(func() {
		if err := fn(); err != nil {
			p.stop(err)
		}
	})
}

func (p *probe) note(what string, value float64, unit string) {
	p.figures = append(p.figures, report.Figure{What: what, Value: value, Unit: unit})
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// once notes the time of fn.
func (p *probe) once(what string, fn func() error) error {
	start := time.Now()
	err := fn()
	p.note(what, milliseconds(time.Since(start)), "ms")
	return err
}

// repeat notes the median time and traffic of n calls.
func (p *probe) repeat(what string, n int, fn func(i int) error) error {
	times, traffic := make([]float64, n), make([]float64, n)
	for i := range n {
		start, before := time.Now(), p.Received()
		if err := fn(i); err != nil {
			return err
		}
		times[i], traffic[i] = milliseconds(time.Since(start)), float64(p.Received()-before)
	}
	p.note(what, report.Median(times), "ms")
	p.note(what+", received", report.Median(traffic)/1024, "KiB")
	return nil
}

// liveMiB is the heap and the stacks that survive a collection.
func liveMiB() float64 {
	runtime.GC()
	runtime.GC() // pools are emptied by the second
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc+stats.StackInuse) / (1 << 20)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
