package faultproxy

import (
	"io"
	"net"
	"sync"
)

// A link is one client's connection and its counterpart to the server. The proxy's mutex guards it.
type link struct {
	proxy             *Proxy
	client, server    *net.TCPConn // server is nil until requests may pass
	requests, replies *pipe
	stranded, dead    bool
}

// startLink serves a new connection. The caller holds p.mu.
func (p *Proxy) startLink(client *net.TCPConn) {
	l := &link{proxy: p, client: client}
	l.requests, l.replies = newPipe(l, &p.stats.Requests), newPipe(l, &p.stats.Replies)
	l.setFlows(p.requests, p.replies)
	p.links[l] = struct{}{}
	silent := p.silent
	p.wg.Go(func() {
		if silent {
			_, _ = io.Copy(io.Discard, client) // until either end gives up
		} else {
			l.relay()
		}
		client.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.links, l)
	})
}

func (l *link) relay() {
	var wg sync.WaitGroup
	wg.Go(func() { l.requests.fill(l.client) })
	if server := l.dial(); server != nil {
		defer server.Close()
		wg.Go(func() { l.replies.fill(server) })
		wg.Go(func() { l.replies.drain(l.client) })
		l.requests.drain(server)
	}
	wg.Wait()
}

// dial connects to the server once requests may pass. It returns nil if the link is dead.
func (l *link) dial() *net.TCPConn {
	mu := &l.proxy.mu
	mu.Lock()
	defer mu.Unlock()
	for !l.dead && l.requests.flow != pass {
		l.requests.changed.Wait()
	}
	if l.dead {
		return nil
	}
	mu.Unlock()
	conn, err := net.Dial("tcp", l.proxy.target)
	mu.Lock()
	if err == nil {
		l.server = conn.(*net.TCPConn)
	}
	if err != nil || l.dead {
		l.reset()
		return nil
	}
	return l.server
}

func (l *link) setFlows(requests, replies flow) {
	// A stream with a gap in it must not go on.
	if l.requests.gap && requests != drop || l.replies.gap && replies != drop && !l.stranded {
		l.reset()
		return
	}
	l.requests.setFlow(requests)
	l.replies.setFlow(replies)
}

func (l *link) reset() {
	l.dead = true
	abort(l.client)
	if l.server != nil {
		abort(l.server)
	}
	l.requests.discard()
	l.replies.discard()
}

// abort closes with a TCP reset.
func abort(conn *net.TCPConn) {
	_ = conn.SetLinger(0) // fails only if it is closed already
	conn.Close()
}
