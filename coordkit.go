// Package coordkit gives locks, elections, queues, configuration, service
// discovery and IDs one meaning on ZooKeeper, on etcd and in memory.
//
// [Open] picks the store by URL and returns a [coord.Client]; package coord has
// the interfaces and their promises.
package coordkit

import (
	"context"
	"crypto/tls"
	"log/slog"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/migrate"
	"github.com/coordkit/coordkit/recipes"
)

// Options are what a URL cannot say.
type Options struct {
	Logger   *slog.Logger
	TLS      *tls.Config
	Identity string
	OnEvent  func(coord.Notice)
}

// An Option changes [Options].
type Option func(*Options)

// WithLogger turns on logging, the store's client's included.
func WithLogger(logger *slog.Logger) Option { return func(o *Options) { o.Logger = logger } }

// WithTLS sets the configuration of zks:// and etcds:// connections. A URL's ca,
// cert and key take the place of those in it.
func WithTLS(config *tls.Config) Option { return func(o *Options) { o.TLS = config } }

// WithIdentity sets what others see of this client in place of its host, program
// and pid.
func WithIdentity(identity string) Option { return func(o *Options) { o.Identity = identity } }

// OnEvent calls fn with each notice in turn, on a goroutine of its own.
func OnEvent(fn func(coord.Notice)) Option { return func(o *Options) { o.OnEvent = fn } }

// Open connects to the store that url names:
//
//	zk://host1:2181,host2:2181/myapp?ttl=10s
//	etcd://user:password@host1,host2/myapp
//	mem://name/myapp
//	migrate://?from=zk://host/myapp&to=etcd://host/myapp
//
// zks:// and etcds:// use TLS. docs/opening.md lists the parameters; an unknown one
// is an error.
//
// Open waits for the first session, for at most a ttl, and its error says what
// each host did. ctx bounds only that wait, not the life of the Client.
func Open(ctx context.Context, url string, opts ...Option) (coord.Client, error) {
	if isMigration(url) {
		from, to, err := parseMigration(url, newOptions(opts))
		if err != nil {
			return nil, err
		}
		return orNil(migrate.Open(ctx, from, to))
	}
	store, cfg, err := parseURL(url, newOptions(opts))
	if err != nil {
		return nil, err
	}
	return orNil(recipes.New(ctx, store, cfg))
}

// Operate connects to both ends of a migrate:// URL, to take its steps.
func Operate(ctx context.Context, url string, opts ...Option) (*migrate.Operator, error) {
	from, to, err := parseMigration(url, newOptions(opts))
	if err != nil {
		return nil, err
	}
	return migrate.Operate(ctx, from, to)
}

func newOptions(opts []Option) (options Options) {
	for _, opt := range opts {
		opt(&options)
	}
	return options
}

// orNil keeps a nil pointer from becoming a Client that is not nil.
func orNil(client coord.Client, err error) (coord.Client, error) {
	if err != nil {
		return nil, err
	}
	return client, nil
}
