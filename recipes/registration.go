package recipes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// A registration has one goroutine, which does all its writes in turn.
type registration struct {
	listing
	id      string
	ctx     context.Context
	cancel  context.CancelCauseFunc
	updates chan update
	// ended is closed when the goroutine has removed the nodes, or given up.
	ended     chan struct{}
	removeErr error
}

// An update asks the goroutine to list an instance.
type update = link.Request[coord.Instance]

func (r registry) Register(ctx context.Context, name string, inst coord.Instance) (coord.Registration, error) {
	reg, err := r.register(ctx, name, inst, 0)
	if err != nil {
		return nil, failed("register in service", name, err)
	}
	return reg, nil
}

// register makes the newest registration of its ID, unless born says otherwise.
func (r registry) register(ctx context.Context, name string, inst coord.Instance, born int64) (*registration, error) {
	service, err := r.service(name)
	if err != nil {
		return nil, err
	}
	if inst.ID == "" {
		inst.ID = layout.RandomHex(10)
	}
	reg := &registration{id: inst.ID, updates: make(chan update), ended: make(chan struct{})}
	reg.link, reg.service, reg.record = r.client.link, service, layout.Record{ID: inst.ID, Owner: layout.RandomHex(10), Born: born}
	if reg.path, err = service.Path(inst.ID); err != nil {
		return nil, err
	}
	reg.ctx, reg.cancel = context.WithCancelCause(reg.link.Context())
	reg.link.Go(reg.run)
	if err := reg.update(ctx, inst); err != nil {
		reg.cancel(coord.ErrReleased)
		if errors.Is(err, coord.ErrUnknownOutcome) { // it is being undone
			err = cmp.Or(ctx.Err(), context.Cause(reg.link.Context()), err)
		}
		return nil, err
	}
	return reg, nil
}

func (r *registration) ID() string { return r.id }

func (r *registration) Context() context.Context { return r.ctx }

func (r *registration) Update(ctx context.Context, inst coord.Instance) error {
	if inst.ID != "" && inst.ID != r.id {
		return failed("update instance", r.id, fmt.Errorf("%w: its ID cannot change", coord.ErrInvalid))
	}
	return failed("update instance", r.id, r.update(ctx, inst))
}

func (r *registration) update(ctx context.Context, inst coord.Instance) error {
	if _, err := r.service.Encode(layout.Record{Addr: inst.Addr, Meta: inst.Meta}); err != nil {
		return err
	}
	inst.Meta = maps.Clone(inst.Meta)
	return link.Ask(ctx, r.ctx, r.updates, inst)
}

func (r *registration) Deregister(ctx context.Context) error {
	r.cancel(coord.ErrReleased)
	select {
	case <-r.ended:
	case <-ctx.Done():
		return failed("deregister instance", r.id, link.Unknown(ctx.Err()))
	}
	if cause := context.Cause(r.ctx); errors.Is(cause, coord.ErrClosed) {
		return failed("deregister instance", r.id, cause)
	}
	return failed("deregister instance", r.id, r.removeErr)
}

func (r *registration) run() {
	defer close(r.ended)
	defer func() { r.removeErr = r.remove() }()
	for r.session == nil {
		select {
		case u := <-r.updates:
			r.serve(u)
		case <-r.ctx.Done():
			return
		}
	}
	for r.ctx.Err() == nil {
		err := r.keepListed()
		if r.endOn(err); r.ctx.Err() == nil {
			r.link.Logger.Warn("the registration will try again", "service", r.service.Name, "id", r.id, "error", err)
			link.Sleep(r.ctx, r.link.TTL/10)
		}
	}
}

// keepListed heals the listing whenever its node or its session has gone.
func (r *registration) keepListed() error {
	signal := make(chan struct{}, 1)
	sub := r.link.Subscribe(link.Presence, backend.Query{Path: r.path}, signal)
	defer sub.Close()
	for suspect := false; ; {
		if suspect || r.session.Context().Err() != nil {
			healed, err := r.publish(r.ctx, nil)
			if err != nil {
				return err
			}
			if healed {
				r.link.Notify(coord.RegistrationHealed, r.service.Name+"/"+r.id)
			}
		}
		suspect = false
		select {
		case u := <-r.updates:
			r.serve(u)
		case <-signal:
			changes, _, err := sub.Poll()
			if err != nil {
				return err
			}
			suspect = len(changes) == 0 || changes[0].Rev != r.rev
		case <-r.session.Context().Done():
		case <-r.ctx.Done():
			return nil
		}
	}
}

func (r *registration) serve(u update) {
	ctx, stop := flow.Either(u.Ctx, r.ctx)
	defer stop()
	_, err := r.publish(ctx, &u.In)
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		err = cmp.Or(u.Ctx.Err(), context.Cause(r.ctx), err)
	}
	r.endOn(err)
	u.Result <- err
}

func (r *registration) endOn(err error) {
	for _, final := range []error{coord.ErrSuperseded, coord.ErrDenied, coord.ErrClosed} {
		if errors.Is(err, final) {
			r.cancel(final)
		}
	}
}
