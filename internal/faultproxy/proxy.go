// Package faultproxy is a loopback TCP proxy that breaks or slows the network between a client and a server.
//
// Requests are the bytes from client to server, and replies those from server to client. A fault takes effect
// before its method returns, on present and future connections unless it says otherwise, and lasts until [Proxy.Heal].
//
// toxiproxy does not serve here. It tears a link down when either end closes, so it cannot deliver a request after its
// client has gone, and its latency is whole milliseconds each way on Go's timers, too coarse for a round trip of 1 ms.
package faultproxy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Proxy stands in front of one server address. Its methods may be called concurrently.
type Proxy struct {
	addr, target string
	anchor       [2]net.Conn // see pinPort
	wg           sync.WaitGroup

	mu                sync.Mutex   // guards all below, and every link and pipe
	listener          net.Listener // nil while refusing
	links             map[*link]struct{}
	requests, replies flow
	silent, closed    bool
	oneWay            time.Duration
	onRequest         func([]byte)
	stats             Stats
	err               error
}

// Stats are counters that let a test wait for a fault to bite.
type Stats struct {
	Accepted int // connections, ever
	Open     int // connections, now
	Requests Traffic
	Replies  Traffic
}

// Traffic counts the bytes of one direction.
type Traffic struct {
	Delivered int
	Dropped   int
	Waiting   int // in the proxy now
}

// Start starts a proxy for target, a loopback address with a port.
func Start(target string) (*Proxy, error) { return StartOn("127.0.0.1:0", target) }

// StartOn is [Start] for a proxy that must listen on a given loopback address.
func StartOn(listen, target string) (*Proxy, error) {
	for _, text := range []string{listen, target} {
		if addr, err := netip.ParseAddrPort(text); err != nil || !addr.Addr().IsLoopback() {
			return nil, fmt.Errorf("faultproxy: %q is not a loopback address with a port", text)
		}
	}
	listener, err := net.Listen("tcp", listen)
	if err != nil {
		return nil, fmt.Errorf("faultproxy: %w", err)
	}
	p := &Proxy{addr: listener.Addr().String(), target: target, links: map[*link]struct{}{}}
	if p.anchor, err = pinPort(listener); err != nil {
		listener.Close()
		return nil, fmt.Errorf("faultproxy: %w", err)
	}
	p.serve(listener)
	return p, nil
}

// pinPort makes an idle connection to the listener. While that lasts the kernel hands the port
// to nobody else, so the proxy can listen on it again after refusing.
func pinPort(listener net.Listener) (ends [2]net.Conn, err error) {
	if ends[0], err = net.Dial("tcp", listener.Addr().String()); err != nil {
		return ends, err
	}
	if ends[1], err = listener.Accept(); err != nil {
		ends[0].Close()
	}
	return ends, err
}

// New starts a proxy that is closed when the test ends.
func New(tb testing.TB, target string) *Proxy {
	tb.Helper()
	p, err := Start(target)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := p.Close(); err != nil {
			tb.Error(err)
		}
	})
	return p
}

// ForURL starts a proxy with [New] for each host of scheme://host,host/path, and returns the URL that goes through them.
func ForURL(tb testing.TB, url string) (string, []*Proxy) {
	tb.Helper()
	scheme, rest, _ := strings.Cut(url, "://")
	end := strings.IndexAny(rest+"/", "/?")
	start := strings.LastIndex(rest[:end], "@") + 1
	hosts := strings.Split(rest[start:end], ",")
	proxies := make([]*Proxy, len(hosts))
	for i, host := range hosts {
		proxies[i] = New(tb, host)
		hosts[i] = proxies[i].Addr()
	}
	return scheme + "://" + rest[:start] + strings.Join(hosts, ",") + rest[end:], proxies
}

// Addr returns the host:port for clients.
func (p *Proxy) Addr() string { return p.addr }

// Stats returns the counters.
func (p *Proxy) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := p.stats
	stats.Open = len(p.links)
	for l := range p.links {
		stats.Requests.Waiting += l.requests.queued
		stats.Replies.Waiting += l.replies.queued
	}
	return stats
}

// Close resets all connections and waits for the proxy's goroutines. It reports any failure of the proxy itself.
func (p *Proxy) Close() error {
	p.mu.Lock()
	p.closed = true
	p.stopListening()
	for l := range p.links {
		l.reset()
	}
	p.mu.Unlock()
	p.wg.Wait()
	for _, end := range p.anchor {
		end.Close()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// fail records a failure of the proxy itself. The caller holds p.mu.
func (p *Proxy) fail(err error) {
	p.err = errors.Join(p.err, fmt.Errorf("faultproxy for %s: %w", p.target, err))
}

func (p *Proxy) stopListening() {
	if p.listener != nil {
		p.listener.Close()
		p.listener = nil
	}
}

func (p *Proxy) serve(listener net.Listener) {
	p.listener = listener
	p.wg.Go(func() {
		for p.accept(listener) {
		}
	})
}

func (p *Proxy) accept(listener net.Listener) (more bool) {
	conn, err := listener.Accept()
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err != nil:
		if !errors.Is(err, net.ErrClosed) {
			p.fail(err)
		}
		return false
	case p.listener != listener:
		abort(conn.(*net.TCPConn))
		return false
	}
	p.stats.Accepted++
	p.startLink(conn.(*net.TCPConn))
	return true
}
