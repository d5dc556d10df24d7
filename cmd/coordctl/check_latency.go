package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
)

const samples = 50

// A latency has the sorted times of one operation.
type latency struct {
	name  string
	times []time.Duration
}

func (l latency) percentile(p int) float64 { return milliseconds(l.times[(len(l.times)-1)*p/100]) }

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func (l latency) json() object {
	return object{"name": l.name, "samples": len(l.times), "median_ms": l.percentile(50), "p90_ms": l.percentile(90), "max_ms": l.percentile(100)}
}

func latencyTable(latencies []latency) *table {
	t := newTable("OPERATION", "MEDIAN", "P90", "MAX")
	for _, l := range latencies {
		at := func(p int) string { return fmt.Sprintf("%.2fms", l.percentile(p)) }
		t.add(l.name, at(50), at(90), at(100))
	}
	return t
}

// An operation is timed after those before it, and may use what they left.
type operation struct {
	name string
	run  func(context.Context) error
}

func operationsOn(client coord.Client) []operation {
	const name = "latency"
	lock, queue, ids, value := client.Lock(name), client.Queue(name), client.IDGen(name), make([]byte, 100)
	var hold coord.Hold
	var item coord.Delivery
	return []operation{
		{"lock acquire", func(ctx context.Context) (err error) { hold, err = lock.Acquire(ctx); return err }},
		{"lock release", func(ctx context.Context) error { return hold.Release(ctx) }},
		{"config set", func(ctx context.Context) error { _, err := client.Config().Set(ctx, name, value); return err }},
		{"config get", func(ctx context.Context) error { _, err := client.Config().Get(ctx, name); return err }},
		{"queue put", func(ctx context.Context) error { return queue.Put(ctx, value) }},
		{"queue take", func(ctx context.Context) (err error) { item, err = queue.Take(ctx); return err }},
		{"queue ack", func(ctx context.Context) error { return item.Ack(ctx) }},
		{"next id", func(ctx context.Context) error { _, err := ids.Next(ctx); return err }},
	}
}

// measure times one idle client, in a scratch root of its own.
func (a *app) measure(ctx context.Context, target coordtest.Target) (latencies []latency, err error) {
	progress := a.startProgress("Timing operations", samples)
	defer progress.end()
	root := "coordtest-" + strings.ToLower(rand.Text()[:16])
	client, err := target.Open(ctx, coordtest.ClientSpec{Root: root, Identity: a.identity})
	if err != nil {
		return nil, err
	}
	defer func() {
		client.Close()
		if failed := a.finish(ctx, func(ctx context.Context) error { return target.Remove(ctx, root) }); failed != nil {
			err = errors.Join(err, fmt.Errorf("the removal of the scratch root %s %w: %w", root, errPartly, failed))
		}
	}()

	operations := operationsOn(client)
	latencies = mapped(operations, func(op operation) latency { return latency{name: op.name} })
	for range samples {
		for i, op := range operations {
			began := time.Now()
			if err := a.request(ctx, op.run); err != nil {
				return nil, err
			}
			latencies[i].times = append(latencies[i].times, time.Since(began))
		}
		progress.add(1)
	}
	for _, l := range latencies {
		slices.Sort(l.times)
	}
	return latencies, nil
}
