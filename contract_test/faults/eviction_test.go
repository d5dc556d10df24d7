package faults

import (
	"slices"
	"strings"
	"testing"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/faultproxy"
	"github.com/coordkit/coordkit/testserver"
)

// holderNodes relies on a duel's third party having at most a permit, which is older than the holder's.
func (d *duel) holderNodes(t *testing.T) []string {
	paths := d.site.contenders(t, d.name)
	if d.recipe.name != "semaphore" {
		return paths
	}
	contenders := got(d.site.other.Semaphore(d.name, 2).Contenders(bounded(t)))(t)
	path, _, _ := strings.Cut(contenders[1].ID, "@")
	return []string{d.site.Root + "/" + path}
}

func TestCase05HoldersNodeIsDeleted(t *testing.T) {
	t.Parallel()
	onSingles(t, func(t *testing.T, srv *testserver.Server) {
		at := newSite(t, freshRoot(srv))
		each(t, everySubject(at.Kind), func(t *testing.T, s subject) {
			// Unfair holders, and those of two locks, have two nodes.
			for i, count := 0, 1; i < count; i++ {
				d := s.newDuel(t, at, at.address)
				nodes := d.holderNodes(t)
				count = len(nodes)
				d.challenge(t)
				must(t, at.outside.remove(bounded(t), nodes[i]))
				if !s.judge(t, "05 holder's node deleted: told", d.told.succeeds(s.patience())) {
					return
				}
				successor := got(d.rival.await(t))(t)
				wantError(t, "Release of the lost hold", d.held.Release(bounded(t)), coord.ErrLost)
				must(t, successor.Release(bounded(t)))
			}
		})
	})
}

// The holder hears nothing until its write has been to the store, so only the store can refuse it.
func TestCase05StoreRefusesTheWriteOfADeletedHolder(t *testing.T) {
	t.Parallel()
	onSingles(t, func(t *testing.T, srv *testserver.Server) {
		at := newSite(t, freshRoot(srv))
		each(t, everyRecipe, func(t *testing.T, r recipe) {
			s := subject{recipe: r, kind: at.Kind}
			holder, proxies := at.proxied(t)
			d := s.newDuel(t, at, holder)
			proxies.all((*faultproxy.Proxy).HoldReplies)
			for _, path := range d.holderNodes(t) {
				must(t, at.outside.remove(bounded(t), path))
			}
			d.challenge(t)
			successor := got(d.rival.await(t))(t)
			sent := proxies.onWrite(at.address, 0, proxies.heal)
			err := fencedWrite(bounded(t), d.holder, d.held, d.name)
			wantError(t, "the fenced write", err, coord.ErrLost)
			s.judge(t, "05 holder's node deleted: the store refuses its fenced write or ack", closedWithin(sent, patience) && err != nil)
			_, err = at.other.Config().Get(bounded(t), d.name)
			wantError(t, "reading what it wrote", err, coord.ErrNotFound)
			must(t, successor.Release(bounded(t)))
		})
	})
}

// judgeWaiter lets the holder go, and checks that the waiter then holds in the store's eyes too.
func (d *duel) judgeWaiter(t *testing.T, holders int, promise string) {
	t.Helper()
	if d.peer == "" && !d.unlisted {
		d.site.awaitContenders(t, d.name, holders+1)
	}
	must(t, d.held.Release(bounded(t)))
	acquired := d.rival.succeeds(d.patience())
	sound := !acquired || d.rival.value.Context().Err() == nil && d.site.contenders(t, d.name) != nil && (d.peer != "" || !d.overlap)
	d.judge(t, promise+": never holds without a node", sound)
	d.judge(t, promise+": lines up again", acquired && sound)
}

func TestCase05WaitersNodeIsDeleted(t *testing.T) {
	t.Parallel()
	onSingles(t, func(t *testing.T, srv *testserver.Server) {
		at := newSite(t, freshRoot(srv))
		listed := slices.DeleteFunc(everySubject(at.Kind), func(s subject) bool { return s.unlisted })
		each(t, listed, func(t *testing.T, s subject) {
			d := s.newDuel(t, at, at.address)
			holders := len(at.contenders(t, d.name))
			must(t, at.outside.remove(bounded(t), d.lineUp(t, s.open(t, at.address))[0]))
			d.judgeWaiter(t, holders, "05 waiter's node deleted")
		})
	})
}

func TestCase05WaitersSessionExpires(t *testing.T) {
	t.Parallel()
	onSingles(t, func(t *testing.T, srv *testserver.Server) {
		at := newSite(t, freshRoot(srv))
		each(t, everySubject(at.Kind), func(t *testing.T, s subject) {
			d := s.newDuel(t, at, at.address)
			holders := len(at.contenders(t, d.name))
			waiter, proxies := at.lasting(shortTTL).proxied(t)
			c := s.open(t, waiter)
			// This lock's node shows when the session has ended in the store.
			canary := freshName()
			got(takeLock(bounded(t), c, canary))(t)
			d.lineUp(t, c)
			proxies.all((*faultproxy.Proxy).Swallow)
			at.awaitNoOrphans(t, canary)
			proxies.heal()
			d.judgeWaiter(t, holders, "05 waiter's session expires")
		})
	})
}
