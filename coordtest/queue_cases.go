package coordtest

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/coordkit/coordkit/coord"
)

func queueCases() []Case {
	return about("Queue", slices.Concat([]Case{
		plain(NoItemLost, "items go out in Put order and outlive their producer", putOrder),
		plain(NoItemLost, "a long backlog keeps its order in batches", longBacklog),
		plain(NoItemLost, "each item goes to one consumer", manyConsumers),
		plain(NoItemLost, "one Put wakes one taker", onePutOneTaker),
		plain(NoItemLost, "items are claimed only for a waiting caller", noHoarding),
		plain(NoItemLost, "a nacked item gets its place back", nackKeepsPlace),
		plain(NoItemLost, "the first Ack or Nack decides", firstVerdictDecides),
		plain(NoItemLost, "AckAll acknowledges what it can", ackAllGoesOn),
		plain(NoLitter, "cancelled takes lose nothing", cancelledTakes),
		withNodes(NoLitter, "a drained queue does not grow", drainedQueue),
		plain(WriteHappensOnce, "the error of a cancelled Put tells the truth", cancelledPuts),
		plain(Fenced, "Put under While", fencedPut),
		plain(Close, "hands items back", closeHandsBack),
		withFaults(NoItemLost, "the item of a consumer that is cut off returns", consumerCutOff),
		withFaults(NoItemLost, "a taker outlives its session", takerExpires),
		withFaults(WriteHappensOnce, "puts and acks ride out short cuts", queueAcrossCuts),
	}, queueOptionCases())...)
}

const jobs = "jobs"

// numbered returns prefix0, prefix1 and so on.
func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}

func bodiesOf(texts []string) [][]byte {
	bodies := make([][]byte, len(texts))
	for i, text := range texts {
		bodies[i] = []byte(text)
	}
	return bodies
}

func (t *trial) put(q coord.Queue, texts ...string) {
	for _, text := range texts {
		t.NoError(q.Put(t.ctx, []byte(text)))
	}
}

// take takes the next item, which must be this attempt at text.
func (t *trial) take(q coord.Queue, text string, attempt int) coord.Delivery {
	d, err := q.Take(t.ctx)
	t.NoError(err, "waiting for %q", text)
	t.Equal(text, string(d.Body()))
	t.Equal(attempt, d.Attempt(), "the attempt at %q", text)
	return d
}

// drain takes and acknowledges n items, in batches.
func (t *trial) drain(q coord.Queue, n int) (texts []string) {
	for len(texts) < n {
		most := min(n-len(texts), 150)
		ds := must(q.TakeUpTo(t.ctx, most))
		t.NotEmpty(ds)
		t.LessOrEqual(len(ds), most)
		for _, d := range ds {
			texts = append(texts, string(d.Body()))
		}
		t.NoError(q.AckAll(t.ctx, ds))
	}
	return texts
}

func (t *trial) statsBecome(q coord.Queue, want coord.QueueStats) {
	t.eventually(func(a *assert.Assertions) { a.Equal(want, must(q.Stats(t.ctx))) })
}

func (t *trial) givesNothing(q coord.Queue) {
	t.ErrorIs(errOf(q.Take(t.briefly())), context.DeadlineExceeded, "the queue gave an item that it should not have")
}

func (t *trial) isEmpty(q coord.Queue) {
	t.statsBecome(q, coord.QueueStats{})
	t.givesNothing(q)
}

func putOrder(t *trial) {
	producers := t.clients("p", "q")
	texts := []string{"same", "same", "", "z", "a", "\x00\xff"}
	for i, text := range texts {
		t.put(producers[i%2].Queue(jobs), text)
	}
	t.NoError(errors.Join(producers[0].Close(), producers[1].Close()))

	q := t.client("consumer").Queue(jobs)
	ids := map[string]bool{"": true}
	for i, text := range texts {
		ctx, cancel := context.WithCancel(t.ctx)
		d := must(q.Take(ctx))
		cancel()
		t.Equal(text, string(d.Body()))
		t.Equal(1, d.Attempt())
		t.False(ids[d.ID()], "the ID %q is empty or repeated", d.ID())
		ids[d.ID()] = true
		t.Equal(coord.QueueStats{Ready: len(texts) - i - 1, Taken: 1}, must(q.Stats(t.ctx)))
		t.isLive(d.Context())
		t.NoError(d.Ack(t.ctx))
		t.hasEnded(d.Context(), coord.ErrReleased)
	}
	t.isEmpty(q)
}

func longBacklog(t *trial) {
	producer, consumer := t.client("producer").Queue(jobs), t.client("consumer").Queue(jobs)
	texts := numbered("item", 1200)
	t.Zero(must(producer.PutAll(t.ctx, nil)))
	t.Equal(len(texts), must(producer.PutAll(t.ctx, bodiesOf(texts))))
	t.Equal(coord.QueueStats{Ready: len(texts)}, must(producer.Stats(t.ctx)))

	held := t.take(producer, texts[0], 1)
	t.Equal(texts[1:], t.drain(consumer, len(texts)-1))
	t.NoError(held.Nack(t.ctx))
	t.Equal(texts[:1], t.drain(consumer, 1), "an item far behind the head must still come back")

	t.put(producer, "alone")
	few := must(consumer.TakeUpTo(t.ctx, 10))
	t.Len(few, 1)
	t.NoError(consumer.AckAll(t.ctx, few))
	t.NoError(consumer.AckAll(t.ctx, nil))
	t.isEmpty(consumer)
}

func manyConsumers(t *trial) {
	clients := t.clients("a", "b", "c")
	texts := numbered("item", 120)
	var (
		mu     sync.Mutex
		latest = map[string]coord.Delivery{}
		acked  = map[string]bool{}
	)
	ctx, allAcked := context.WithCancel(t.ctx)
	defer allAcked()
	// Every third item is nacked once.
	receive := func(d coord.Delivery) (nack bool) {
		mu.Lock()
		defer mu.Unlock()
		text := string(d.Body())
		t.False(acked[text], "%s came back after its Ack", text)
		earlier := latest[text]
		if latest[text] = d; earlier != nil {
			t.Error(earlier.Context().Err(), "two consumers have %s", text)
			t.Equal(earlier.ID(), d.ID())
			t.Greater(d.Attempt(), earlier.Attempt())
		} else if slices.Index(texts, text)%3 == 0 {
			return true
		}
		if acked[text] = true; len(acked) == len(texts) {
			allAcked()
		}
		return false
	}
	t.together(9, func(i int) {
		q := clients[i%3].Queue(jobs)
		if i < 3 {
			t.put(q, texts[i*40:][:40]...)
			return
		}
		for {
			ds, err := q.TakeUpTo(ctx, 1+i%2*4)
			if errors.Is(err, context.Canceled) {
				return
			}
			for _, d := range must(ds, err) {
				if receive(d) {
					t.NoError(d.Nack(t.ctx))
				} else {
					t.NoError(d.Ack(t.ctx))
				}
			}
		}
	})
	t.isEmpty(clients[0].Queue(jobs))
}

func onePutOneTaker(t *trial) {
	a, b := t.client("a").Queue(jobs), t.client("b").Queue(jobs)
	takers := []*pending[coord.Delivery]{start(t, a.Take), start(t, a.Take), start(t, b.Take)}
	stillWaiting(t, takers...)
	texts := numbered("item", len(takers))
	for i, text := range texts {
		t.put(b, text)
		t.statsBecome(b, coord.QueueStats{Taken: i + 1})
	}
	var got []string
	for _, taker := range takers {
		got = append(got, string(must(taker.result()).Body()))
	}
	t.ElementsMatch(texts, got)
}

func noHoarding(t *trial) {
	a, b := t.client("a").Queue(jobs), t.client("b").Queue(jobs)
	t.givesNothing(a)
	texts := numbered("item", 10)
	t.put(b, texts...)
	for i, text := range texts {
		t.NoError(t.take([]coord.Queue{b, a}[i%2], text, 1).Ack(t.ctx))
	}
}

func nackKeepsPlace(t *trial) {
	a, b := t.client("a").Queue(jobs), t.client("b").Queue(jobs)
	t.put(a, "first", "second", "third")
	first, second := t.take(a, "first", 1), t.take(a, "second", 1)
	t.NoError(second.Nack(t.ctx))
	t.NoError(first.Nack(t.ctx))
	t.hasEnded(first.Context(), coord.ErrReleased)

	again := t.take(a, "first", 2)
	t.Equal(first.ID(), again.ID())
	t.take(b, "second", 2)
	t.take(b, "third", 1)
	taker := start(t, b.Take)
	stillWaiting(t, taker)
	t.NoError(again.Nack(t.ctx))
	t.Equal(3, must(taker.result()).Attempt())
}

func firstVerdictDecides(t *trial) {
	q := t.client("a").Queue(jobs)
	t.put(q, "item")
	nacked := t.take(q, "item", 1)
	t.NoError(nacked.Nack(t.ctx))
	acked := t.take(q, "item", 2)

	t.NoError(nacked.Nack(t.ctx))
	t.ErrorIs(nacked.Ack(t.ctx), coord.ErrReleased)
	t.Equal(coord.QueueStats{Taken: 1}, must(q.Stats(t.ctx)), "an old delivery touched the next attempt")

	_ = acked.Ack(t.racing(0)) // the client goes on with it
	t.ErrorIs(acked.Nack(t.ctx), coord.ErrReleased)
	t.NoError(acked.Ack(t.ctx))
	t.isEmpty(q)
}

func ackAllGoesOn(t *trial) {
	q := t.client("a").Queue(jobs)
	t.put(q, "first", "second", "third")
	ds := []coord.Delivery{t.take(q, "first", 1), t.take(q, "second", 1), t.take(q, "third", 1)}
	t.NoError(ds[1].Nack(t.ctx))
	t.ErrorIs(q.AckAll(t.ctx, ds), coord.ErrReleased)
	t.Equal(coord.QueueStats{Ready: 1}, must(q.Stats(t.ctx)))
	t.take(q, "second", 2)
}

func cancelledTakes(t *trial) {
	a, b := t.client("a").Queue(jobs), t.client("b").Queue(jobs)
	texts := numbered("item", 40)
	must(a.PutAll(t.ctx, bodiesOf(texts)))
	var got []string
	for round := range 30 {
		ctx := t.racing(round)
		if d, err := a.Take(ctx); err == nil {
			got = append(got, string(d.Body()))
			t.NoError(d.Ack(t.ctx))
		} else {
			t.ErrorIs(err, ctx.Err())
		}
	}
	t.ElementsMatch(texts, append(got, t.drain(b, len(texts)-len(got))...))
	t.isEmpty(b)
}

func drainedQueue(t *trial) {
	q := t.client("a").Queue(jobs)
	pass := func(n int) {
		must(q.PutAll(t.ctx, bodiesOf(numbered("item", n))))
		t.NoError(t.take(q, "item0", 1).Nack(t.ctx))
		t.drain(q, n)
	}
	pass(2)
	before := len(t.stored(isContent))
	for range 3 {
		pass(200)
	}
	t.leavesAtMost(before, isContent)
}

func cancelledPuts(t *trial) {
	q := t.client("a").Queue(jobs)
	outcomes := map[string]error{}
	for round, text := range numbered("item", 40) {
		outcomes[text] = q.Put(t.racing(round), []byte(text))
	}
	t.put(q, "end")
	got := map[string]int{}
	for got["end"] == 0 {
		got[t.drain(q, 1)[0]]++
	}
	for text, err := range outcomes {
		switch {
		case err == nil:
			t.Equal(1, got[text], text)
		case errors.Is(err, coord.ErrUnknownOutcome):
			t.LessOrEqual(got[text], 1, text)
		default:
			t.Zero(got[text], "%s is in the queue, though its Put failed with %v", text, err)
		}
	}
}

func fencedPut(t *trial) {
	c := t.client("a")
	q, h := c.Queue(jobs), fairLock.hold(t, c)
	t.NoError(q.Put(t.ctx, []byte("in time"), coord.While(h)))
	t.NoError(c.Admin().Evict(t.ctx, t.line(c)[0].ID))

	t.ErrorIs(q.Put(t.ctx, []byte("too late"), coord.While(h)), coord.ErrLost)
	n, err := q.PutAll(t.ctx, bodiesOf(numbered("too late", 3)), coord.While(h))
	t.ErrorIs(err, coord.ErrLost)
	t.Zero(n)
	t.ErrorIs(q.Put(t.ctx, nil, coord.IfAbsent()), coord.ErrInvalid)
	t.Equal([]string{"in time"}, t.drain(q, 1))
	t.isEmpty(q)
}

func closeHandsBack(t *trial) {
	a, b := t.client("a"), t.client("b").Queue(jobs)
	t.put(b, "first", "second")
	d := t.take(a.Queue(jobs), "first", 1)
	t.NoError(a.Close())
	t.hasEnded(d.Context(), coord.ErrClosed)
	t.Error(d.Ack(t.ctx))

	t.within(t.target.TTL, "the return of an item after Close", func() { t.statsBecome(b, coord.QueueStats{Ready: 2}) })
	t.Equal(d.ID(), t.take(b, "first", 2).ID())
}

func consumerCutOff(t *trial) {
	a, b := t.faultyClient("a"), t.client("b").Queue(jobs)
	t.put(b, "item")
	old := t.take(a.Queue(jobs), "item", 1)

	a.Cut()
	next := t.take(b, "item", 2)
	t.hasEnded(old.Context(), coord.ErrLost)
	t.Equal(old.ID(), next.ID())

	t.heal(a)
	t.ErrorIs(old.Ack(t.ctx), coord.ErrLost)
	t.Equal(coord.QueueStats{Taken: 1}, must(b.Stats(t.ctx)))
	t.NoError(next.Ack(t.ctx))
	t.isEmpty(a.Queue(jobs))
}

func takerExpires(t *trial) {
	a, b := t.faultyClient("a"), t.client("b")
	taker := start(t, a.Queue(jobs).Take)
	stillWaiting(t, taker)
	t.cutUntilExpired(a, b)
	t.put(b.Queue(jobs), "item")
	t.heal(a)
	d := must(taker.result())
	t.Equal("item", string(d.Body()))
	t.NoError(d.Ack(t.ctx))
}

// amidShortCuts calls step again and again, while c is twice cut off briefly.
func (t *trial) amidShortCuts(c faulty, step func(i int)) {
	cuts := t.spawn(func() {
		for range 2 {
			t.sleep(quiet)
			t.cutBriefly(c, func() {})
			t.sleep(t.target.TTL / 2)
		}
	})
	for i := 0; ; i++ {
		step(i)
		select {
		case <-cuts:
			return
		case <-time.After(t.target.TTL / 100):
		}
	}
}

func queueAcrossCuts(t *trial) {
	c := t.faultyClient("a")
	q := c.Queue(jobs)
	t.amidShortCuts(c, func(i int) {
		t.put(q, strconv.Itoa(i))
		t.NoError(t.take(q, strconv.Itoa(i), 1).Ack(t.ctx))
	})
	t.isEmpty(q)
}
