package coordtest

import (
	"github.com/coordkit/coordkit/coord"
)

func adminCases() []Case {
	return about("Admin",
		plain(Basics, "Status shows what is going on", statusShowsAll),
		plain(Basics, "AskToRelease leaves the choice to the holder", askToRelease),
		plain(Basics, "Evict removes nothing but a contender", evictOnlyContenders),
		plain(Fenced, "RaiseFloor lifts tokens versions and IDs", raiseFloor),
	)
}

func statusShowsAll(t *trial) {
	c := t.client("a")
	t.Empty(summary(must(c.Admin().Status(t.ctx, ""))))
	const name = "z/é"
	term := must(c.Election(name).Campaign(t.ctx, "value"))
	for _, k := range []holdKind{fairLock, readLock, semaphore(2), turn} {
		must(k.acquire(t.ctx, c, name))
	}
	must(unfairLock.acquire(t.ctx, c, "a"))
	t.release(must(fairLock.acquire(t.ctx, c, "released")))
	t.put(c.Queue(name), "first", "second")
	t.take(c.Queue(name), "first", 1)
	t.put(c.Queue("a"), "item")
	must(c.Registry().Register(t.ctx, name, coord.Instance{ID: "id", Addr: "addr"}))
	t.register(c, "id", "addr")

	named := must(c.Admin().Status(t.ctx, name))
	var recipes []string
	for _, line := range named.Lines {
		recipes = append(recipes, line.Recipe)
		t.Equal(name, line.Name)
		t.Equal([]string{"a*"}, describe(line.Contenders))
		if line.Recipe == "election" {
			t.Equal(coord.Leader{Value: "value", Token: term.Token()}, line.Leader)
		} else {
			t.Zero(line.Leader)
		}
	}
	t.ElementsMatch([]string{"lock", "rwlock", "semaphore", "election", "turn"}, recipes)
	t.Equal([]coord.QueueStatus{{Name: name, QueueStats: coord.QueueStats{Ready: 1, Taken: 1}}}, named.Queues)
	t.Len(named.Services, 1)
	t.Equal([]string{"id=addr"}, addresses(named.Services[0].Instances))

	line := "line " + name
	t.Equal([]string{"line a", line, line, line, line, line, "queue a", "queue " + name, "service " + service, "service " + name},
		summary(must(c.Admin().Status(t.ctx, ""))))
}

func summary(status coord.Status) (names []string) {
	for _, line := range status.Lines {
		names = append(names, "line "+line.Name)
	}
	for _, queue := range status.Queues {
		names = append(names, "queue "+queue.Name)
	}
	for _, s := range status.Services {
		names = append(names, "service "+s.Name)
	}
	return names
}

func askToRelease(t *trial) {
	a, b := t.client("a"), t.client("b")
	for _, k := range []holdKind{fairLock, unfairLock, fairElection} {
		h := k.hold(t, a)
		rival := k.lineUp(t, b)
		asked, id := coord.AskedToRelease(h), t.line(b)[0].ID
		select {
		case <-asked:
			t.Fail("the holder was told of a request that nobody made")
		default:
		}

		t.NoError(b.Admin().AskToRelease(t.ctx, id))
		t.NoError(b.Admin().AskToRelease(t.ctx, id))
		select {
		case <-asked:
		case <-t.ctx.Done():
			t.Fail("the holder never heard the request")
		}
		t.stands(a, h)
		t.Equal("a*", describe(t.line(b))[0])
		t.servedInOrder(h, rival)
		t.ErrorIs(b.Admin().AskToRelease(t.ctx, id), coord.ErrNotFound)
		t.lineBecomes(b)
	}
}

func evictOnlyContenders(t *trial) {
	c := t.client("a")
	h, entry := fairLock.hold(t, c), t.set(c.Config(), "key", "value")
	id := t.line(c)[0].ID
	for _, wrong := range []string{"", "/", "..", contested, "key", "config/key", "_coordkit", id[:len(id)/2], id + "0"} {
		t.Error(c.Admin().Evict(t.ctx, wrong), "evict %q", wrong)
		t.Error(c.Admin().AskToRelease(t.ctx, wrong), "ask %q", wrong)
	}
	t.Equal(entry, must(c.Config().Get(t.ctx, "key")))
	t.stands(c, h)
}

func raiseFloor(t *trial) {
	a, operator := t.client("a"), t.client("operator")
	held, old := fairLock.hold(t, a), t.set(a.Config(), "key", "old")
	waiter := fairLock.lineUp(t, a)
	gen := a.IDGen(orders)
	floor := max(held.Token(), old.Version, must(gen.Next(t.ctx))) + 1<<40

	t.NoError(operator.Admin().RaiseFloor(t.ctx, floor))
	t.NoError(operator.Admin().RaiseFloor(t.ctx, 1))
	t.Greater(must(gen.Next(t.ctx)), floor)
	t.Greater(must(a.IDGen("new", coord.Block(5)).Next(t.ctx)), floor)
	t.Greater(must(unfairLock.acquire(t.ctx, a, "new")).Token(), floor)

	// What callers already have stays good.
	t.stands(a, held)
	t.Equal(old, must(operator.Config().Get(t.ctx, "key")))
	entry := t.set(a.Config(), "key", "new", coord.IfVersion(old.Version))
	t.Greater(entry.Version, floor)
	t.Equal(entry, must(operator.Config().Get(t.ctx, "key")))

	last := fairLock.lineUp(t, operator)
	t.release(held)
	next := must(waiter.result())
	fairLock.follows(t, held, next)
	t.release(next)
	t.Greater(must(last.result()).Token(), max(floor, next.Token()))
}
