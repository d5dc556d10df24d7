// Package etcd is etcd (3.4 and later) as a backend.Store.
package etcd

import (
	"context"
	"crypto/tls"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/dial"
)

const defaultPort = 2379

// Config says how to reach a cluster.
type Config struct {
	// Hosts are name or name:port.
	Hosts []string
	// TLS is nil for plain connections.
	TLS            *tls.Config
	User, Password string
}

// A Store is an etcd cluster.
type Store struct{ cfg Config }

// New checks cfg. It does not connect.
func New(cfg Config) (store *Store, err error) {
	if cfg.Hosts, err = dial.Hosts(cfg.Hosts, defaultPort); err != nil {
		return nil, err
	}
	if cfg.User != "" && cfg.Password == "" {
		return nil, fmt.Errorf("%w: the user has no password", coord.ErrInvalid)
	}
	if !utf8.ValidString(cfg.User) || !utf8.ValidString(cfg.Password) {
		return nil, fmt.Errorf("%w: etcd takes only UTF-8 as a user or password", coord.ErrInvalid)
	}
	if cfg.TLS != nil {
		cfg.TLS = cfg.TLS.Clone()
		cfg.TLS.NextProtos = []string{"h2"}
	}
	return &Store{cfg}, nil
}

func (s *Store) String() string {
	if s.cfg.TLS != nil {
		return "etcds://" + strings.Join(s.cfg.Hosts, ",")
	}
	return "etcd://" + strings.Join(s.cfg.Hosts, ",")
}

// Connect implements backend.Store.
func (s *Store) Connect(ctx context.Context, cfg backend.SessionConfig) (backend.Session, error) {
	sess := newSession(s, cfg)
	for ctx.Err() == nil {
		c, err := sess.open(ctx, sess.grant)
		if err == nil {
			sess.start(c)
			return sess, nil
		}
		if refused := sess.ring.Refused(); refused != nil {
			return nil, refused
		}
		if refusal := refusal(err); refusal != nil {
			return nil, refusal
		}
	}
	return nil, sess.ring.Explain(ctx.Err())
}
