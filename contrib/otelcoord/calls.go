package otelcoord

import (
	"context"

	"github.com/coordkit/coordkit/coord"
)

// The recipes here give out no Hold, so each call is only measured.

type config struct {
	coord.ConfigWatch
	subject
}

func (c config) Get(ctx context.Context, key string) (coord.Entry, error) {
	return call(ctx, c.named(key), "Get", func(ctx context.Context) (coord.Entry, error) { return c.ConfigWatch.Get(ctx, key) })
}

func (c config) List(ctx context.Context, dir string) ([]coord.Entry, error) {
	return call(ctx, c.named(dir), "List", func(ctx context.Context) ([]coord.Entry, error) { return c.ConfigWatch.List(ctx, dir) })
}

func (c config) Set(ctx context.Context, key string, value []byte, conds ...coord.Condition) (int64, error) {
	return call(ctx, c.named(key), "Set", func(ctx context.Context) (int64, error) { return c.ConfigWatch.Set(ctx, key, value, conds...) })
}

func (c config) Delete(ctx context.Context, key string, conds ...coord.Condition) error {
	return c.named(key).do(ctx, "Delete", func(ctx context.Context) error { return c.ConfigWatch.Delete(ctx, key, conds...) })
}

func (c config) Apply(ctx context.Context, ops ...coord.Op) error {
	return c.do(ctx, "Apply", func(ctx context.Context) error { return c.ConfigWatch.Apply(ctx, ops...) })
}

type registry struct {
	coord.Registry
	subject
}

func (r registry) Register(ctx context.Context, service string, inst coord.Instance) (coord.Registration, error) {
	inner, err := call(ctx, r.named(service), "Register", func(ctx context.Context) (coord.Registration, error) {
		return r.Registry.Register(ctx, service, inst)
	})
	if err != nil {
		return nil, err
	}
	return registration{inner, r.named(service)}, nil
}

func (r registry) Instances(ctx context.Context, service string) ([]coord.Instance, error) {
	return call(ctx, r.named(service), "Instances", func(ctx context.Context) ([]coord.Instance, error) { return r.Registry.Instances(ctx, service) })
}

func (r registry) Services(ctx context.Context) ([]string, error) {
	return call(ctx, r.subject, "Services", r.Registry.Services)
}

type registration struct {
	coord.Registration
	subject
}

func (r registration) Update(ctx context.Context, inst coord.Instance) error {
	return r.do(ctx, "Update", func(ctx context.Context) error { return r.Registration.Update(ctx, inst) })
}

func (r registration) Deregister(ctx context.Context) error {
	return r.do(ctx, "Deregister", r.Registration.Deregister)
}

type idGen struct {
	coord.IDGen
	subject
}

func (g idGen) Next(ctx context.Context) (int64, error) {
	return call(ctx, g.subject, "Next", g.IDGen.Next)
}

type admin struct {
	coord.Admin
	subject
}

func (a admin) Status(ctx context.Context, name string) (coord.Status, error) {
	return call(ctx, a.named(name), "Status", func(ctx context.Context) (coord.Status, error) { return a.Admin.Status(ctx, name) })
}

func (a admin) AskToRelease(ctx context.Context, id string) error {
	return a.named(id).do(ctx, "AskToRelease", func(ctx context.Context) error { return a.Admin.AskToRelease(ctx, id) })
}

func (a admin) Evict(ctx context.Context, id string) error {
	return a.named(id).do(ctx, "Evict", func(ctx context.Context) error { return a.Admin.Evict(ctx, id) })
}

func (a admin) RaiseFloor(ctx context.Context, n int64) error {
	return a.do(ctx, "RaiseFloor", func(ctx context.Context) error { return a.Admin.RaiseFloor(ctx, n) })
}
