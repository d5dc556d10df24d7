// Package dial takes a backend round its store's servers, one connection at a time.
package dial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coordkit/coordkit/coord"
)

// Hosts gives each host as host:port.
func Hosts(hosts []string, defaultPort int) ([]string, error) {
	if len(hosts) == 0 {
		return nil, fmt.Errorf("%w: no host", coord.ErrInvalid)
	}
	full := make([]string, len(hosts))
	for i, host := range hosts {
		if !strings.Contains(host, ":") || strings.HasSuffix(host, "]") {
			host += ":" + strconv.Itoa(defaultPort)
		}
		name, port, err := net.SplitHostPort(host)
		if number, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || number == 0 || name == "" {
			return nil, fmt.Errorf("%w: host %d of %d is not a name or name:port", coord.ErrInvalid, i+1, len(hosts))
		}
		full[i] = host
	}
	return full, nil
}

// A Ring tries hosts in turn, from a random one, and remembers how each failed.
type Ring struct {
	hosts []string
	tls   *tls.Config

	mu sync.Mutex
	// turn counts the attempts; the last went to hosts[turn%len(hosts)].
	turn     int
	failures int
	errs     []error
}

// NewRing uses TLS unless config is nil.
func NewRing(hosts []string, config *tls.Config) *Ring {
	return &Ring{hosts: hosts, tls: config, turn: rand.IntN(1 << 16), errs: make([]error, len(hosts))}
}

// Dial connects to the next host, after a pause if all have just failed. The
// caller reports how the connection did with Failed or Worked.
func (r *Ring) Dial(ctx context.Context, timeout time.Duration) (net.Conn, error) {
	r.mu.Lock()
	r.turn++
	turn, rounds, rest := r.turn, r.failures/len(r.hosts), r.failures%len(r.hosts) == 0
	r.mu.Unlock()
	if rounds > 0 && rest {
		select {
		case <-time.After(min(timeout/4, 5*time.Millisecond<<min(rounds, 8))):
		case <-ctx.Done():
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	name, port, _ := net.SplitHostPort(r.hosts[turn%len(r.hosts)])
	// A name is resolved each time, and its addresses take turns too: one that
	// accepts and stays silent would otherwise be picked for ever.
	addrs, err := net.DefaultResolver.LookupHost(ctx, name)
	if err != nil {
		return nil, err
	}
	addr := net.JoinHostPort(addrs[turn/len(r.hosts)%len(addrs)], port)
	if r.tls == nil {
		return new(net.Dialer).DialContext(ctx, "tcp", addr)
	}
	config := r.tls.Clone()
	if config.ServerName == "" {
		config.ServerName = name
	}
	return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", addr)
}

// Failed records why the last attempt did not lead to a session. Running out of
// time does not replace an error that says more.
func (r *Ring) Failed(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures++
	vague := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	if last := &r.errs[r.turn%len(r.hosts)]; *last == nil || !vague {
		*last = err
	}
}

// Worked forgets the failures.
func (r *Ring) Worked() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures = 0
	clear(r.errs)
}

// Refused is coord.ErrDenied if TLS has failed with every host in a way that
// trying again cannot mend.
func (r *Ring) Refused() error {
	r.mu.Lock()
	refused := true
	for _, err := range r.errs {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		_, notTLS := errors.AsType[tls.RecordHeaderError](err)
		op, _ := errors.AsType[*net.OpError](err)
		refused = refused && (untrusted || notTLS || op != nil && op.Op == "remote error")
	}
	r.mu.Unlock()
	if !refused {
		return nil
	}
	return r.Explain(coord.ErrDenied)
}

// Explain adds to err what happened with each host.
func (r *Ring) Explain(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var tried []string
	for i, hostErr := range r.errs {
		if hostErr != nil {
			tried = append(tried, fmt.Sprintf("%s (%v)", r.hosts[i], hostErr))
		} else {
			tried = append(tried, r.hosts[i]+" (no answer yet)")
		}
	}
	return fmt.Errorf("%w; tried %s", err, strings.Join(tried, ", "))
}
