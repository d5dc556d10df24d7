package faults

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/faultproxy"
)

// A mishap is what befalls one write.
type mishap string

const (
	replyLost mishap = "reply lost"
	// arrivesSoon races the client's recovery, and arrivesLast waits until a successor has taken over.
	arrivesSoon mishap = "arrives soon"
	arrivesLast mishap = "arrives last"
)

// A saboteur makes clients, and breaks one of their writes at a time.
type saboteur interface {
	connect(t *testing.T, a address) (coord.Client, error)
	arm(t *testing.T, a address, m mishap, index int) *sabotage
}

// A sabotage is one broken write.
type sabotage struct {
	// hit is closed when the write has come, and the client waits for its reply.
	hit <-chan struct{}
	// cut calls meanwhile and then leaves the client in doubt.
	cut func(meanwhile func())
	// land delivers the request if it is still on its way. It is called after cut.
	land   func()
	disarm func()
}

// storeSaboteur works on calls of Commit, so each fault is exactly what it says.
type storeSaboteur struct{ *hookedStore }

func (s storeSaboteur) arm(t *testing.T, _ address, m mishap, index int) *sabotage {
	hit, doubt := make(chan struct{}), make(chan struct{})
	var seen atomic.Int64
	var late atomic.Pointer[func() []string]
	land := func() (litter []string) {
		if send := late.Swap(nil); send != nil {
			return (*send)()
		}
		return nil
	}
	s.hooks.Store(&hooks{commit: func(ctx context.Context, session backend.Session, txn backend.Txn) (backend.Result, error) {
		if seen.Add(1) != int64(index+1) {
			var litter []string
			if m == arrivesSoon {
				litter = land()
			}
			result, err := session.Commit(ctx, txn)
			result.Litter = append(result.Litter, litter...)
			return result, err
		}
		// The real store would know of the litter, or look for it.
		send := func() []string {
			result, _ := session.Commit(t.Context(), txn)
			return result.Litter
		}
		var result backend.Result
		if m == replyLost {
			result.Litter = send()
		}
		close(hit)
		closedWithin(doubt, patience)
		if m != replyLost {
			late.Store(&send)
		}
		return result, backend.ErrInDoubt
	}})
	return &sabotage{
		hit: hit,
		cut: func(meanwhile func()) {
			defer close(doubt)
			meanwhile()
		},
		land:   func() { land() },
		disarm: func() { s.hooks.Store(&hooks{}) },
	}
}

// wireSaboteur works on TCP, below the store's real client.
type wireSaboteur struct {
	hosts   []string
	proxies network
}

func newWireSaboteur(t *testing.T, a address) saboteur {
	via, proxies := a.proxied(t)
	return wireSaboteur{via.Hosts, proxies}
}

func (s wireSaboteur) connect(t *testing.T, a address) (coord.Client, error) {
	return a.via(s.hosts...).connect(t)
}

func (s wireSaboteur) arm(t *testing.T, a address, m mishap, index int) *sabotage {
	n := s.proxies
	begin, bitten := (*faultproxy.Proxy).HoldRequests, waitingRequests
	if m == replyLost {
		begin, bitten = (*faultproxy.Proxy).DropReplies, droppedReplies
	}
	dropped := n.sum(droppedReplies) * once(m == replyLost)
	var deliveries []func()
	// A stranded connection closes once the server has had its requests.
	land := sync.OnceFunc(func() {
		for _, deliver := range deliveries {
			deliver()
		}
		if err := poll(patience, func() error { return unless(n.sum(openConnections) <= 1, "the late request is stuck") }); err != nil {
			t.Error(err)
		}
	})
	cut := func(meanwhile func()) {
		defer n.heal()
		if err := poll(patience, func() error { return unless(n.sum(bitten) > dropped, "the fault has not bitten") }); err != nil {
			t.Error(err)
		}
		meanwhile()
		if m != replyLost {
			n.all(func(p *faultproxy.Proxy) { deliveries = append(deliveries, p.Strand()) })
		}
		if m == arrivesSoon {
			for _, deliver := range deliveries {
				deliver()
			}
		}
	}
	return &sabotage{n.onWrite(a, index, func() { n.all(begin) }), cut, land, n.stopWatching}
}

// run makes the call under the sabotage, checks the outcome, and reports whether the write ever came.
func (s *sabotage) run(t *testing.T, tr trial) (hit bool, err error) {
	call := startCall(t, func() error { return tr.call(bounded(t)) })
	over := make(chan struct{})
	cut := sync.OnceFunc(func() { s.cut(nothing) })
	select {
	case <-s.hit:
		if tr.meanwhile == nil {
			tr.meanwhile = nothing
		}
		s.cut(tr.meanwhile)
		cut = nothing
	case <-call.done:
	}
	// The write may be one that the client makes in the background.
	background := startCall(t, func() error {
		select {
		case <-s.hit:
			cut()
		case <-over:
		case <-t.Context().Done():
		}
		return nil
	})
	land := func() {
		if closedWithin(s.hit, 0) {
			cut()
			s.land()
		}
	}
	_, err = call.await(t)
	tr.check(err, land)
	s.disarm()
	close(over)
	<-background.done
	land()
	return closedWithin(s.hit, 0), err
}
