package coordtest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/coordkit/coordkit/backend/memory"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/recipes"
)

// A Sim is a store in memory with fault controls. Its clients run the same
// recipes as those of a real store.
//
// Make it inside [testing/synctest.Test] and its time is the bubble's, so a
// session of 10 s runs out in no real time. Close it before the bubble ends.
type Sim struct {
	store *memory.Store

	mu      sync.Mutex
	clients []*SimClient
}

// NewSim returns an empty store.
func NewSim() *Sim { return &Sim{store: memory.New()} }

// A SimClient is a client of a [Sim], as one process would have.
type SimClient struct {
	coord.Client
	wire *memory.Wire
}

// A SimOption changes a client of a [Sim].
type SimOption func(*recipes.Config)

// WithTTL sets the life of the client's sessions. The default is 10 s.
func WithTTL(ttl time.Duration) SimOption { return func(cfg *recipes.Config) { cfg.TTL = ttl } }

// OnEvent reports changes in the client's connection to fn.
func OnEvent(fn func(coord.Notice)) SimOption { return func(cfg *recipes.Config) { cfg.OnEvent = fn } }

// NewClient returns a connected client that others see as identity. It panics
// if an option is invalid.
func (s *Sim) NewClient(identity string, opts ...SimOption) *SimClient {
	cfg := recipes.Config{Root: "/sim", TTL: 10 * time.Second, Identity: identity, Logger: silent}
	for _, opt := range opts {
		opt(&cfg)
	}
	wire := s.store.NewWire()
	client, err := recipes.New(context.Background(), wire, cfg)
	if err != nil {
		panic(fmt.Errorf("coordtest: new client %q: %w", identity, err))
	}
	c := &SimClient{client, wire}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients = append(s.clients, c)
	return c
}

// Cut stops the client's traffic, so its calls wait. Unless Heal comes in time,
// its Holds end with [coord.ErrLost] shortly before one ttl has passed, and
// others can have them when it has.
func (c *SimClient) Cut() { c.wire.Cut() }

// Heal undoes Cut.
func (c *SimClient) Heal() { c.wire.Heal() }

// Expire ends the client's session now. Its Holds and deliveries are lost, and
// it makes a new session, in which its registrations and watches go on.
func (c *SimClient) Expire() { c.wire.Expire() }

// Lose takes h away and leaves the rest of its client's session as it is. It
// returns once h's context has ended. As with any eviction, a rival may start a
// moment before that. A Hold that does not stand in s is an error.
func (s *Sim) Lose(ctx context.Context, h coord.Hold) error {
	operator := s.NewClient("coordtest.Sim")
	defer operator.Close()
	if err := operator.Admin().Evict(ctx, recipes.ContenderID(h)); err != nil {
		return fmt.Errorf("coordtest: lose a hold: %w", err)
	}
	select {
	case <-h.Context().Done():
		return nil
	case <-ctx.Done():
		return fmt.Errorf("coordtest: wait for a holder to hear of its loss: %w", ctx.Err())
	}
}

// Close heals and closes all the clients.
func (s *Sim) Close() error {
	s.mu.Lock()
	clients := s.clients
	s.clients = nil
	s.mu.Unlock()
	var err error
	for _, c := range clients {
		c.Heal()
		err = errors.Join(err, c.Close())
	}
	return err
}
