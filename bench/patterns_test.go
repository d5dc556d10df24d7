package main

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/patterns"
	"github.com/coordkit/coordkit/testserver"
)

// BenchmarkPatterns times each recipe of package patterns on each store:
//
//	go test ./bench -run '^$' -bench Patterns
func BenchmarkPatterns(b *testing.B) {
	b.Run("memory", func(b *testing.B) {
		timePatterns(b, func() string { return "mem://" + rand.Text() + "/bench" })
	})
	for _, kind := range []testserver.Kind{testserver.ZooKeeper, testserver.Etcd} {
		b.Run(kind.String(), func(b *testing.B) { timePatterns(b, testserver.New(b, kind).URL) })
	}
}

func timePatterns(b *testing.B, newURL func() string) {
	for _, timing := range []struct {
		name    string
		clients int
		run     func(*testing.B, []coord.Client)
	}{
		{"barrier", 2, timeBarrier},
		{"double-barrier-4", 4, timeDoubleBarrier},
		{"counter-alone", 1, timeAdds(1)},
		{"counter-64-goroutines", 1, timeAdds(64)},
		{"counter-4-clients", 4, timeAdds(64)},
		{"transaction-3", 3, timeTransaction},
		{"pool-16", 1, timePool},
		{"typed-config", 2, timeTypedConfig},
	} {
		b.Run(timing.name, func(b *testing.B) {
			url, clients := newURL(), make([]coord.Client, timing.clients)
			for i := range clients {
				c, err := coordkit.Open(b.Context(), url)
				require.NoError(b, err)
				b.Cleanup(func() { c.Close() })
				clients[i] = c
			}
			b.ResetTimer()
			timing.run(b, clients)
			b.StopTimer()
		})
	}
}

// inParallel runs fn(0) to fn(n-1) at once. The first error stops the others.
func inParallel(b *testing.B, n int, fn func(ctx context.Context, i int) error) {
	ctx, fail := context.WithCancelCause(b.Context())
	defer fail(nil)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() {
			if err := fn(ctx, i); err != nil {
				fail(err)
			}
		})
	}
	all.Wait()
	require.NoError(b, context.Cause(ctx))
}

// timeBarrier: one client raises and lowers, and another passes.
func timeBarrier(b *testing.B, clients []coord.Client) {
	for range b.N {
		raised, err := patterns.NewBarrier(clients[0], "x").Raise(b.Context())
		require.NoError(b, err)
		steps := []func(context.Context) error{raised.Lower, patterns.NewBarrier(clients[1], "x").Wait}
		inParallel(b, len(steps), func(ctx context.Context, i int) error { return steps[i](ctx) })
	}
}

// timeDoubleBarrier: all enter and all leave.
func timeDoubleBarrier(b *testing.B, clients []coord.Client) {
	for range b.N {
		inParallel(b, len(clients), func(ctx context.Context, i int) error {
			round, err := patterns.NewDoubleBarrier(clients[i], "x", len(clients)).Enter(ctx)
			if err != nil {
				return err
			}
			return round.Leave(ctx)
		})
	}
}

// timeAdds: one add, with the goroutines spread over the clients.
func timeAdds(goroutines int) func(*testing.B, []coord.Client) {
	return func(b *testing.B, clients []coord.Client) {
		var counters []*patterns.Counter
		for _, c := range clients {
			counters = append(counters, patterns.NewCounter(c, "x"))
		}
		var begun atomic.Int64
		inParallel(b, goroutines, func(ctx context.Context, i int) (err error) {
			for err == nil && begun.Add(1) <= int64(b.N) {
				_, err = counters[i%len(counters)].Add(ctx, 1)
			}
			return err
		})
		sum, err := counters[0].Get(b.Context())
		require.NoError(b, err)
		require.EqualValues(b, b.N, sum)
	}
}

// timeTransaction: all join, vote and learn of the commit, and one forgets it.
func timeTransaction(b *testing.B, clients []coord.Client) {
	names := []string{"a", "b", "c"}
	for n := range b.N {
		transaction := func(i int) *patterns.Transaction {
			return patterns.NewTransaction(clients[i], strconv.Itoa(n), names...)
		}
		inParallel(b, len(names), func(ctx context.Context, i int) error {
			outcome, err := transaction(i).Participate(ctx, names[i], func(context.Context) error { return nil })
			if err == nil && !outcome.Committed {
				err = errors.New(outcome.Reason)
			}
			return err
		})
		require.NoError(b, transaction(0).Forget(b.Context()))
	}
}

// timePool: one empty job of a backlog is taken and acknowledged.
func timePool(b *testing.B, clients []coord.Client) {
	queue := clients[0].Queue("x")
	_, err := queue.PutAll(b.Context(), slices.Repeat([][]byte{[]byte("job")}, b.N))
	require.NoError(b, err)
	b.ResetTimer()
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	var done atomic.Int64
	pool := patterns.Pool{Workers: 16, OnError: func(_ patterns.Job, err error) { assert.NoError(b, err) }}
	require.ErrorIs(b, pool.Run(ctx, queue, func(context.Context, patterns.Job) error {
		if done.Add(1) == int64(b.N) {
			stop()
		}
		return nil
	}), context.Canceled)
}

// timeTypedConfig: one client sets a value and another applies it.
func timeTypedConfig(b *testing.B, clients []coord.Client) {
	applied := make(chan int, 1)
	config, err := patterns.WatchConfig(b.Context(), clients[1].Config(), "x", patterns.ConfigOptions[int]{
		Default:  new(-1),
		OnChange: func(n int) { applied <- n },
	})
	require.NoError(b, err)
	defer config.Close()
	<-applied
	for n := range b.N {
		_, err := clients[0].Config().Set(b.Context(), "x", []byte(strconv.Itoa(n)))
		require.NoError(b, err)
		require.Equal(b, n, <-applied)
	}
}
