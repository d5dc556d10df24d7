package faults

import (
	"net"
	"slices"
	"testing"
	"time"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/faultproxy"
	"github.com/coordkit/coordkit/testserver"
)

const defaultTTL = 10 * time.Second

// threeWays gives three endpoints, each a proxy to the one server.
func threeWays(t *testing.T, a address) (address, network) {
	return a.via(slices.Repeat(a.Hosts, 3)...).lasting(defaultTTL).proxied(t)
}

// cycles reports whether c takes and releases a lock a few times within the limit.
func cycles(t *testing.T, c coord.Client, limit time.Duration) bool {
	return startCall(t, func() error {
		for range 6 {
			held, err := takeLock(t.Context(), c, freshName())
			if err != nil {
				return err
			}
			if err := held.Release(t.Context()); err != nil {
				return err
			}
		}
		return nil
	}).succeeds(limit)
}

func TestCase09OneEndpointIsBadFromTheStart(t *testing.T) {
	t.Parallel()
	faults := []named[func(*faultproxy.Proxy)]{{"black-holed", (*faultproxy.Proxy).Stall}, {"silent", (*faultproxy.Proxy).Silence}}
	onSingles(t, func(t *testing.T, srv *testserver.Server) {
		root := freshRoot(srv)
		each(t, faults, func(t *testing.T, fault named[func(*faultproxy.Proxy)]) {
			each(t, slices.Repeat(locks(root.Kind), pick(1, 5)), func(t *testing.T, s subject) {
				via, proxies := threeWays(t, root)
				fault.value(proxies[0])
				// A client starts with any endpoint, so only one that has met the bad one counts.
				worked := true
				for worked && proxies[0].Stats().Accepted == 0 {
					worked = cycles(t, s.open(t, via), s.patience())
				}
				s.judge(t, "09 one of three "+fault.name+" from the start: calls go on", worked)
			})
		})
	})
}

func TestCase09EndpointInUseIsBlackHoled(t *testing.T) {
	t.Parallel()
	onSingles(t, func(t *testing.T, srv *testserver.Server) {
		at := newSite(t, freshRoot(srv))
		each(t, slices.Concat(everySubject(at.Kind), slices.Repeat(peersOf(at.Kind), pick(0, 4))), func(t *testing.T, s subject) {
			via, proxies := threeWays(t, at.address)
			d := s.newDuel(t, at, via.lasting(2*defaultTTL))
			d.challenge(t)
			proxies[slices.IndexFunc(proxies, func(p *faultproxy.Proxy) bool { return p.Stats().Open > 0 })].Stall()
			defer proxies.heal()
			if s.judge(t, "09 the endpoint in use is black-holed: calls go on", cycles(t, d.holder, s.patience())) {
				d.judgeUnharmed(t, "09 the endpoint in use is black-holed: nothing lost")
			}
		})
	})
}

// The peers stay out of the cases with names: go-zookeeper has a resolver of its own, which would ask the machine's DNS.
func TestCase09OneNameDoesNotResolve(t *testing.T) {
	t.Parallel()
	onSingles(t, func(t *testing.T, srv *testserver.Server) {
		_, port, _ := net.SplitHostPort(srv.Endpoints()[0])
		good, bad := freshName()+".test", freshName()+".test"
		names.set(good, "127.0.0.1")
		via := freshRoot(srv).via(bad+":"+port, good+":"+port, good+":"+port)
		for !t.Failed() && !names.wasAsked(bad) {
			locks(via.Kind)[0].judge(t, "09 one of three does not resolve: calls go on", cycles(t, via.open(t), patience))
		}
	})
}

func TestCase09NameIsResolvedAgain(t *testing.T) {
	t.Parallel()
	onSingles(t, func(t *testing.T, srv *testserver.Server) {
		at, name := newSite(t, freshRoot(srv)), freshName()+".test"
		old := faultproxy.New(t, at.Hosts[0])
		_, port, _ := net.SplitHostPort(old.Addr())
		moved := got(faultproxy.StartOn("127.0.0.2:"+port, at.Hosts[0]))(t)
		t.Cleanup(func() { must(t, moved.Close()) })
		names.set(name, "127.0.0.1")
		d := locks(at.Kind)[0].newDuel(t, at, at.via(name+":"+port))
		d.challenge(t)
		names.set(name, "127.0.0.2")
		network{old}.refuse()
		d.judgeUnharmed(t, "09 the name moves to another address: nothing lost")
		must(t, unless(moved.Stats().Accepted > 0, "the new address was not used"))
	})
}
