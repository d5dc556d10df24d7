package zk

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/coordkit/coordkit/internal/dial"
	"github.com/coordkit/coordkit/internal/flow"
)

// The server answers a session's requests in order, so a read sent behind a write
// sees it, in the same round trip. The client has no way to send one without
// waiting for its reply, and two goroutines have no order.

// A turnstile lets one request of an opcode at a time go from its caller to the
// socket, which can then tell whose it is.
type turnstile struct {
	mu     sync.Mutex
	inside atomic.Pointer[func()]
}

// pass runs request, and calls sent once nothing can overtake it or it has failed.
func (t *turnstile) pass(request, sent func()) {
	t.mu.Lock()
	leave := func() {
		t.mu.Unlock()
		sent()
	}
	t.inside.Store(&leave)
	request()
	if t.inside.CompareAndSwap(&leave, nil) {
		leave()
	}
}

// writing comes before the socket's write. After it, the reply could have let the
// next request in.
func (t *turnstile) writing() {
	if leave := t.inside.Swap(nil); leave != nil {
		(*leave)()
	}
}

// sendAhead returns once request has its place on the wire.
func (t *turnstile) sendAhead(crew *flow.Crew, request func()) (wait func()) {
	sent, done := make(chan struct{}), make(chan struct{})
	crew.Go(func() {
		defer close(done)
		t.pass(request, func() { close(sent) })
	})
	<-sent
	return func() { <-done }
}

// multi sends a write, and runs behind, if there is one, without waiting for the reply.
func (s *session) multi(requests []any, behind func()) (responses []zk.MultiResponse, err error) {
	request := func() { responses, err = s.zk.Multi(requests...) }
	if behind == nil {
		s.multis.pass(request, func() {})
		return responses, err
	}
	wait := s.multis.sendAhead(s.crew, request)
	behind()
	wait()
	return responses, err
}

// barrier is a write that changes nothing. Sync would be cheaper, but a leader that
// has been replaced without knowing it still answers that.
func (s *session) barrier(behind func()) error {
	// A check that fails has been through the quorum as well.
	if _, err := s.multi([]any{&zk.CheckVersionRequest{Path: "/", Version: anyVersion}}, behind); !errors.Is(err, zk.ErrNoAuth) {
		return err
	}
	return nil
}

// read runs reads, which if fresh see every write that has finished.
func (c *connection) read(fresh bool, reads func() error) (err error) {
	if fresh && !c.alone.Load() {
		if err := c.session.barrier(func() { err = reads() }); err != nil {
			return err
		}
		return err
	}
	if err = reads(); fresh && dial.IsLost(c) { // another server may have answered
		return zk.ErrConnectionClosed
	}
	return err
}
