package migrate

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/recipes"
)

// A Client is a coord.Client that follows a migration's phases.
type Client struct {
	*core
	// spaces leads from the root to this view of it.
	spaces []string
}

// core is what a Client shares with its spaces.
type core struct {
	*pair
	// progress is signalled when a tenant or a writer may have caught up.
	progress chan struct{}

	tenantMu   sync.Mutex
	tenants    map[*tenant]struct{}
	deliveries map[*delivery]struct{}
	// writers counts the calls that may be changing the source's data.
	writers int
}

var _ coord.Client = (*Client)(nil)

// Open returns once it has reached the ends that the present phase needs: only the
// source in the phase Old, and only the destination in New.
func Open(ctx context.Context, from, to End) (*Client, error) {
	p, err := openPair(ctx, from, to, false)
	if err != nil {
		return nil, err
	}
	c := &core{pair: p, progress: make(chan struct{}, 1), tenants: map[*tenant]struct{}{}, deliveries: map[*delivery]struct{}{}}
	if v := p.view(); v.phase == Old && v.to != nil {
		// From now on a plain client of the destination would take locks alone. A
		// failure is not this client's yet: follow logs it, and Advance refuses.
		claiming, cancel := context.WithTimeout(ctx, min(destinationGrace, p.ttl))
		defer cancel()
		_, _ = p.claim(claiming, v.from.Internals().Link.Guard().ID, false)
	}
	p.spawn(c.follow)
	return &Client{core: c}, nil
}

// Close implements coord.Client.
func (c *Client) Close() error {
	if c.spaces == nil {
		c.close()
	}
	return nil
}

// Space implements coord.Client.
func (c *Client) Space(name string) coord.Client {
	return &Client{c.core, append(slices.Clip(c.spaces), name)}
}

// in is this view of one end.
func (c *Client) in(end *recipes.Client) *recipes.Client {
	for _, name := range c.spaces {
		end = end.Space(name).(*recipes.Client)
	}
	return end
}

// A handle makes a recipe's value for each end when it is first needed.
type handle[T any] struct {
	client *Client
	build  func(coord.Client) T
	mu     sync.Mutex
	made   map[*recipes.Client]T
}

func newHandle[T any](c *Client, build func(coord.Client) T) *handle[T] {
	return &handle[T]{client: c, build: build, made: make(map[*recipes.Client]T, 2)}
}

func (h *handle[T]) on(end *recipes.Client) T {
	h.mu.Lock()
	defer h.mu.Unlock()
	value, ok := h.made[end]
	if !ok {
		value = h.build(h.client.in(end))
		h.made[end] = value
	}
	return value
}

// IDGen implements coord.Client.
func (c *Client) IDGen(name string, opts ...coord.IDOption) coord.IDGen {
	return idGen{newHandle(c, func(end coord.Client) coord.IDGen { return end.IDGen(name, opts...) })}
}

// idGen needs nothing copied: the destination's floor is above every draw.
type idGen struct{ *handle[coord.IDGen] }

func (g idGen) Next(ctx context.Context) (id int64, err error) {
	err = g.client.read(ctx, func(ctx context.Context, end *recipes.Client) (err error) {
		id, err = g.on(end).Next(ctx)
		return err
	})
	return id, err
}

// Admin implements coord.Client.
func (c *Client) Admin() coord.Admin { return admin{c} }

type admin struct{ client *Client }

func (a admin) Status(ctx context.Context, name string) (status coord.Status, err error) {
	c := a.client
	err = c.read(ctx, func(ctx context.Context, end *recipes.Client) (err error) {
		status, err = c.in(end).Admin().Status(ctx, name)
		return err
	})
	if err != nil {
		return status, err
	}
	var waiting []coord.LineStatus
	err = c.ask(ctx, func(ctx context.Context, v view) (err error) {
		if waiting = nil; v.live && !v.done {
			waiting, err = c.in(v.from).Internals().Lines(ctx, name)
		}
		return err
	})
	for _, old := range waiting {
		for i, line := range status.Lines {
			if line.Name == old.Name && line.Recipe == old.Recipe {
				status.Lines[i].Contenders = withWaiters(line.Contenders, old.Contenders)
			}
		}
	}
	return status, err
}

func (a admin) RaiseFloor(ctx context.Context, n int64) error {
	return a.client.write(ctx, func(ctx context.Context, end *recipes.Client) error { return end.Admin().RaiseFloor(ctx, n) })
}

func (a admin) AskToRelease(ctx context.Context, id string) error {
	return a.inEither(func(end coord.Admin) error { return end.AskToRelease(ctx, id) })
}

func (a admin) Evict(ctx context.Context, id string) error {
	return a.inEither(func(end coord.Admin) error { return end.Evict(ctx, id) })
}

// inEither finds the end that a contender's ID is from.
func (a admin) inEither(touch func(coord.Admin) error) error {
	err := coord.ErrNotFound
	for _, end := range a.client.view().inUse() {
		if err = touch(a.client.in(end).Admin()); !errors.Is(err, coord.ErrNotFound) {
			return err
		}
	}
	return err
}
