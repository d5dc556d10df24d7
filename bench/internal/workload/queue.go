package workload

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// ItemSize is the length of a queue item or a config value.
	ItemSize = 100
	// Backlog is the length of the queue at the start of each turn of [Takes].
	Backlog = 10_000
	// TakesPerTurn ends a turn early, so that the backlog stays long.
	TakesPerTurn = 3_000
)

// Item returns a body that holds its number.
func Item(number int) []byte {
	body := make([]byte, ItemSize)
	binary.BigEndian.PutUint64(body, uint64(number))
	return body
}

// Items returns the bodies with the n numbers that begin at first.
func Items(first, n int) [][]byte {
	bodies := make([][]byte, n)
	for i := range bodies {
		bodies[i] = Item(first + i)
	}
	return bodies
}

// NumberOf undoes [Item]. It is negative for anything else.
func NumberOf(body []byte) int {
	if len(body) != ItemSize {
		return -1
	}
	return int(binary.BigEndian.Uint64(body))
}

func (t *trial) queues(ctx context.Context) (queues []Queue, err error) {
	queues = make([]Queue, t.Clients)
	return queues, Each(t.Clients, func(i int) (err error) {
		queues[i], err = t.clients[i].Queue(ctx)
		return err
	})
}

func checkLen(ctx context.Context, q Queue, want int) error {
	n, err := q.Len(ctx)
	if err == nil && n != want {
		err = fmt.Errorf("the queue has %d items, want %d", n, want)
	}
	return err
}

func puts(ctx context.Context, t *trial) error {
	queues, err := t.queues(ctx)
	if err != nil {
		return err
	}
	var sent atomic.Int64
	t.verify = func(ctx context.Context) error { return checkLen(ctx, queues[0], int(sent.Load())) }
	return t.repeat(t.Workers, func(ctx context.Context, worker int) (int, error) {
		if t.Batch > 1 {
			return t.Batch, queues[worker%t.Clients].Fill(ctx, Items(int(sent.Add(int64(t.Batch)))-t.Batch, t.Batch))
		}
		return 1, queues[worker%t.Clients].Put(ctx, Item(int(sent.Add(1))))
	})
}

// A ledger knows the items that are in the queue.
type ledger struct {
	mu      sync.Mutex
	issued  int
	waiting map[int]bool
}

func (l *ledger) topUp() [][]byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := l.issued
	for ; len(l.waiting) < Backlog; l.issued++ {
		l.waiting[l.issued] = true
	}
	return Items(first, l.issued-first)
}

func (l *ledger) strike(bodies [][]byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, body := range bodies {
		number := NumberOf(body)
		if !l.waiting[number] {
			return fmt.Errorf("item %d was delivered twice, or never put", number)
		}
		delete(l.waiting, number)
	}
	return nil
}

func takes(ctx context.Context, t *trial) error {
	queues, err := t.queues(ctx)
	if err != nil {
		return err
	}
	items := &ledger{waiting: map[int]bool{}}
	t.quota = TakesPerTurn
	t.turn = func(ctx context.Context, d time.Duration) (float64, error) {
		if err := queues[0].Fill(ctx, items.topUp()); err != nil {
			return 0, err
		}
		return t.work(ctx, d)
	}
	t.verify = func(ctx context.Context) error { return checkLen(ctx, queues[0], len(items.waiting)) }
	return t.repeat(t.Workers, func(ctx context.Context, worker int) (int, error) {
		bodies, err := queues[worker%t.Clients].Consume(ctx, t.Batch)
		if err != nil {
			return 0, err
		}
		return len(bodies), items.strike(bodies)
	})
}
