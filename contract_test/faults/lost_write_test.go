package faults

import (
	"context"
	"fmt"
	"testing"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/testserver"
)

type level = named[func(*testing.T, address) saboteur]

var (
	atTheStore = level{"at the store", func(t *testing.T, a address) saboteur { return storeSaboteur{newHookedStore(t, a)} }}
	onTheWire  = level{"on the wire", newWireSaboteur}

	mishaps = []mishap{replyLost, arrivesSoon, arrivesLast}
)

// eachPoint breaks one trial at its first write or step, the next at its second, and so on until there is none.
func eachPoint(t *testing.T, promise, who string, attempt func(index int) (hit bool)) {
	index := 0
	for ; !t.Failed() && attempt(index); index++ {
		figures.count(promise, who, !t.Failed())
	}
	if t.Failed() || index == 0 {
		t.Errorf("at point %d", index)
	}
}

func breakEachWrite(t *testing.T, srv *testserver.Server, l level, mishaps []mishap) {
	at := newSite(t, freshRoot(srv))
	promise := fmt.Sprintf("03 each write %s, %d-node: happens once, harms nobody", l, len(at.Hosts))
	eachUpTo(t, pick(8, 25), calls, func(t *testing.T, op operation) {
		at := op.siteFor(t, srv, at)
		sab := l.value(t, at.address)
		c := got(sab.connect(t, at.address))(t)
		eachUpTo(t, 1, mishaps, func(t *testing.T, m mishap) {
			eachPoint(t, promise, at.Kind.String(), func(index int) bool {
				tr := op.stage(t, at, c, freshName())
				hit, err := sab.arm(t, at.address, m, index).run(t, tr)
				must(t, err)
				return hit
			})
		})
	})
}

func TestCase03EachWriteAtTheStore(t *testing.T) {
	busy(t)
	onSingles(t, func(t *testing.T, srv *testserver.Server) { breakEachWrite(t, srv, atTheStore, mishaps) })
}

func TestCase03EachWriteOnTheWire(t *testing.T) {
	busy(t)
	onSingles(t, func(t *testing.T, srv *testserver.Server) {
		breakEachWrite(t, srv, onTheWire, pick([]mishap{replyLost, arrivesLast}, mishaps))
	})
}

// In a cluster the client moves to another server, and the late request reaches the old one.
func TestCase03EachWriteInACluster(t *testing.T) {
	if !soak {
		t.Skip("COORDKIT_SOAK=1 runs this")
	}
	each(t, twoKinds, func(t *testing.T, kind testserver.Kind) {
		breakEachWrite(t, cluster(t, kind), onTheWire, []mishap{replyLost, arrivesLast})
	})
}

// Open writes the root's own nodes, and the session's.
func TestCase03EachWriteOfOpen(t *testing.T) {
	t.Parallel()
	onSingles(t, func(t *testing.T, srv *testserver.Server) {
		each(t, []level{atTheStore, onTheWire}, func(t *testing.T, l level) {
			each(t, mishaps, func(t *testing.T, m mishap) {
				eachPoint(t, "03 each write of Open: it succeeds", srv.Kind().String(), func(index int) bool {
					a := freshRoot(srv)
					sab := l.value(t, a)
					var c coord.Client
					hit, _ := sab.arm(t, a, m, index).run(t, trial{
						call: func(context.Context) (err error) {
							c, err = sab.connect(t, a)
							return err
						},
						check: func(err error, land func()) {
							must(t, err)
							held := got(takeLock(bounded(t), c, "lock"))(t)
							land()
							must(t, fencedWrite(bounded(t), c, held, "key"))
						},
					})
					must(t, c.Close())
					return hit
				})
			})
		})
	})
}

// The peers' only write that can leave an orphan is the one that joins the line.
func TestCase03ReplyToJoiningIsLost(t *testing.T) {
	t.Parallel()
	onSingles(t, func(t *testing.T, srv *testserver.Server) {
		at := newSite(t, freshRoot(srv))
		each(t, locks(at.Kind), func(t *testing.T, s subject) {
			via, proxies := at.proxied(t)
			c, name := s.open(t, via), freshName()
			must(t, got(takeLock(bounded(t), c, name))(t).Release(bounded(t)))
			var held coord.Hold
			hit, _ := wireSaboteur{via.Hosts, proxies}.arm(t, at.address, replyLost, 0).run(t, trial{
				call: func(ctx context.Context) (err error) {
					held, err = takeLock(ctx, c, name)
					return err
				},
				check: func(err error, _ func()) {
					if s.judge(t, "03 reply to joining lost: the call succeeds", err == nil) {
						must(t, held.Release(bounded(t)))
					}
					s.judge(t, "03 reply to joining lost: no orphan", at.contenders(t, name) == nil)
				},
			})
			must(t, unless(hit, "no reply was lost"))
		})
	})
}
