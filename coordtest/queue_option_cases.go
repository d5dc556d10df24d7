package coordtest

import (
	"strings"
	"time"

	"github.com/coordkit/coordkit/coord"
)

func queueOptionCases() []Case {
	return []Case{
		plain(NoItemLost, "the lowest Priority goes first", byPriority),
		plain(NoItemLost, "Delay holds an item back and no other", delayHoldsBack),
		plain(NoItemLost, "a delayed item keeps its place", delayKeepsPlace),
		plain(NoItemLost, "Nack with After and Uncounted", nackOptions),
		plain(NoItemLost, "AckTimeout hands an item back", ackTimeout),
		plain(NoItemLost, "MaxAttempts buries an item", maxAttempts),
		plain(NoItemLost, "a crash counts towards MaxAttempts", crashesCount),
		plain(NoItemLost, "Bury and Redrive", buryAndRedrive),
		plain(NoItemLost, "two Redrives give an item once", racingRedrives),
	}
}

const (
	soon  = 400 * time.Millisecond
	never = 24 * time.Hour
	// rounding allows for times that are stored in milliseconds.
	rounding = time.Millisecond
)

func (t *trial) dead(q coord.Queue) (items []coord.DeadItem) {
	for item, err := range q.Dead(t.ctx) {
		items = append(items, must(item, err))
	}
	return items
}

func byPriority(t *trial) {
	producer, consumer := t.client("producer").Queue(jobs), t.client("consumer").Queue(jobs)
	for _, item := range []struct {
		text     string
		priority int
	}{
		{"max", coord.MaxPriority}, {"10", 10}, {"0a", 0}, {"-2", -2}, {"2a", 2},
		{"-10", -10}, {"0b", 0}, {"2b", 2}, {"min", -coord.MaxPriority},
	} {
		t.NoError(producer.Put(t.ctx, []byte(item.text), coord.Priority(item.priority)))
	}
	t.Equal([]string{"min", "-10", "-2", "0a"}, t.drain(consumer, 4))

	// The consumer may have read ahead, and must still let this one overtake.
	must(consumer.PutAll(t.ctx, bodiesOf([]string{"urgent"}), coord.Priority(-1)))
	t.NoError(t.take(consumer, "urgent", 1).Nack(t.ctx))
	t.Equal([]string{"urgent", "0b", "2a", "2b", "10", "max"}, t.drain(consumer, 6))
}

func delayHoldsBack(t *trial) {
	producer, consumer := t.client("producer").Queue(jobs), t.client("consumer").Queue(jobs)
	t.NoError(producer.Put(t.ctx, []byte("never"), coord.Delay(never), coord.Priority(-1)))
	t.put(producer, "now")
	t.Equal(coord.QueueStats{Ready: 1, Delayed: 1}, must(producer.Stats(t.ctx)))
	t.Equal([]string{"now"}, t.drain(consumer, 1))

	taker := start(t, consumer.Take)
	stillWaiting(t, taker)
	began := time.Now()
	t.NoError(producer.Put(t.ctx, []byte("soon"), coord.Delay(soon)))
	t.Equal("soon", string(must(taker.result()).Body()))
	t.GreaterOrEqual(time.Since(began), soon-rounding)
	t.givesNothing(consumer)
}

func delayKeepsPlace(t *trial) {
	q := t.client("a").Queue(jobs)
	t.NoError(q.Put(t.ctx, []byte("first"), coord.Delay(soon)))
	t.put(q, "second")
	t.statsBecome(q, coord.QueueStats{Ready: 2})
	t.Equal([]string{"first", "second"}, t.drain(q, 2))
}

func nackOptions(t *trial) {
	a, b := t.client("a").Queue(jobs, coord.MaxAttempts(3)), t.client("b").Queue(jobs)
	t.put(a, "item")
	for range 4 {
		t.NoError(t.take(a, "item", 1).Nack(t.ctx, coord.Uncounted()))
	}
	d := t.take(a, "item", 1)
	began := time.Now()
	t.NoError(d.Nack(t.ctx, coord.After(soon)))
	d = t.take(b, "item", 2)
	t.GreaterOrEqual(time.Since(began), soon-rounding)

	t.NoError(d.Nack(t.ctx, coord.After(never)))
	t.put(b, "next")
	t.take(b, "next", 1)
	t.Equal(coord.QueueStats{Taken: 1, Delayed: 1}, must(b.Stats(t.ctx)))
	t.givesNothing(a)
}

func ackTimeout(t *trial) {
	a, b := t.client("a").Queue(jobs, coord.AckTimeout(soon)), t.client("b").Queue(jobs)
	t.put(a, "item")
	began := time.Now()
	slow := t.take(a, "item", 1)
	next := t.take(b, "item", 2)
	t.hasEnded(slow.Context(), coord.ErrLost)
	t.GreaterOrEqual(time.Since(began), soon)

	t.ErrorIs(slow.Ack(t.ctx), coord.ErrLost)
	t.sleep(soon + quiet)
	t.isLive(next.Context())
	t.NoError(next.Ack(t.ctx))
	t.isEmpty(b)
}

func maxAttempts(t *trial) {
	q := t.client("a").Queue(jobs, coord.MaxAttempts(2))
	t.put(q, "poison", "good")
	t.NoError(t.take(q, "poison", 1).Nack(t.ctx))
	last := t.take(q, "poison", 2)
	t.NoError(last.Nack(t.ctx))
	t.NoError(t.take(q, "good", 1).Nack(t.ctx))
	t.NoError(t.take(q, "good", 2).Ack(t.ctx))
	t.statsBecome(q, coord.QueueStats{Dead: 1})

	dead := t.dead(q)
	t.Len(dead, 1)
	t.NotEmpty(dead[0].Reason)
	t.Equal(coord.DeadItem{ID: last.ID(), Body: []byte("poison"), Attempts: 2, Reason: dead[0].Reason}, dead[0])
}

func crashesCount(t *trial) {
	q := t.client("survivor").Queue(jobs, coord.MaxAttempts(2))
	t.put(q, "poison", "good")
	for attempt := 1; attempt <= 2; attempt++ {
		victim := t.client("victim")
		t.take(victim.Queue(jobs, coord.MaxAttempts(2)), "poison", attempt)
		t.NoError(victim.Close())
	}
	t.Equal([]string{"good"}, t.drain(q, 1))
	taker := start(t, q.Take)
	t.statsBecome(q, coord.QueueStats{Dead: 1})
	stillWaiting(t, taker)
	t.Equal(2, t.dead(q)[0].Attempts)
}

func buryAndRedrive(t *trial) {
	q := t.client("a").Queue(jobs)
	t.Empty(t.dead(q))
	t.NoError(q.Redrive(t.ctx))
	t.put(q, "x", "y", "z")
	x, y, z := t.take(q, "x", 1), t.take(q, "y", 1), t.take(q, "z", 1)
	long := strings.Repeat("r", 5000)
	t.NoError(z.Nack(t.ctx, coord.Bury(long)))
	t.NoError(x.Nack(t.ctx, coord.Bury("bad\ninput")))
	t.NoError(y.Nack(t.ctx, coord.Bury("")))
	t.Equal([]coord.DeadItem{
		{ID: x.ID(), Body: []byte("x"), Attempts: 1, Reason: "bad\ninput"},
		{ID: y.ID(), Body: []byte("y"), Attempts: 1},
		{ID: z.ID(), Body: []byte("z"), Attempts: 1, Reason: long[:4<<10]},
	}, t.dead(q))
	t.NoError(firstError(q.Dead(t.ctx)))
	t.givesNothing(q)

	t.put(q, "newer")
	t.ErrorIs(q.Redrive(t.ctx, "no such item"), coord.ErrNotFound)
	t.NoError(q.Redrive(t.ctx, y.ID()))
	t.ErrorIs(q.Redrive(t.ctx, y.ID()), coord.ErrNotFound)
	t.Equal(coord.QueueStats{Ready: 2, Dead: 2}, must(q.Stats(t.ctx)))
	t.NoError(q.Redrive(t.ctx))
	for _, text := range []string{"newer", "y", "x", "z"} {
		t.NoError(t.take(q, text, 1).Ack(t.ctx))
	}
	t.Empty(t.dead(q))
	t.isEmpty(q)
}

func racingRedrives(t *trial) {
	clients := t.clients("a", "b")
	q, texts := clients[0].Queue(jobs), numbered("item", 10)
	t.put(q, texts...)
	for _, text := range texts {
		t.NoError(t.take(q, text, 1).Nack(t.ctx, coord.Bury("for now")))
	}
	t.together(4, func(i int) { t.NoError(clients[i%2].Queue(jobs).Redrive(t.ctx)) })
	t.ElementsMatch(texts, t.drain(q, len(texts)))
	t.isEmpty(q)
}
