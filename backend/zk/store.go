// Package zk is ZooKeeper (3.5 and later) as a backend.Store.
package zk

import (
	"context"
	"crypto/tls"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/dial"
)

// Config says how to reach an ensemble.
type Config struct {
	// Hosts are name or name:port.
	Hosts []string
	// TLS is nil for plain connections.
	TLS *tls.Config
	// User and Password are digest credentials.
	User, Password string
	// ACL, such as "digest:ops:HASH:cdrwa,world:anyone:r", goes on all new nodes.
	// By default they take the root's, and a root that a client with credentials
	// creates is that user's alone.
	ACL string
}

// A Store is a ZooKeeper ensemble.
type Store struct {
	cfg Config
	acl []zk.ACL
}

// New checks cfg. It does not connect.
func New(cfg Config) (store *Store, err error) {
	store = &Store{cfg: cfg}
	if store.cfg.Hosts, err = dial.Hosts(cfg.Hosts, zk.DefaultPort); err != nil {
		return nil, err
	}
	if store.acl, err = parseACL(cfg.ACL); err != nil {
		return nil, err
	}
	return store, nil
}

func (s *Store) String() string {
	if s.cfg.TLS != nil {
		return "zks://" + strings.Join(s.cfg.Hosts, ",")
	}
	return "zk://" + strings.Join(s.cfg.Hosts, ",")
}

// Connect implements backend.Store.
func (s *Store) Connect(ctx context.Context, cfg backend.SessionConfig) (backend.Session, error) {
	for {
		sess, err := dialSession(s, cfg)
		if err != nil {
			return nil, err
		}
		if err = sess.prepare(ctx); err == nil {
			return sess, nil
		}
		expired := sess.Context().Err() != nil
		_ = sess.Close(ctx)
		switch refused := sess.ring.Refused(); {
		case refused != nil:
			return nil, refused
		case ctx.Err() != nil:
			return nil, sess.ring.Explain(ctx.Err())
		case !expired:
			return nil, err
		}
	}
}
