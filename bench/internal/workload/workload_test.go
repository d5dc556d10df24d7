package workload_test

import (
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/bench/internal/side"
	"github.com/coordkit/coordkit/bench/internal/workload"
)

// play runs a job on the memory store, with each client wrapped.
func play(t *testing.T, job workload.Job, wrap func(workload.Client) workload.Client) error {
	dial := side.Coordkit(side.Target{Scheme: "mem", Addr: rand.Text(), Root: "/bench"})
	trial, err := workload.Start(t.Context(), job, func(ctx context.Context) (workload.Client, error) {
		client, err := dial(ctx)
		return wrap(client), err
	})
	if err != nil {
		return err
	}
	defer trial.Close()
	for range 2 {
		rate, err := trial.Turn(t.Context(), time.Millisecond)
		if err != nil {
			return err
		}
		require.Positive(t, rate)
	}
	return trial.Verify(t.Context())
}

func TestEachJobPassesOnASoundClient(t *testing.T) {
	for _, job := range []workload.Job{
		{Kind: workload.OwnLocks, Clients: 1, Workers: 4},
		{Kind: workload.HandOffs, Clients: 4, Workers: 4},
		{Kind: workload.SharedLock, Clients: 1, Workers: 4, Gated: true},
		{Kind: workload.IDs, Clients: 1, Workers: 4},
		{Kind: workload.Puts, Clients: 1, Workers: 4},
		{Kind: workload.Takes, Clients: 2, Workers: 4, Batch: 10},
		{Kind: workload.Watch, Clients: 2},
		{Kind: workload.Failover, Clients: 2},
	} {
		t.Run(string(job.Kind), func(t *testing.T) {
			require.NoError(t, play(t, job, func(c workload.Client) workload.Client { return c }))
		})
	}
}

// A cheat is quick because it does not do the work.
type cheat struct{ workload.Client }

func (cheat) Lock(context.Context, string) (workload.Acquire, error) {
	return func(context.Context) (workload.Release, error) {
		return func(context.Context) error { return nil }, nil
	}, nil
}

func (cheat) IDs(context.Context) (func(context.Context) (int64, error), error) {
	return func(context.Context) (int64, error) { return 1, nil }, nil
}

func (c cheat) Queue(ctx context.Context) (workload.Queue, error) {
	q, err := c.Client.Queue(ctx)
	return cheatQueue{q}, err
}

type cheatQueue struct{ workload.Queue }

func (cheatQueue) Put(context.Context, []byte) error { return nil }

func (cheatQueue) Consume(context.Context, int) ([][]byte, error) { return workload.Items(0, 1), nil }

func TestEachJobCatchesACheat(t *testing.T) {
	for kind, want := range map[workload.Kind]string{
		workload.OwnLocks: "has 0 contenders",
		workload.HandOffs: "two workers held one lock",
		workload.IDs:      "ID 1 came after 1",
		workload.Puts:     "the queue has 0 items",
		workload.Takes:    "delivered twice",
	} {
		t.Run(string(kind), func(t *testing.T) {
			job := workload.Job{Kind: kind, Clients: 1, Workers: 2, Batch: 1}
			require.ErrorContains(t, play(t, job, func(c workload.Client) workload.Client { return cheat{c} }), want)
		})
	}
}
