package faults

import (
	"context"
	"testing"
	"time"

	"github.com/coordkit/coordkit/internal/faultproxy"
	"github.com/coordkit/coordkit/testserver"
)

// A named is a row of a table of subtests.
type named[T any] struct {
	name  string
	value T
}

func (n named[T]) String() string { return n.name }

func TestCase02ShortCutCostsNothing(t *testing.T) {
	t.Parallel()
	const ttl = 20 * time.Second
	cuts := []named[func(network)]{
		{"stalled", network.stall},
		{"swallowed", func(n network) { n.all((*faultproxy.Proxy).Swallow) }},
		{"refused", network.refuse},
	}
	onSingles(t, func(t *testing.T, srv *testserver.Server) {
		at := newSite(t, freshRoot(srv))
		each(t, cuts, func(t *testing.T, cut named[func(network)]) {
			each(t, everySubject(at.Kind), func(t *testing.T, s subject) {
				holder, proxies := at.lasting(ttl).proxied(t)
				d := s.newDuel(t, at, holder)
				d.challenge(t)
				reachAnyPhase(ttl)
				cut.value(proxies)
				time.Sleep(ttl * 32 / 100)
				proxies.heal()
				closedWithin(d.told.done, ttl*68/100) // the deadline from before the cut passes
				d.judgeUnharmed(t, "02 cut of 0.32 ttl: nothing lost")
			})
		})
	})
}

func TestCase02RestartAndLeaderChangeCostNothing(t *testing.T) {
	t.Parallel()
	// A node is kept down until the other two serve.
	type outage struct {
		role       string
		begin, end func(*testserver.Node, context.Context) error
	}
	outages := []named[outage]{
		{"follower restarted", outage{"follower", (*testserver.Node).Stop, (*testserver.Node).Start}},
		{"leader killed", outage{"leader", (*testserver.Node).Kill, (*testserver.Node).Start}},
		{"leader frozen", outage{"leader", (*testserver.Node).Pause, (*testserver.Node).Resume}},
	}
	each(t, kinds, func(t *testing.T, kind testserver.Kind) {
		srv := cluster(t, kind)
		at := newSite(t, freshRoot(srv))
		duels := duelAll(t, at, at.address, everySubject(kind))
		for _, d := range duels {
			d.challenge(t)
		}
		for _, o := range outages {
			victim, _ := nodeThatIs(t, srv, o.value.role)
			must(t, o.value.begin(victim, t.Context()))
			err := srv.WaitHealthy(t.Context())
			must(t, o.value.end(victim, t.Context()))
			must(t, err)
		}
		must(t, srv.WaitHealthy(t.Context()))
		each(t, duels, func(t *testing.T, d *duel) {
			d.judgeUnharmed(t, "02 follower restarted, leader killed, leader frozen: nothing lost")
		})
	})
}

func TestCase02RestartOfTheOnlyServerCostsNothing(t *testing.T) {
	t.Parallel()
	each(t, kinds, func(t *testing.T, kind testserver.Kind) {
		srv := ownServer(t, kind)
		at := newSite(t, freshRoot(srv).lasting(time.Minute))
		duels := duelAll(t, at, at.address, everySubject(kind))
		for _, d := range duels {
			d.challenge(t)
		}
		must(t, srv.Nodes()[0].Kill(t.Context()))
		must(t, srv.Nodes()[0].Start(t.Context()))
		must(t, srv.WaitHealthy(t.Context()))
		each(t, duels, func(t *testing.T, d *duel) { d.judgeUnharmed(t, "02 only server restarted: nothing lost") })
	})
}
