package recipes

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/batch"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

const (
	// meanBucket is how many items a bucket gets on average. Each item has one
	// chance in so many of opening a new one, so producers need share no count.
	meanBucket = 256
	// A larger write opens a bucket for each run of so many, since each take lists one.
	bucketRun = 128
)

// putFits leaves room for the index: its ops, its read and its data.
func putFits(load backend.Load) bool {
	return link.Fits(load.Plus(backend.Load{Steps: indexSteps + 1, Conditions: indexSteps, Bytes: 300 << 10}))
}

// A put is some items that go in together, or not at all.
type put struct {
	session  *link.Session
	guard    *link.Guard
	priority int
	due      int64
	items    []newItem
	// also go in the same write. If one fails, the put ends with a conflict.
	also []backend.Op
	load backend.Load
}

// A newItem has an ID only if it is being redriven.
type newItem struct {
	id   string
	body []byte
}

// add reports whether there was room for the item and the ops that come with it.
func (p *put) add(q *queueState, item newItem, also ...backend.Op) bool {
	load := p.load.Plus(backend.LoadOf(also...)).Plus(backend.LoadOf(backend.Op{Path: q.paths.Index, Data: item.body}))
	load.Bytes += 160 // the bucket and the item's name
	if len(p.items) > 0 && !putFits(load) {
		return false
	}
	p.items, p.also, p.load = append(p.items, item), append(p.also, also...), load
	return true
}

func (q queue) Put(ctx context.Context, body []byte, opts ...coord.PutOption) error {
	_, err := q.PutAll(ctx, [][]byte{body}, opts...)
	return err
}

func (q queue) PutAll(ctx context.Context, bodies [][]byte, opts ...coord.PutOption) (in int, err error) {
	options := coord.NewPutOptions(opts...)
	if err = q.err; options.Priority < -coord.MaxPriority || options.Priority > coord.MaxPriority {
		err = fmt.Errorf("%w: priority %d, and the limits are ±%d", coord.ErrInvalid, options.Priority, coord.MaxPriority)
	}
	for _, body := range bodies {
		err = cmp.Or(err, layout.CheckValue(len(body)))
	}
	due := dueAfter(options.Delay)
	for err == nil && in < len(bodies) {
		err = q.link.Do(ctx, link.Data, func(s *link.Session, g *link.Guard) (err error) {
			p := &put{session: s, guard: g, priority: options.Priority, due: due}
			if p.also, err = fence(g, options.While); err != nil {
				return err
			}
			p.load = backend.LoadOf(p.also...)
			for _, body := range bodies[in:] {
				// The write may outlive a call whose context ends.
				if !p.add(q.queueState, newItem{body: bytes.Clone(body)}) {
					break
				}
			}
			if err = q.send(ctx, p); link.AsConflict(err) != nil {
				return coord.ErrLost
			} else if err == nil {
				in += len(p.items)
			}
			return err
		})
	}
	return in, failed("put in queue", q.name, err)
}

func (q *queueState) send(ctx context.Context, p *put) error {
	if err := p.session.Connected(ctx); err != nil {
		return err
	}
	_, err := link.Outcome(ctx, q.puts.Submit(p)[0])
	return err
}

// newPutFilter groups the puts that have one priority and cannot fail each other.
func newPutFilter() batch.Filter[*put] {
	var first *put
	var taken backend.Load
	return func(p *put) batch.Verdict {
		switch {
		case first == nil:
			first = p
		case len(first.also) > 0 || !putFits(taken.Plus(p.load)):
			return batch.Full
		case len(p.also) > 0 || p.guard != first.guard || p.priority != first.priority:
			return batch.Pass
		}
		taken = taken.Plus(p.load)
		return batch.Take
	}
}

func (q *queueState) runPuts(_ int, calls []*batch.Call[*put, struct{}]) {
	first := calls[0].In
	s, g := first.session, first.guard
	var err error
	x := q.cachedIndex(s)
	if x == nil {
		x, err = q.readIndex(s.Context(), s, g)
	}
	for retry := false; err == nil && x != nil; retry = true {
		x, err = q.appendItems(x, calls, retry)
	}
	for _, call := range calls {
		call.Finish(struct{}{}, err)
	}
}

// appendItems returns the index to try again with, if x was out of date.
func (q *queueState) appendItems(x *index, calls []*batch.Call[*put, struct{}], retry bool) (*index, error) {
	first := calls[0].In
	s, g := first.session, first.guard
	next := x.Index
	appends, changed, err := q.place(&next, calls)
	if err != nil {
		return nil, err
	}
	var replacement *layout.Index
	if changed {
		replacement = &next
	}
	w := link.Write{Ops: slices.Concat(first.also, q.indexOps(x, replacement), appends), Guard: g}
	if retry { // other producers are busy: save a round trip if it fails again
		w.Reads = []backend.Query{q.indexQuery()}
	}
	result, err := s.Write(s.Context(), w)
	conflict := link.AsConflict(err)
	switch {
	case err == nil && changed:
		q.remember(&index{next, s, x.version + 1, result.Rev})
		return nil, nil
	case conflict == nil || conflict.Ops[0] < len(first.also):
		return nil, err
	case conflict.Ops[0] == len(first.also)+1 && x.version != 0: // the index has lost its twin
		q.index.Store(nil)
		return q.rebuildIndex(s.Context(), s, g, backend.AtRev(x.rev))
	case len(conflict.Reads) > 0:
		return q.sawIndex(s.Context(), s, g, link.First(conflict.Reads[0]))
	}
	return q.readIndex(s.Context(), s, g)
}

// place gives each item a bucket in x, and reports whether it changed x to do so.
func (q *queueState) place(x *layout.Index, calls []*batch.Call[*put, struct{}]) (appends []backend.Op, changed bool, err error) {
	count, earliest := 0, calls[0].In.due
	for _, call := range calls {
		count, earliest = count+len(call.In.items), min(earliest, call.In.due)
	}
	roll := count > bucketRun || rand.IntN(meanBucket) < count
	appends = make([]backend.Op, 0, count)
	var bucket layout.Bucket
	for _, call := range calls {
		for _, item := range call.In.items {
			if len(appends)%bucketRun == 0 {
				var edited bool
				bucket, edited = x.Place(call.In.priority, earliest, time.Now().UnixMilli(), roll)
				if changed = changed || edited; !bucket.InRange() {
					q.index.Store(nil) // deleting the node mends it
					return nil, false, layout.Corrupt(q.paths.Index, "an index with room for another bucket")
				}
			}
			if item.id == "" {
				item.id = q.ids.next()
			}
			appends = append(appends, backend.Op{Kind: backend.Append, Path: q.paths.NewItem(bucket, item.id, call.In.due), Data: item.body})
		}
	}
	return appends, changed, nil
}
