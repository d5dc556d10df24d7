package coordtest

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/coordkit/coordkit/coord"
)

func nameCases() []Case {
	return []Case{
		plain(Names, "different names and recipes never meet", namesNeverMeet),
		plain(Names, "bad names are refused", badNames),
		plain(Names, "bad options are refused", badOptions),
		plain(Names, "the largest values fit", largestValues),
		plain(Names, "the largest Apply fits", largestApply),
		plain(Names, "what is past a limit is refused", pastLimits),
	}
}

// oddNames would meet, or break a store, if they were not escaped well.
var oddNames = []string{
	"a", "A", "a/b", "a%2Fb", "a%252Fb", "a0", "a-0000000001", ".", "..", "a/../b", " ", "a b", "a+b",
	"\x00", "a\nb", "é", "e\u0301", "🔒", "\ufffd", "zookeeper", "_coordkit",
	strings.Repeat("x", coord.MaxName), strings.Repeat("x", coord.MaxName-1) + "y", strings.Repeat("🔒", coord.MaxName/4),
}

func namesNeverMeet(t *trial) {
	a, b := t.client("a"), t.client("b")
	marks := numbered("mark", len(oddNames))
	t.together(len(oddNames), func(i int) { t.occupy(a, oddNames[i], marks[i]) })
	t.together(len(oddNames), func(i int) { t.stillOccupied(b, oddNames[i], marks[i]) })

	sorted := slices.Sorted(slices.Values(oddNames))
	t.Equal(sorted, must(b.Registry().Services(t.ctx)))
	var keys []string
	for _, e := range must(b.Config().List(t.ctx, "")) {
		keys = append(keys, e.Key)
	}
	t.Equal(sorted, keys)

	// Only config keys lose their outer slashes.
	for _, name := range []string{"/", "/a", "a/", "a//b"} {
		t.NoError(errOf(b.Lock(name).TryAcquire(t.ctx)), "the name %q", name)
	}
}

// pastLimit wants an ErrInvalid that names the limit, in bytes or in KiB.
func (t *trial) pastLimit(err error, limit int) {
	t.ErrorIs(err, coord.ErrInvalid)
	if !strings.Contains(err.Error(), strconv.Itoa(limit>>10)+" KiB") {
		t.ErrorContains(err, strconv.Itoa(limit), "the error must name the limit")
	}
}

func (t *trial) nothingChanged(c coord.Client) {
	t.Empty(summary(must(c.Admin().Status(t.ctx, ""))))
	t.Empty(must(c.Config().List(t.ctx, "")))
}

func badNames(t *trial) {
	c := t.client("a")
	long := strings.Repeat("é", coord.MaxName/2) + "x"
	for _, name := range []string{"", "\xff", long} {
		t.startAll(t.ctx, everyCall(c, name), coord.ErrInvalid)()
	}
	t.pastLimit(errOf(c.Lock(long).Acquire(t.ctx)), coord.MaxName)
	t.pastLimit(errOf(c.Config().Get(t.ctx, long)), coord.MaxName)
	t.pastLimit(errOf(c.Registry().Register(t.ctx, service, coord.Instance{ID: long})), coord.MaxName)
	t.nothingChanged(c)
}

func badOptions(t *trial) {
	c := t.client("a")
	acquire := func(l coord.Lock) func(context.Context) error {
		return func(ctx context.Context) error { return errOf(l.Acquire(ctx)) }
	}
	take := func(n int, opts ...coord.QueueOption) func(context.Context) error {
		return func(ctx context.Context) error { return errOf(c.Queue(jobs, opts...).TakeUpTo(ctx, n)) }
	}
	t.startAll(t.ctx, calls{
		"an unfair RWLock":      acquire(c.RWLock(contested, coord.Unfair()).Read()),
		"an unfair Semaphore":   acquire(c.Semaphore(contested, 2, coord.Unfair())),
		"no permits":            acquire(c.Semaphore(contested, 0)),
		"negative permits":      acquire(c.Semaphore(contested, -1)),
		"no locks":              acquire(c.Locks()),
		"taking up to 0":        take(0),
		"negative MaxAttempts":  take(1, coord.MaxAttempts(-1)),
		"a negative AckTimeout": take(1, coord.AckTimeout(-1)),
		"an empty Block":        func(ctx context.Context) error { return errOf(c.IDGen(orders, coord.Block(0)).Next(ctx)) },
		"the zero Condition":    func(ctx context.Context) error { return c.Config().Delete(ctx, "key", coord.Condition{}) },
		"a nil Delivery":        func(ctx context.Context) error { return c.Queue(jobs).AckAll(ctx, []coord.Delivery{nil}) },
	}, coord.ErrInvalid)()
	t.nothingChanged(c)
}

// everyByte returns n bytes of all values.
func everyByte(n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(i)
	}
	return b
}

func largestValues(t *trial) {
	c := t.client("a")
	value, name := everyByte(coord.MaxValue), strings.Repeat("🔒", coord.MaxName/4)
	same := func(got []byte) { t.True(bytes.Equal(value, got), "a large value came back changed") }
	// At once, since writes that are batched must not add up to too much.
	t.together(3, func(i int) { must(c.Config().Set(t.ctx, strconv.Itoa(i), value)) })
	entries := must(c.Config().List(t.ctx, ""))
	t.Len(entries, 3)
	for _, e := range entries {
		same(e.Value)
	}

	q := c.Queue(name)
	t.Equal(3, must(q.PutAll(t.ctx, [][]byte{value, value, value})))
	for range 3 {
		d := must(q.Take(t.ctx))
		same(d.Body())
		t.NoError(d.Nack(t.ctx, coord.Bury("large")))
	}
	t.NoError(q.Redrive(t.ctx))
	for _, text := range t.drain(q, 3) {
		same([]byte(text))
	}
}

func largestApply(t *trial) {
	c := t.client("a")
	cfg, h := c.Config(), fairLock.hold(t, c)
	var sets, deletes []coord.Op
	for _, key := range numbered("key", coord.MaxOps) {
		key += "/" + strings.Repeat("x", coord.MaxName-len(key)-1)
		sets = append(sets, coord.SetOp(key, everyByte(coord.MaxValue/coord.MaxOps), coord.IfAbsent(), coord.While(h)))
	}
	t.NoError(cfg.Apply(t.ctx, sets...))
	entries := must(cfg.List(t.ctx, ""))
	t.Equal(coord.MaxOps, len(entries))
	for _, e := range entries {
		deletes = append(deletes, coord.DeleteOp(e.Key, coord.IfVersion(e.Version), coord.While(h)))
	}
	t.NoError(cfg.Apply(t.ctx, deletes...))
	t.Zero(len(must(cfg.List(t.ctx, ""))))
}

func pastLimits(t *trial) {
	c := t.client("a")
	cfg, q, large := c.Config(), c.Queue(jobs), make([]byte, coord.MaxValue+1)
	var ops []coord.Op
	for _, key := range numbered("key", coord.MaxOps+1) {
		ops = append(ops, coord.SetOp(key, nil))
	}
	t.pastLimit(cfg.Apply(t.ctx, ops...), coord.MaxOps)
	t.pastLimit(cfg.Apply(t.ctx, coord.SetOp("a", large[1:]), coord.SetOp("b", large[:1])), coord.MaxValue)
	t.pastLimit(errOf(cfg.Set(t.ctx, "key", large)), coord.MaxValue)
	t.pastLimit(q.Put(t.ctx, large), coord.MaxValue)
	t.pastLimit(errOf(q.PutAll(t.ctx, [][]byte{nil, large})), coord.MaxValue)
	t.pastLimit(q.Put(t.ctx, nil, coord.Priority(coord.MaxPriority+1)), coord.MaxPriority)
	t.pastLimit(q.Put(t.ctx, nil, coord.Priority(-coord.MaxPriority-1)), coord.MaxPriority)
	t.pastLimit(errOf(c.IDGen(orders, coord.Block(coord.MaxBlock+1)).Next(t.ctx)), coord.MaxBlock)
	text := strings.Repeat("x", coord.MaxValue+1)
	t.pastLimit(errOf(c.Election(contested).Campaign(t.ctx, text)), coord.MaxValue)
	t.pastLimit(errOf(c.Registry().Register(t.ctx, service, coord.Instance{Addr: text})), coord.MaxValue)
	t.nothingChanged(c)
}
