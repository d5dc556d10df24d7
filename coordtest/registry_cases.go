package coordtest

import (
	"context"
	"iter"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/coordkit/coordkit/coord"
)

func registryCases() []Case {
	return about("Registry",
		plain(Basics, "register update and deregister", registerAndUpdate),
		plain(WatchesConverge, "Watch follows the set", watchInstances),
		plain(RegistrationsHeal, "the newer of two equal IDs wins", newerWins),
		plain(RegistrationsHeal, "one of many racing for an ID wins", racingRegistrations),
		plain(NoLitter, "cancelled calls leave no instance", cancelledRegistrations),
		withFaults(RegistrationsHeal, "after a lost session", registrationHeals),
		withFaults(RegistrationsHeal, "unless superseded meanwhile", supersededWhileAway),
		withFaults(RegistrationsHeal, "a watcher that was cut off waits before it reports removals", watcherCutOff),
		withFaults(NoLitter, "a failed Deregister is finished", deregisterDuringCut),
	)
}

const service = "api"

func (t *trial) register(c coord.Client, id, addr string) coord.Registration {
	return must(c.Registry().Register(t.ctx, service, coord.Instance{ID: id, Addr: addr}))
}

func (t *trial) watchService(c coord.Client) stream[[]string] {
	return follow(t, func(ctx context.Context) iter.Seq2[[]string, error] {
		return func(yield func([]string, error) bool) {
			for instances, err := range c.Registry().Watch(ctx, service) {
				if !yield(addresses(instances), err) {
					return
				}
			}
		}
	})
}

// addresses lists instances as id=addr.
func addresses(instances []coord.Instance) (pairs []string) {
	for _, inst := range instances {
		pairs = append(pairs, inst.ID+"="+inst.Addr)
	}
	return pairs
}

func (t *trial) instancesBecome(c coord.Client, want ...string) {
	t.eventually(func(a *assert.Assertions) { a.Equal(want, addresses(must(c.Registry().Instances(t.ctx, service)))) })
}

func registerAndUpdate(t *trial) {
	r := t.client("a").Registry()
	t.Empty(must(r.Instances(t.ctx, service)))
	t.Empty(must(r.Services(t.ctx)))

	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	z := coord.Instance{ID: "z/1", Addr: "[::1]:80", Meta: map[string]string{"zone": "é\n", "": ""}}
	b := coord.Instance{ID: "b", Addr: "localhost:81", Meta: map[string]string{"v": "1"}}
	zReg, bReg := must(r.Register(ctx, service, z)), must(r.Register(ctx, service, b))
	one, two := must(r.Register(ctx, "a/other", coord.Instance{})), must(r.Register(ctx, "a/other", coord.Instance{}))
	cancel()
	t.Equal("z/1", zReg.ID())
	t.NotEmpty(one.ID())
	t.NotEqual(one.ID(), two.ID())
	t.Equal([]coord.Instance{b, z}, must(r.Instances(t.ctx, service)))
	t.Equal([]string{"a/other", service}, must(r.Services(t.ctx)))

	b.Addr, b.Meta = "localhost:82", map[string]string{"w": "2"}
	t.NoError(bReg.Update(t.ctx, coord.Instance{Addr: b.Addr, Meta: b.Meta}))
	t.ErrorIs(bReg.Update(t.ctx, coord.Instance{ID: "another"}), coord.ErrInvalid)
	t.NoError(zReg.Deregister(t.ctx))
	t.hasEnded(zReg.Context(), coord.ErrReleased)
	t.NoError(zReg.Deregister(t.ctx))
	t.ErrorIs(zReg.Update(t.ctx, z), coord.ErrReleased)
	t.Equal([]coord.Instance{b}, must(r.Instances(t.ctx, service)))

	t.isLive(bReg.Context())
	t.NoError(bReg.Deregister(t.ctx))
	t.Equal([]string{"a/other"}, must(r.Services(t.ctx)))
}

func watchInstances(t *trial) {
	a, b, watcher := t.client("a"), t.client("b"), t.client("watcher")
	seen := t.watchService(watcher)
	t.Empty(seen.next())
	y := t.register(a, "y", "1")
	t.Equal([]string{"y=1"}, seen.next())
	x := t.register(b, "x", "1")
	t.Equal([]string{"x=1", "y=1"}, seen.next())
	t.NoError(y.Update(t.ctx, coord.Instance{Addr: "2"}))
	t.Equal([]string{"x=1", "y=2"}, seen.next())
	t.Equal([]string{"x=1", "y=2"}, t.watchService(watcher).next())

	must(a.Registry().Register(t.ctx, service+"/v2", coord.Instance{}))
	seen.staysQuiet()
	t.within(t.target.TTL, "reporting removals", func() {
		t.NoError(b.Close())
		t.hasEnded(x.Context(), coord.ErrClosed)
		t.Equal([]string{"y=2"}, seen.next())
		t.NoError(y.Deregister(t.ctx))
		t.Empty(seen.next())
	})
	t.register(a, "y", "3")
	t.Equal([]string{"y=3"}, seen.next())
}

func newerWins(t *trial) {
	a, b := t.client("a"), t.client("b")
	oldest := t.register(a, "id", "oldest")
	older := t.register(a, "id", "older")
	t.endsWith(oldest.Context(), coord.ErrSuperseded)
	newer := t.register(b, "id", "newer")
	t.ErrorIs(older.Update(t.ctx, coord.Instance{Addr: "stale"}), coord.ErrSuperseded)
	t.endsWith(older.Context(), coord.ErrSuperseded)

	_ = older.Deregister(t.ctx)
	t.NoError(a.Close())
	t.sleep(quiet)
	t.instancesBecome(b, "id=newer")
	t.isLive(newer.Context())
	t.NoError(newer.Deregister(t.ctx))
	t.instancesBecome(b)
}

func racingRegistrations(t *trial) {
	clients := t.clients("a", "b", "c")
	addrs := numbered("addr", 6)
	regs := make([]coord.Registration, len(addrs))
	t.together(len(addrs), func(i int) { regs[i] = t.register(clients[i%3], "id", addrs[i]) })
	t.eventually(func(a *assert.Assertions) {
		var live []string
		for i, reg := range regs {
			if reg.Context().Err() == nil {
				live = append(live, "id="+addrs[i])
			}
		}
		a.Len(live, 1)
		a.Equal(live, addresses(must(clients[0].Registry().Instances(t.ctx, service))))
	})
}

func cancelledRegistrations(t *trial) {
	c := t.client("a")
	for round := range 30 {
		ctx := t.racing(round)
		if reg, err := c.Registry().Register(ctx, service, coord.Instance{}); err == nil {
			_ = reg.Deregister(ctx)
		} else {
			t.ErrorIs(err, ctx.Err())
		}
	}
	t.register(c, "kept", "1")
	t.instancesBecome(c, "kept=1")
}

func registrationHeals(t *trial) {
	a, b := t.faultyClient("a"), t.client("b")
	reg, dropped := t.register(a, "id", "first"), t.register(a, "dropped", "1")
	t.NoError(reg.Update(t.ctx, coord.Instance{Addr: "updated"}))
	seen := t.watchService(b)
	seen.reaches([]string{"dropped=1", "id=updated"})

	a.Cut()
	seen.reaches(nil)
	t.isLive(reg.Context())
	_ = dropped.Deregister(t.briefly())
	t.heal(a)
	t.Equal([]string{"id=updated"}, seen.next())
	seen.staysQuiet()

	t.NoError(reg.Update(t.ctx, coord.Instance{Addr: "healed"}))
	t.Equal([]string{"id=healed"}, seen.next())
	t.NoError(reg.Deregister(t.ctx))
	t.Empty(seen.next())
}

func supersededWhileAway(t *trial) {
	a, b := t.faultyClient("a"), t.client("b")
	older := t.register(a, "id", "older")
	t.cutUntilExpired(a, b)
	newer := t.register(b, "id", "newer")
	t.heal(a)
	t.endsWith(older.Context(), coord.ErrSuperseded)
	t.instancesBecome(b, "id=newer")

	t.isLive(newer.Context())
	t.NoError(newer.Deregister(t.ctx))
	t.sleep(quiet)
	t.instancesBecome(b)
}

func watcherCutOff(t *trial) {
	a, watcher := t.client("a"), t.faultyClient("watcher")
	t.register(a, "kept", "1")
	gone := t.register(a, "gone", "1")
	seen := t.watchService(watcher)
	seen.reaches([]string{"gone=1", "kept=1"})

	t.cutUntilExpired(watcher, a)
	t.NoError(gone.Deregister(t.ctx))
	t.register(a, "new", "1")
	seen.staysQuiet()

	healed := time.Now()
	t.heal(watcher)
	t.Equal([]string{"gone=1", "kept=1", "new=1"}, seen.next(), "additions come at once, removals later")
	t.Equal([]string{"kept=1", "new=1"}, seen.next())
	t.GreaterOrEqual(time.Since(healed), t.target.TTL, "a removal was reported too soon")
}

func deregisterDuringCut(t *trial) {
	a, b := t.faultyClient("a"), t.client("b")
	t.register(a, "kept", "1")
	dropped := t.register(a, "dropped", "1")
	t.cutBriefly(a, func() { _ = dropped.Deregister(t.briefly()) })
	t.instancesBecome(b, "kept=1")
}
