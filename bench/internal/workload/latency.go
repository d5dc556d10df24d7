package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
)

func medianRate(delays []time.Duration) float64 {
	slices.Sort(delays)
	return 1 / delays[len(delays)/2].Seconds()
}

func send[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}

func receive[T any](ctx context.Context, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
		return value, nil
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}

// watch times each change from the call of Set until the watcher has the value.
func watch(ctx context.Context, t *trial) error {
	type sighting struct {
		number int
		at     time.Time
	}
	writer, watcher, sightings := t.clients[0], t.clients[1], make(chan sighting, 1)
	number := 0
	expect := func() (time.Time, error) {
		s, err := receive(t.ctx, sightings)
		if err == nil && s.number != number {
			err = fmt.Errorf("the watcher saw value %d, want %d", s.number, number)
		}
		return s.at, err
	}
	t.turn = func(ctx context.Context, d time.Duration) (float64, error) {
		var delays []time.Duration
		for end := time.Now().Add(d); len(delays) == 0 || time.Now().Before(end); {
			number++
			start := time.Now()
			if err := writer.Set(ctx, Item(number)); err != nil {
				return 0, err
			}
			at, err := expect()
			if err != nil {
				return 0, err
			}
			delays = append(delays, at.Sub(start))
		}
		return medianRate(delays), nil
	}
	if err := writer.Set(ctx, Item(number)); err != nil {
		return err
	}
	t.spawn(func(ctx context.Context) error {
		return watcher.Watch(ctx, func(value []byte) { send(ctx, sightings, sighting{NumberOf(value), time.Now()}) })
	})
	_, err := expect()
	return err
}

const (
	elections = 20
	// A real successor has waited long. This outlasts the 100 ms that etcd may take
	// to bring a new watch up to date.
	successorSettles = 150 * time.Millisecond
)

type term struct {
	resign Release
	since  time.Time
}

// failover times, once a turn for each of several elections, the span from the
// leader's call to resign until the successor's campaign returns.
func failover(ctx context.Context, t *trial) error {
	var candidates [elections][2]Acquire
	var resign [elections]Release
	err := Each(elections, func(i int) (err error) {
		for c, client := range t.clients {
			if candidates[i][c], err = client.Election(ctx, strconv.Itoa(i)); err != nil {
				return err
			}
		}
		resign[i], err = candidates[i][0](ctx)
		return err
	})
	successor := 0
	t.turn = func(ctx context.Context, _ time.Duration) (float64, error) {
		successor = 1 - successor
		var won [elections]chan term
		for i := range won {
			won[i] = make(chan term, 1)
			campaign := candidates[i][successor]
			t.spawn(func(ctx context.Context) error {
				resign, err := campaign(ctx)
				if err == nil {
					won[i] <- term{resign, time.Now()}
				}
				return err
			})
		}
		if err := t.sleep(successorSettles); err != nil {
			return 0, err
		}
		delays := make([]time.Duration, elections)
		for i := range won {
			start := time.Now()
			if err := resign[i](ctx); err != nil {
				return 0, err
			}
			next, err := receive(t.ctx, won[i])
			if err != nil {
				return 0, err
			}
			if resign[i], delays[i] = next.resign, next.since.Sub(start); delays[i] < 0 {
				return 0, errors.New("a successor was elected before the leader resigned")
			}
		}
		return medianRate(delays), nil
	}
	return err
}
