package faultproxy

import (
	"net"
	"time"
)

// A flow is what happens to the bytes of one direction. The end of a stream waits under both hold and drop.
type flow int

const (
	pass flow = iota
	hold
	drop
)

// Stall is a black hole that loses nothing, like a short outage under TCP: Heal delivers all that was sent.
// New connections are accepted and stall too. Neither end learns that the other has closed.
func (p *Proxy) Stall() { p.setFlows(hold, hold) }

// Swallow is like [Proxy.Stall], but bytes are thrown away. Heal resets each connection that lost some.
func (p *Proxy) Swallow() { p.setFlows(drop, drop) }

// DropReplies lets requests through and throws replies away. Heal resets each connection that lost some.
func (p *Proxy) DropReplies() { p.setFlows(pass, drop) }

// HoldReplies lets requests through and keeps replies until Heal.
func (p *Proxy) HoldReplies() { p.setFlows(pass, hold) }

// HoldRequests lets replies through and keeps requests until Heal, which delivers them even if their client has gone.
func (p *Proxy) HoldRequests() { p.setFlows(hold, pass) }

// setFlows replaces any earlier one of the five faults above.
func (p *Proxy) setFlows(requests, replies flow) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.applyFlows(requests, replies)
}

func (p *Proxy) applyFlows(requests, replies flow) {
	p.requests, p.replies = requests, replies
	for l := range p.links {
		if !l.stranded {
			l.setFlows(requests, replies)
		}
	}
}

// Strand resets the client's end of each present connection, and leaves the server's end open with the requests held so far.
// Heal does not release those; deliver does. So a request can arrive after its client has reconnected and moved on:
//
//	p.HoldRequests() // and wait for Stats().Requests.Waiting
//	deliver := p.Strand()
//	p.Heal() // the client reconnects
//	deliver()
func (p *Proxy) Strand() (deliver func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var stranded []*link
	for l := range p.links {
		if !l.stranded {
			l.stranded = true
			l.setFlows(hold, pass)
			abort(l.client)
			stranded = append(stranded, l)
		}
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, l := range stranded {
			l.setFlows(pass, pass)
		}
	}
}

// Refuse makes new connections fail as to a closed port. Present ones go on: add [Proxy.Reset] for a dead server.
func (p *Proxy) Refuse() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopListening()
}

// Silence accepts new connections and never answers them, not even after Heal. Present ones go on.
func (p *Proxy) Silence() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.silent = true
}

// Reset aborts both ends of each present connection that is not stranded, and discards what it held.
func (p *Proxy) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		if !l.stranded {
			l.reset()
		}
	}
}

// Heal ends all faults. The added round trip and the OnRequest function stay.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.silent = false
	p.applyFlows(pass, pass)
	if p.listener != nil || p.closed {
		return
	}
	listener, err := net.Listen("tcp", p.addr)
	if err != nil {
		p.fail(err)
		return
	}
	p.serve(listener)
}

// SetRoundTrip delays all bytes by half of d in each direction. Bytes do not wait for one another, so pipelining is unharmed.
func (p *Proxy) SetRoundTrip(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.oneWay = d / 2
}

// OnRequest has fn see each chunk read from a client before the chunk's fate is decided, so that fn can begin a fault
// at a chosen request. Calls from different connections overlap. fn must not change the chunk or call Close. nil removes it.
func (p *Proxy) OnRequest(fn func(chunk []byte)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.onRequest = fn
}
