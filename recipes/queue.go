package recipes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/batch"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// A queue keeps its items as persistent sequential nodes, in buckets. An item
// never moves while it is in line: a consumer sets an ephemeral claim beside it,
// so it has its place back when the claim goes.
type queue struct {
	*queueState
	name    string
	options coord.QueueOptions
	err     error
}

// queueState is what all of a client's handles of one queue share.
type queueState struct {
	link     *link.Link
	ids      *itemIDs
	paths    layout.Queue
	index    atomic.Pointer[index]
	puts     batch.Group[*put, struct{}]
	consumer consumer
}

// Queue implements coord.Client.
func (c *Client) Queue(name string, opts ...coord.QueueOption) coord.Queue {
	paths, err := c.layout.Queue(name)
	q := queue{name: name, options: coord.NewQueueOptions(opts...)}
	if q.options.MaxAttempts < 0 || q.options.AckTimeout < 0 {
		err = fmt.Errorf("%w: MaxAttempts or AckTimeout is negative", coord.ErrInvalid)
	}
	if q.err = cmp.Or(c.err, err); q.err == nil {
		q.queueState = c.queues.get(paths.Index, func() *queueState { return newQueueState(c.core, paths) })
	}
	return q
}

func newQueueState(c *core, paths layout.Queue) *queueState {
	q := &queueState{link: c.link, ids: &c.itemIDs, paths: paths}
	// With two lanes, one's new bucket would fail the other's write.
	q.puts.Lanes, q.puts.Go, q.puts.NewFilter, q.puts.Run = 1, c.link.Go, newPutFilter, q.runPuts
	q.consumer.queue, q.consumer.signal = q, make(chan struct{}, 1)
	q.consumer.held, q.consumer.stirred = map[string]*delivery{}, map[layout.Bucket]bool{}
	return q
}

// itemIDs rise, so the items of one write keep their order on a store that gives
// them all one rank.
type itemIDs struct {
	client string
	mu     sync.Mutex
	last   int64
}

func (g *itemIDs) next() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.last = max(g.last+1, time.Now().UnixNano())
	return layout.NewItemID(g.last, g.client)
}

// dueAfter is in Unix milliseconds and never early. It is 0 for no delay.
func dueAfter(delay time.Duration) int64 {
	if delay <= 0 {
		return 0
	}
	return time.Now().Add(delay).Add(time.Millisecond - 1).UnixMilli()
}

// bucketsPerRead bounds the memory of a pass over a long queue.
const bucketsPerRead = 32

func (q queue) Stats(ctx context.Context) (stats coord.QueueStats, err error) {
	if err = q.err; err == nil {
		err = q.link.Do(ctx, link.Data, func(s *link.Session, g *link.Guard) (err error) {
			stats, err = q.count(ctx, s, g)
			return err
		})
	}
	return stats, failed("count the items of queue", q.name, err)
}

func (q *queueState) count(ctx context.Context, s *link.Session, g *link.Guard) (stats coord.QueueStats, err error) {
	x, err := q.readIndex(ctx, s, g)
	if err != nil {
		return stats, err
	}
	var buckets []layout.Bucket
	for b := range x.Buckets {
		buckets = append(buckets, b)
	}
	for some := range slices.Chunk(buckets, bucketsPerRead) {
		listings, err := s.Read(ctx, q.listQueries(some)...)
		if err != nil {
			return stats, err
		}
		var unclaimed []layout.Item
		for i, b := range some {
			items, err := layout.Items(b, listings[i])
			if err != nil {
				return stats, err
			}
			free := slices.DeleteFunc(items, func(item layout.Item) bool { return item.Claimed })
			unclaimed, stats.Taken = append(unclaimed, free...), stats.Taken+len(items)-len(free)
		}
		picks, err := q.withStates(ctx, s, unclaimed)
		if err != nil {
			return stats, err
		}
		now := time.Now().UnixMilli()
		for _, p := range picks {
			if max(p.Due, p.state.Due) > now {
				stats.Delayed++
			} else {
				stats.Ready++
			}
		}
	}
	dead, err := s.List(ctx, q.paths.AllDead())
	stats.Dead = len(dead)
	return stats, err
}

func (q *queueState) listQueries(buckets []layout.Bucket) []backend.Query {
	queries := make([]backend.Query, len(buckets))
	for i, b := range buckets {
		queries[i] = q.paths.List(b)
	}
	return queries
}

// A pick is an item with its history.
type pick struct {
	layout.Item
	state layout.State
	// stateVersion is 0 while the item has never been taken.
	stateVersion int64
}

// withStates reads only for the items that have been taken before.
func (q *queueState) withStates(ctx context.Context, s *link.Session, items []layout.Item) ([]pick, error) {
	picks := make([]pick, len(items))
	var retried []*pick
	var queries []backend.Query
	for i, item := range items {
		if picks[i].Item = item; item.HasState {
			retried, queries = append(retried, &picks[i]), append(queries, backend.Query{Path: item.State()})
		}
	}
	if len(queries) == 0 {
		return picks, nil
	}
	answers, err := s.Read(ctx, queries...)
	for i, nodes := range answers {
		if n := link.First(nodes); n != nil {
			state, corrupt := layout.DecodeState(*n)
			if corrupt != nil {
				q.link.Logger.Error("an item's attempts start again", "error", corrupt)
			}
			retried[i].state, retried[i].stateVersion = state, n.Version
		}
	}
	return picks, err
}
