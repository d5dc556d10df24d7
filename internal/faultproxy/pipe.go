package faultproxy

import (
	"bytes"
	"net"
	"sync"
	"time"
)

const (
	// maxQueued bounds a pipe's memory. Past it the sender is slowed, as by a full TCP window.
	maxQueued = 16 << 20
	// linger is how long the end of a stream stays behind bytes that were held.
	// A server that sees both at once may abandon the request, which would then be lost rather than late.
	linger = time.Second
)

// A pipe carries one direction of a link. The proxy's mutex guards it.
type pipe struct {
	link    *link
	traffic *Traffic
	changed *sync.Cond

	flow   flow
	queue  []chunk
	queued int       // bytes in queue
	gap    bool      // some bytes were dropped
	ended  bool      // the sender has closed
	endDue time.Time // when the receiver may learn that
}

type chunk struct {
	data []byte
	due  time.Time
}

func newPipe(l *link, traffic *Traffic) *pipe {
	return &pipe{link: l, traffic: traffic, changed: sync.NewCond(&l.proxy.mu)}
}

func (p *pipe) setFlow(f flow) {
	if p.flow != pass && f == pass && p.queued > 0 {
		p.endDue = time.Now().Add(linger)
	}
	p.flow = f
	p.changed.Broadcast()
}

func (p *pipe) discard() {
	p.traffic.Dropped += p.queued
	p.queue, p.queued = nil, 0
	p.changed.Broadcast()
}

// fill queues what src sends, until it ends.
func (p *pipe) fill(src *net.TCPConn) {
	buf := make([]byte, 64<<10)
	for {
		n, err := src.Read(buf)
		p.receive(buf[:n], err != nil)
		if err != nil {
			return
		}
	}
}

func (p *pipe) receive(data []byte, last bool) {
	arrived := time.Now()
	proxy := p.link.proxy
	proxy.mu.Lock()
	defer proxy.mu.Unlock()
	if see := proxy.onRequest; see != nil && p == p.link.requests && len(data) > 0 {
		proxy.mu.Unlock()
		see(data)
		proxy.mu.Lock()
	}
	switch {
	case len(data) == 0:
	case p.flow == drop || p.link.dead:
		p.gap = true
		p.traffic.Dropped += len(data)
	default:
		p.queue = append(p.queue, chunk{bytes.Clone(data), arrived.Add(proxy.oneWay)})
		p.queued += len(data)
	}
	p.ended = last
	p.changed.Broadcast()
	for p.queued > maxQueued {
		p.changed.Wait()
	}
}

// drain writes the queue to dst, until the stream ends or the link dies.
func (p *pipe) drain(dst *net.TCPConn) {
	mu := &p.link.proxy.mu
	mu.Lock()
	defer mu.Unlock()
	var clock sleeper
	defer clock.close()
	for !p.link.dead {
		due := p.endDue
		if len(p.queue) > 0 {
			due = p.queue[0].due
		}
		switch wait := time.Until(due); {
		case p.flow != pass || len(p.queue) == 0 && !p.ended:
			p.changed.Wait()
		case wait > 0:
			mu.Unlock()
			err := clock.sleep(min(wait, 20*time.Millisecond)) // in slices, to notice a reset
			mu.Lock()
			if err != nil {
				p.link.proxy.fail(err)
				p.link.reset()
			}
		case len(p.queue) > 0:
			p.sendDue(dst)
		default:
			_ = dst.CloseWrite() // the receiver may have gone first
			return
		}
	}
}

// sendDue writes all chunks whose time has come. It releases the mutex meanwhile.
func (p *pipe) sendDue(dst *net.TCPConn) {
	var batch net.Buffers
	var size int
	for now := time.Now(); len(p.queue) > 0 && !p.queue[0].due.After(now); p.queue = p.queue[1:] {
		batch = append(batch, p.queue[0].data)
		size += len(p.queue[0].data)
	}
	p.queued -= size
	p.changed.Broadcast()
	p.changed.L.Unlock()
	// A receiver that has gone does not end the link: the other direction may still hold something.
	sent, _ := batch.WriteTo(dst)
	p.changed.L.Lock()
	p.traffic.Delivered += int(sent)
	p.traffic.Dropped += size - int(sent)
}
