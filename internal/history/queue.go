package history

import (
	"context"
	"fmt"
	"sync"

	"github.com/coordkit/coordkit/coord"
)

// A queueTrial has each client put, take, acknowledge, hand back and bury.
type queueTrial struct {
	scope
	tenures tenures

	mu sync.Mutex
	// items are by body, which is unique.
	items map[string]*item
}

type item struct {
	wasPut     bool
	outcome    error
	deliveries []*delivery
}

type delivery struct {
	*tenure
	id      string
	attempt int
	// Only its consumer writes these.
	acked, buried bool
	outcome       error
}

func newQueueTrial(s scope) *queueTrial {
	return &queueTrial{scope: s, tenures: tenures{round: s.round}, items: map[string]*item{}}
}

func (t *queueTrial) join(m *member) {
	t.work(m, "producer", t.produce)
	t.work(m, "consumer", t.consume)
	if m.slot == 0 { // takers that share a client are served together
		t.work(m, "second-consumer", t.consume)
	}
}

func (t *queueTrial) record(body []byte, edit func(*item)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.items[string(body)] == nil {
		t.items[string(body)] = &item{}
	}
	edit(t.items[string(body)])
}

func (t *queueTrial) produce(w *worker) {
	queue := w.client.Queue(t.name)
	if w.oneIn(20) {
		_, _ = w.call(func(ctx context.Context) error { return queue.Redrive(ctx) })
		return
	}
	bodies := [][]byte{[]byte(w.fresh())}
	for w.oneIn(4) {
		bodies = append(bodies, []byte(w.fresh()))
	}
	var opts []coord.PutOption
	if w.oneIn(3) { // more priorities than keep an open bucket, so that buckets come and go
		opts = append(opts, coord.Priority(w.IntN(7)-3))
	}
	if w.oneIn(8) {
		opts = append(opts, coord.Delay(w.upTo(t.round.fleet.options.TTL/2)))
	}
	var in int
	_, err := w.call(func(ctx context.Context) (err error) {
		in, err = queue.PutAll(ctx, bodies, opts...)
		return err
	})
	for i, body := range bodies {
		t.record(body, func(it *item) {
			if it.wasPut = true; i >= in {
				it.outcome = err
			}
		})
	}
}

func (t *queueTrial) consume(w *worker) {
	var taken []coord.Delivery
	_, _ = w.call(func(ctx context.Context) (err error) {
		taken, err = w.client.Queue(t.name).TakeUpTo(ctx, 1+w.IntN(5))
		return err
	})
	records := t.took(taken)
	if len(taken) > 0 {
		w.linger()
	}
	for i, d := range taken {
		record, settle := records[i], d.Ack
		if record.acked = !w.oneIn(4); !record.acked {
			opt := coord.After(w.upTo(t.round.fleet.options.Pause))
			if record.buried = w.oneIn(4); record.buried {
				opt = coord.Bury("at random")
			}
			settle = func(ctx context.Context) error { return d.Nack(ctx, opt) }
		}
		t.tenures.look()
		if _, record.outcome = w.call(settle, coord.ErrLost); record.acked && record.outcome == nil {
			t.succeeded()
		}
	}
}

func (t *queueTrial) took(taken []coord.Delivery) (records []*delivery) {
	for _, d := range taken {
		record := &delivery{tenure: t.tenures.begin(d.Context()), id: d.ID(), attempt: d.Attempt()}
		t.record(d.Body(), func(it *item) { it.deliveries = append(it.deliveries, record) })
		records = append(records, record)
	}
	return records
}

// settle drains the queue.
func (t *queueTrial) settle(ctx context.Context, m *member) error {
	queue := m.Queue(t.name)
	for {
		stats, err := queue.Stats(ctx)
		switch {
		case err != nil || stats == coord.QueueStats{}:
		case stats.Dead > 0:
			err = queue.Redrive(ctx)
		case stats.Ready > 0:
			err = t.drain(ctx, queue, stats.Ready)
		default:
			err = fmt.Errorf("%s: nobody consumes, but it has %+v", t.name, stats)
		}
		if err != nil || stats == (coord.QueueStats{}) {
			return err
		}
	}
}

func (t *queueTrial) drain(ctx context.Context, queue coord.Queue, n int) error {
	// A late Ack may remove what was counted as ready.
	brief, cancel := context.WithTimeout(ctx, t.round.fleet.options.TTL)
	defer cancel()
	taken, err := queue.TakeUpTo(brief, n)
	for i, record := range t.took(taken) {
		record.acked, record.outcome = true, taken[i].Ack(ctx)
	}
	return err
}
