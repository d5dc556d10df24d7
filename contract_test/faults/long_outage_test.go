package faults

import (
	"context"
	"testing"
	"time"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/testserver"
)

// A comeback is what the server has when it returns.
type comeback string

const (
	withItsData comeback = "with its data"
	wiped       comeback = "wiped"
	restored    comeback = "from a backup"
)

func TestCase08ServerIsDownForSeveralTTL(t *testing.T) {
	t.Parallel()
	each(t, kinds, func(t *testing.T, kind testserver.Kind) {
		each(t, []comeback{withItsData, wiped, restored}, func(t *testing.T, how comeback) {
			outlastOutage(t, ownServer(t, kind), how)
		})
	})
}

func outlastOutage(t *testing.T, srv *testserver.Server, how comeback) {
	at := newSite(t, freshRoot(srv).lasting(shortTTL))
	c, ctx := at.open(t), t.Context()
	tree := follow(t, c.Config().WatchTree(ctx, ""), foldEvents(t, how != withItsData))
	service := follow(t, c.Registry().Watch(ctx, "api"), latest)
	reg := got(c.Registry().Register(ctx, "api", instanceAt("ours:1")))(t)
	queue, ids := c.Queue("jobs"), []coord.IDGen{c.IDGen("ids"), c.IDGen("ids", coord.Block(10))}
	var highest int64
	write := func(text string) {
		highest = max(highest, got(c.Config().Set(bounded(t), text, nil))(t), got(c.Config().Set(bounded(t), "both", []byte(text)))(t))
		must(t, queue.Put(bounded(t), []byte(text)))
		for _, gen := range ids {
			highest = max(highest, got(gen.Next(bounded(t)))(t))
		}
	}
	write("early")
	var backup *testserver.Backup
	if how == restored {
		backup = got(srv.Backup(ctx))(t)
	}
	write("late")
	duels := duelAll(t, at, at.address, everySubject(at.Kind))

	must(t, srv.Nodes()[0].Kill(ctx))
	time.Sleep(3 * shortTTL)
	for _, d := range duels {
		d.judge(t, "08 server down for 3 ttl: holder told meanwhile", d.held.Context().Err() != nil)
	}
	must(t, boot(func() error {
		switch how {
		case wiped:
			return srv.Wipe(ctx)
		case restored:
			return srv.Restore(ctx, backup)
		default:
			return srv.Nodes()[0].Start(ctx)
		}
	}))
	must(t, srv.WaitHealthy(ctx))

	each(t, duels, func(t *testing.T, d *duel) {
		if how != withItsData && d.recipe.name == "delivery" {
			d.prepared(t, at.other, d.name)
		}
		again := start(t, func() (coord.Hold, error) { return d.hold(t.Context(), d.holder, d.name) })
		// A peer's call would hold up the subtest until its client is closed.
		defer d.holder.Close()
		if d.judge(t, "08 server returns "+string(how)+": the same client acquires again", again.succeeds(d.patience())) && d.peer == "" {
			wantError(t, "the old hold's write", fencedWrite(bounded(t), d.holder, d.held, d.name), coord.ErrLost)
			if how == withItsData && again.value.Token() <= d.held.Token() {
				t.Errorf("token %d follows %d", again.value.Token(), d.held.Token())
			}
		}
	})

	fresh := at.lasting(steadyTTL).open(t)
	awaitTree(t, tree, fresh)
	eventually(t, func() error {
		all := got(fresh.Registry().Instances(bounded(t), "api"))(t)
		return unless(hasAddrs("ours:1")(all) && reg.Context().Err() == nil, "the registration has not healed: %v, %v", all, context.Cause(reg.Context()))
	})
	service.await(t, hasAddrs("ours:1"))

	if how != withItsData {
		must(t, c.Admin().RaiseFloor(bounded(t), highest))
	}
	issued := highest
	for _, gen := range ids[:2-once(how == withItsData)] { // a block drawn earlier has no order
		if id := got(gen.Next(bounded(t)))(t); id <= issued {
			t.Errorf("ID %d follows %d", id, issued)
		}
	}
	write("after")
	for _, want := range map[comeback][]string{withItsData: {"early", "late", "after"}, wiped: {"after"}, restored: {"early", "after"}}[how] {
		if body := got(fresh.Queue("jobs").Take(bounded(t)))(t).Body(); string(body) != want {
			t.Errorf("took %q, want %q", body, want)
		}
	}
	awaitTree(t, tree, fresh)
	figures.count("08 server returns "+string(how)+": watches, registration, queue and IDs go on", at.Kind, !t.Failed())
}
