package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/coordkit/coordkit/testserver"
)

// reachAnyPhase lets a session's heartbeats settle, and ends at a random moment between two of them.
func reachAnyPhase(ttl time.Duration) { time.Sleep(ttl/2 + rand.N(ttl/3)) }

func blackHoleHolders(t *testing.T, srv *testserver.Server, asked time.Duration, count int, promise string) {
	at := newSite(t, freshRoot(srv))
	eachUpTo(t, 40, subjects(at.Kind, count), func(t *testing.T, s subject) {
		holder, proxies := at.lasting(asked).proxied(t)
		d := s.newDuel(t, at, holder)
		d.challenge(t)
		reachAnyPhase(shortTTL)
		proxies.stall()
		d.judgeToldFirst(t, promise)
	})
}

func TestCase01BlackHoledHolderIsToldFirst(t *testing.T) {
	t.Parallel()
	onSingles(t, func(t *testing.T, srv *testserver.Server) {
		blackHoleHolders(t, srv, shortTTL, pick(10, 100), "01 black hole: told first, by")
	})
}

// etcd never grants less than it is asked for.
func TestCase01ShorterSessionThanAsked(t *testing.T) {
	t.Parallel()
	srv := ownServer(t, testserver.ZooKeeper, testserver.WithSetting("maxSessionTimeout", fmt.Sprint(shortTTL.Milliseconds())))
	blackHoleHolders(t, srv, steadyTTL, pick(10, 20), "01 a shorter session than asked: told first, by")
}

// nodeThatIs returns the leader or a follower, and the endpoints of the other two.
func nodeThatIs(t *testing.T, srv *testserver.Server, role string) (*testserver.Node, []string) {
	n := got(srv.Leader(t.Context()))(t)
	if role == "follower" {
		n = srv.Nodes()[(n.Index()+1)%3]
	}
	return n, slices.Delete(srv.Endpoints(), n.Index(), n.Index()+1)
}

// duelAll sets up a duel for each subject, with every holder at one address.
func duelAll(t *testing.T, at site, holder address, all []subject) (duels []*duel) {
	for _, s := range all {
		duels = append(duels, s.newDuel(t, at, holder))
	}
	return duels
}

func TestCase01ServerCutOffFromItsQuorum(t *testing.T) {
	t.Parallel()
	each(t, kinds, func(t *testing.T, kind testserver.Kind) {
		eachUpTo(t, 1, []string{"follower", "leader"}, func(t *testing.T, role string) {
			srv := cluster(t, kind)
			victim, others := nodeThatIs(t, srv, role)
			at := newSite(t, freshRoot(srv).via(others...))
			duels := duelAll(t, at, at.via(victim.Endpoint()).lasting(shortTTL), subjects(kind, pick(10, 20)))
			reachAnyPhase(shortTTL)
			must(t, victim.Isolate(t.Context()))
			defer func() { must(t, victim.Rejoin(t.Context())) }()
			// A peer's rival would not outlast an election. A new leader starts all sessions afresh, so none ends sooner.
			must(t, srv.WaitHealthy(t.Context()))
			for _, d := range duels {
				d.challenge(t)
			}
			each(t, duels, func(t *testing.T, d *duel) { d.judgeToldFirst(t, "01 its "+role+" is cut off: told first, by") })
		})
	})
}
