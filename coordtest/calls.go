package coordtest

import (
	"context"
	"maps"

	"github.com/coordkit/coordkit/coord"
)

// calls maps a description to a call.
type calls map[string]func(context.Context) error

// waitingCalls do not return while name is occupied and the queue is empty.
func waitingCalls(c coord.Client, name string) calls {
	all := calls{
		"Take":           func(ctx context.Context) error { return errOf(c.Queue(name).Take(ctx)) },
		"TakeUpTo":       func(ctx context.Context) error { return errOf(c.Queue(name).TakeUpTo(ctx, 2)) },
		"Observe":        func(ctx context.Context) error { return lastError(c.Election(name).Observe(ctx)) },
		"Config.Watch":   func(ctx context.Context) error { return lastError(c.Config().Watch(ctx, name)) },
		"Registry.Watch": func(ctx context.Context) error { return lastError(c.Registry().Watch(ctx, name)) },
	}
	if name != "" { // which is a good dir
		all["WatchTree"] = func(ctx context.Context) error { return lastError(c.Config().WatchTree(ctx, name)) }
	}
	for what, k := range map[string]holdKind{
		"Lock": fairLock, "unfair Lock": unfairLock, "Election": fairElection, "unfair Election": unfairElection,
		"Read": readLock, "Write": writeLock, "Semaphore": semaphore(1), "Locks": severalLocks, "TurnQueue": turn,
	} {
		all[what] = func(ctx context.Context) error { return errOf(k.acquire(ctx, c, name)) }
	}
	return all
}

// everyCall has each call that takes a name and needs the store.
func everyCall(c coord.Client, name string) calls {
	q, cfg, registry := c.Queue(name), c.Config(), c.Registry()
	all := calls{
		"TryAcquire": func(ctx context.Context) error { return errOf(c.Lock(name).TryAcquire(ctx)) },
		"Contenders": func(ctx context.Context) error { return errOf(c.Lock(name).Contenders(ctx)) },
		"Leader":     func(ctx context.Context) error { return errOf(c.Election(name).Leader(ctx)) },
		"Put":        func(ctx context.Context) error { return q.Put(ctx, nil) },
		"PutAll":     func(ctx context.Context) error { return errOf(q.PutAll(ctx, [][]byte{nil, nil})) },
		"Stats":      func(ctx context.Context) error { return errOf(q.Stats(ctx)) },
		"Dead":       func(ctx context.Context) error { return lastError(q.Dead(ctx)) },
		"Redrive":    func(ctx context.Context) error { return q.Redrive(ctx) },
		"Get":        func(ctx context.Context) error { return errOf(cfg.Get(ctx, name)) },
		"Set":        func(ctx context.Context) error { return errOf(cfg.Set(ctx, name, nil)) },
		"Delete":     func(ctx context.Context) error { return cfg.Delete(ctx, name) },
		"Apply":      func(ctx context.Context) error { return cfg.Apply(ctx, coord.SetOp("good", nil), coord.DeleteOp(name)) },
		"Register":   func(ctx context.Context) error { return errOf(registry.Register(ctx, name, coord.Instance{})) },
		"Instances":  func(ctx context.Context) error { return errOf(registry.Instances(ctx, name)) },
		"Next":       func(ctx context.Context) error { return errOf(c.IDGen(name).Next(ctx)) },
		"Block":      func(ctx context.Context) error { return errOf(c.IDGen(name, coord.Block(2)).Next(ctx)) },
		"Space":      func(ctx context.Context) error { return errOf(c.Space(name).Config().List(ctx, "")) },
	}
	if name != "" { // which means everything to these
		all["List"] = func(ctx context.Context) error { return errOf(cfg.List(ctx, name)) }
		all["Status"] = func(ctx context.Context) error { return errOf(c.Admin().Status(ctx, name)) }
	}
	maps.Copy(all, waitingCalls(c, name))
	return all
}

// startAll makes the calls at once. The function that it returns waits for
// them, and each must have failed with want.
func (t *trial) startAll(ctx context.Context, all calls, want error) (wait func()) {
	var dones []<-chan struct{}
	for what, call := range all {
		dones = append(dones, t.spawn(func() { t.ErrorIs(call(ctx), want, what) }))
	}
	return func() {
		for _, done := range dones {
			<-done
		}
		t.NoError(t.ctx.Err())
	}
}

// occupy uses name in every recipe, none of which may be in use, and leaves mark there.
func (t *trial) occupy(c coord.Client, name, mark string) {
	for _, lock := range []coord.Lock{c.Lock(name), c.RWLock(name).Write(), c.Semaphore(name, 1)} {
		t.NoError(errOf(lock.TryAcquire(t.ctx)), "the name %q", name)
	}
	t.Zero(must(must(c.TurnQueue(name).Join(t.ctx)).Ahead(t.ctx)), "the name %q", name)
	t.ErrorIs(errOf(c.Election(name).Leader(t.ctx)), coord.ErrNotFound, "the name %q", name)
	must(c.Election(name).Campaign(t.ctx, mark))
	t.put(c.Queue(name), mark)
	t.set(c.Config(), name, mark, coord.IfAbsent())
	must(c.Registry().Register(t.ctx, name, coord.Instance{ID: name, Addr: mark}))
	t.Positive(must(c.IDGen(name).Next(t.ctx)))
}

// stillOccupied finds what occupy left, and nothing else. It empties the queue.
func (t *trial) stillOccupied(c coord.Client, name, mark string) {
	t.Len(must(c.Lock(name).Contenders(t.ctx)), 1, "the name %q", name)
	t.Equal(mark, must(c.Election(name).Leader(t.ctx)).Value)
	t.Equal(coord.QueueStats{Ready: 1}, must(c.Queue(name).Stats(t.ctx)), "the name %q", name)
	t.NoError(t.take(c.Queue(name), mark, 1).Ack(t.ctx))
	t.Equal(mark, string(must(c.Config().Get(t.ctx, name)).Value))
	t.Equal([]string{name + "=" + mark}, addresses(must(c.Registry().Instances(t.ctx, name))))
}
