package migrate

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// A registration keeps its instance in the ends that the phase asks for. One
// goroutine does all its calls in turn.
type registration struct {
	registry
	service string
	id      string
	tenant  *tenant
	ctx     context.Context
	cancel  context.CancelCauseFunc
	updates chan update
	// listed and ended are closed as it comes that far.
	listed, ended chan struct{}

	// The goroutine owns these.
	inst     coord.Instance
	old, new coord.Registration
	// pending is an update that not every end has yet.
	pending *update
}

type update = link.Request[coord.Instance]

func (r registry) Register(ctx context.Context, service string, inst coord.Instance) (coord.Registration, error) {
	c := r.client
	if v := c.view(); v.done {
		return r.on(v.to).Register(ctx, service, inst)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	inst.ID, inst.Meta = cmp.Or(inst.ID, layout.RandomHex(10)), maps.Clone(inst.Meta)
	reg := &registration{
		registry: r, service: service, id: inst.ID, inst: inst, tenant: c.enrol(),
		updates: make(chan update), listed: make(chan struct{}), ended: make(chan struct{}),
	}
	reg.ctx, reg.cancel = c.newRight()
	c.spawn(reg.run)
	select {
	case <-reg.listed:
		return reg, nil
	case <-reg.ctx.Done():
		return nil, context.Cause(reg.ctx)
	case <-ctx.Done():
		reg.cancel(coord.ErrReleased)
		return nil, ctx.Err()
	}
}

func (r *registration) run() {
	defer close(r.ended)
	defer r.tenant.leave()
	c := r.client
	for r.ctx.Err() == nil {
		v := c.view()
		ctx, stop := flow.Either(r.ctx, v.changed)
		err := r.step(ctx, v)
		switch {
		case err == nil || ctx.Err() != nil || errors.Is(err, coord.ErrClosed):
		case errors.Is(err, coord.ErrSuperseded) && isClosed(r.listed):
			r.cancel(coord.ErrSuperseded)
		case errors.Is(err, coord.ErrSuperseded): // at once, but it was listed
			close(r.listed)
			r.cancel(coord.ErrSuperseded)
		case isClosed(r.listed):
			c.logger.Warn("an instance could not be registered in the destination", "error", err)
			link.Sleep(ctx, c.ttl/10)
		default:
			r.cancel(err)
		}
		stop()
	}
	if r.pending != nil {
		r.pending.Result <- link.Unknown(context.Cause(r.ctx))
	}
	if r.old != nil { // or it would go on healing while the other half waits for its store
		_ = r.old.Deregister(cancelled)
	}
	untilDone, stop := flow.Either(c.ctx, c.done)
	defer stop()
	deregister(c.ctx, &r.new)
	deregister(untilDone, &r.old)
}

// deregister goes on in the background if ctx has ended.
func deregister(ctx context.Context, half *coord.Registration) {
	if *half != nil {
		_ = (*half).Deregister(ctx)
		*half = nil
	}
}

// step does the next thing that the view asks for.
func (r *registration) step(ctx context.Context, v view) (err error) {
	switch {
	case !v.done && r.old == nil:
		r.old, err = r.on(v.from).Register(ctx, r.service, r.inst)
	case v.phase == Old && r.new != nil:
		deregister(cancelled, &r.new)
	case v.phase != Old && r.new == nil && v.to == nil:
		if err = v.mismatch; err == nil {
			<-ctx.Done()
		}
	case v.phase != Old && r.new == nil && r.old == nil:
		r.new, err = r.on(v.to).Register(ctx, r.service, r.inst)
	case v.phase != Old && r.new == nil:
		r.new, err = r.client.in(v.to).Internals().RegisterAlso(ctx, r.service, r.inst, r.old)
	case v.done && r.old != nil:
		deregister(cancelled, &r.old)
	case r.pending != nil:
		r.apply(ctx)
	default:
		closeOnce(r.listed)
		r.tenant.settle(v)
		r.rest(ctx)
	}
	return err
}

// apply is repeated if the view changes under it.
func (r *registration) apply(ctx context.Context) {
	u := r.pending
	both, stop := flow.Either(u.Ctx, ctx)
	defer stop()
	var err error
	for i, half := range []coord.Registration{r.old, r.new} {
		if half == nil || err != nil {
			continue
		}
		if err = half.Update(both, u.In); err == nil {
			r.inst.Addr, r.inst.Meta = u.In.Addr, u.In.Meta
		} else if i > 0 && r.old != nil {
			err = link.Unknown(err)
		}
	}
	// A source that has just gone out of use is closed before the view says so.
	if err == nil || ctx.Err() == nil && !errors.Is(err, coord.ErrClosed) {
		u.Result <- err
		r.pending = nil
	}
}

func (r *registration) rest(ctx context.Context) {
	halves := [2]context.Context{context.Background(), context.Background()}
	for i, half := range []coord.Registration{r.old, r.new} {
		if half != nil {
			halves[i] = half.Context()
		}
	}
	var cause error
	select {
	case u := <-r.updates:
		r.pending = &u
	case <-halves[0].Done():
		cause = context.Cause(halves[0])
	case <-halves[1].Done():
		cause = context.Cause(halves[1])
	case <-ctx.Done():
	}
	if cause != nil && !errors.Is(cause, coord.ErrClosed) { // a closed source is merely out of use
		r.cancel(cause)
	}
}

func (r *registration) ID() string { return r.id }

func (r *registration) Context() context.Context { return r.ctx }

func (r *registration) Update(ctx context.Context, inst coord.Instance) error {
	inst.Meta = maps.Clone(inst.Meta)
	return link.Ask(ctx, r.ctx, r.updates, inst)
}

func (r *registration) Deregister(ctx context.Context) error {
	r.cancel(coord.ErrReleased)
	select {
	case <-r.ended:
	case <-ctx.Done():
		return link.Unknown(ctx.Err())
	}
	if cause := context.Cause(r.ctx); errors.Is(cause, coord.ErrClosed) {
		return cause
	}
	return nil
}
