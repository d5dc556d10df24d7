package coordtest

import (
	"sync"

	"github.com/coordkit/coordkit/coord"
)

func idCases() []Case {
	return about("IDGen",
		plain(IDs, "each is above all returned before its call", idsRise),
		plain(IDs, "they go on rising when all clients have gone", idsOutliveClients),
		plain(IDs, "blocks never overlap each other or single IDs", blocksNeverOverlap),
		withNodes(NoLitter, "no node stays behind", idsLeaveNothing),
		withFaults(IDs, "they rise across short cuts", idsAcrossCuts),
		withFaults(IDs, "they never repeat across a lost session", idsAcrossSessions),
	)
}

const orders = "orders"

// A ledger has all the IDs that were issued.
type ledger struct {
	mu      sync.Mutex
	issued  map[int64]bool
	highest int64
}

func newLedger() *ledger { return &ledger{issued: map[int64]bool{}} }

// draw takes an ID, which must be new. It also returns the highest before the call.
func (l *ledger) draw(t *trial, gen coord.IDGen) (id, highest int64) {
	l.mu.Lock()
	highest = l.highest
	l.mu.Unlock()
	id = must(gen.Next(t.ctx))

	l.mu.Lock()
	defer l.mu.Unlock()
	t.Positive(id)
	t.False(l.issued[id], "the ID %d was repeated", id)
	l.issued[id], l.highest = true, max(l.highest, id)
	return id, highest
}

func (l *ledger) drawRising(t *trial, gen coord.IDGen) {
	id, highest := l.draw(t, gen)
	t.Greater(id, highest, "an ID is not above an earlier one")
}

func idsRise(t *trial) {
	clients, l := t.clients("a", "b", "c"), newLedger()
	t.together(12, func(i int) {
		gen := clients[i%3].IDGen(orders)
		for round := range 20 {
			l.drawRising(t, gen)
			if i == 0 {
				_, _ = gen.Next(t.racing(round)) // must not spoil the calls that it is batched with
			}
		}
	})
}

func idsOutliveClients(t *trial) {
	l := newLedger()
	for range 3 {
		c := t.client("a")
		l.drawRising(t, c.IDGen(orders))
		l.draw(t, c.IDGen(orders, coord.Block(1000)))
		t.NoError(c.Close())
	}
}

func blocksNeverOverlap(t *trial) {
	a, b, l := t.client("a"), t.client("b"), newLedger()
	shared := a.IDGen(orders, coord.Block(7))
	gens := []coord.IDGen{
		shared, shared, a.IDGen(orders, coord.Block(1)), a.IDGen(orders),
		b.IDGen(orders, coord.Block(7)), b.IDGen(orders, coord.Block(coord.MaxBlock)), b.IDGen(orders),
	}
	t.together(len(gens), func(i int) {
		var last int64
		for range 40 {
			id, _ := l.draw(t, gens[i])
			t.Greater(id, last, "the IDs of one IDGen must rise")
			last = id
		}
	})
	l.drawRising(t, b.IDGen(orders))
}

func idsLeaveNothing(t *trial) {
	gen := t.client("a").IDGen(orders)
	must(gen.Next(t.ctx))
	before := len(t.stored(anyNode))
	for range 100 {
		must(gen.Next(t.ctx))
	}
	t.leavesAtMost(before, anyNode)
}

func idsAcrossCuts(t *trial) {
	c, l := t.faultyClient("a"), newLedger()
	gen := c.IDGen(orders)
	t.amidShortCuts(c, func(int) { l.drawRising(t, gen) })
}

func idsAcrossSessions(t *trial) {
	a, b, l := t.faultyClient("a"), t.client("b"), newLedger()
	single, block := a.IDGen(orders), a.IDGen(orders, coord.Block(10))
	l.drawRising(t, single)
	l.draw(t, block)

	t.cutUntilExpired(a, b)
	l.drawRising(t, b.IDGen(orders))
	during := t.spawn(func() { l.drawRising(t, single) })
	t.heal(a)
	<-during
	for range 30 {
		l.draw(t, block)
		l.drawRising(t, b.IDGen(orders))
	}
}
