// Package recipes builds a coord.Client on any backend.Store. The same code runs
// on every store.
//
// Most programs call coordkit.Open. One that wants to link a single store's
// client calls [New] with that store.
package recipes

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// The bounds and default of [Config.TTL].
const (
	MinTTL     = 100 * time.Millisecond
	DefaultTTL = 10 * time.Second
	MaxTTL     = 24 * time.Hour
)

// Config is a client's settings. The zero value is usable.
type Config struct {
	// Root is the path above all that the client stores, such as "/myapp".
	Root string
	// TTL is the life of a session that the store does not hear from. A store may
	// grant another, which is then the one that counts.
	TTL time.Duration
	// Layout is "curator", "kazoo" or "etcd" to share nodes with that library.
	Layout string
	// Identity is what others see of this client: by default its host, program and pid.
	Identity string
	// Logger is silent by default.
	Logger *slog.Logger
	// OnEvent is called with each notice in turn, on a goroutine of its own.
	OnEvent func(coord.Notice)
}

// A Client is a coord.Client on one store.
type Client struct {
	*core
	layout  layout.Layout
	isSpace bool
	// err is that of a bad Space name.
	err error
}

// core is what a Client shares with its spaces.
type core struct {
	link      *link.Link
	queues    shared[queueState]
	counts    shared[strictIDs]
	crowds    shared[crowd]
	itemIDs   itemIDs
	seatNames seatNames
}

var _ coord.Client = (*Client)(nil)

// New waits for a first session, for at most a TTL. ctx bounds only that wait.
func New(ctx context.Context, store backend.Store, cfg Config) (*Client, error) {
	return NewMigrating(ctx, store, cfg, nil, false)
}

// NewMigrating is New for package migrate, whose policy decides what each phase allows.
func NewMigrating(ctx context.Context, store backend.Store, cfg Config, policy link.Policy, operator bool) (*Client, error) {
	places, err := layout.New(cfg.Root, layout.Dialect(cfg.Layout))
	if err != nil {
		return nil, err
	}
	ttl, identity := cmp.Or(cfg.TTL, DefaultTTL), cmp.Or(cfg.Identity, defaultIdentity())
	if ttl < MinTTL || ttl > MaxTTL {
		return nil, fmt.Errorf("%w: ttl is %v, and the limits are %v and %v", coord.ErrInvalid, ttl, MinTTL, MaxTTL)
	}
	if err := layout.CheckName(identity); err != nil {
		return nil, fmt.Errorf("identity: %w", err)
	}
	l, err := link.Open(ctx, store, link.Config{
		Root:     places.Root,
		Private:  places.Private(),
		Filler:   places.Filler(),
		TTL:      ttl,
		Identity: identity,
		Logger:   cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)),
		OnEvent:  cfg.OnEvent,
		Policy:   policy,
		Operator: operator,
	})
	if err != nil {
		return nil, err
	}
	c := &Client{core: &core{link: l, itemIDs: itemIDs{client: layout.NewClientID()}}, layout: places}
	c.seatNames.spare.Size = recentLines
	return c, nil
}

func defaultIdentity() string {
	host, _ := os.Hostname() // an empty one will do
	return fmt.Sprintf("%s/%s/%d", host, filepath.Base(os.Args[0]), os.Getpid())
}

// Space implements coord.Client.
func (c *Client) Space(name string) coord.Client {
	places, err := c.layout.Space(name)
	return &Client{core: c.core, layout: places, isSpace: true, err: cmp.Or(c.err, failed("use space", name, err))}
}

// Close implements coord.Client.
func (c *Client) Close() error {
	if !c.isSpace {
		c.link.Close()
	}
	return nil
}

// failed puts the action and its name before err.
func failed(doing, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %.100q: %w", doing, name, err)
}
