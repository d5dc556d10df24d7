package faults

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/testserver"
)

// A subject is one of coordkit's recipes, or a peer's lock. A peer's failures are only recorded.
type subject struct {
	recipe
	kind testserver.Kind
	peer string
}

// subjects has every recipe ten times and each peer ten times for a count of 100.
func subjects(kind testserver.Kind, count int) (all []subject) {
	for i := range count {
		all = append(all, subject{recipe: everyRecipe[i%len(everyRecipe)], kind: kind})
	}
	return append(all, slices.Repeat(peersOf(kind), max(count/len(everyRecipe), 1))...)
}

func everySubject(kind testserver.Kind) []subject { return subjects(kind, len(everyRecipe)) }

// locks has coordkit's lock and the peers'.
func locks(kind testserver.Kind) []subject { return subjects(kind, 1) }

func (s subject) String() string {
	if s.peer != "" {
		return s.peer
	}
	return s.name
}

func (s subject) who() string {
	if s.peer != "" {
		return fmt.Sprintf("%s: %s", s.kind, s.peer)
	}
	return s.kind.String()
}

// patience is shorter for a peer, which may never do what is waited for.
func (s subject) patience() time.Duration {
	if s.peer != "" {
		return 16 * time.Second
	}
	return patience
}

// judge records whether a promise was kept.
func (s subject) judge(t *testing.T, promise string, kept bool) bool {
	t.Helper()
	figures.count(promise, s.who(), kept)
	if !kept && s.peer == "" {
		t.Errorf("broken: %s", promise)
	}
	return kept
}

// judgeTime holds a promised time to its limit in the soak. The short run shares its machine, and is given slack.
func (s subject) judgeTime(t *testing.T, promise string, took, limit time.Duration) {
	t.Helper()
	figures.time(promise, s.who(), took)
	if !s.judge(t, promise, took <= limit+pick(10*time.Second, 0)) {
		t.Logf("it took %v", took)
	}
}

func (s subject) open(t *testing.T, a address) coord.Client {
	t.Helper()
	if s.peer == "" {
		return a.open(t)
	}
	c := got(openPeer(s.peer, a))(t)
	// Only Close ends some of a peer's calls.
	start(t, func() (struct{}, error) {
		<-t.Context().Done()
		return struct{}{}, c.Close()
	})
	return c
}

// A duel is a holder and, once challenged, a rival who waits.
type duel struct {
	subject
	site   site
	name   string
	holder coord.Client
	held   coord.Hold
	told   *future[struct{}]
	rival  *future[coord.Hold]
	// overlap is set, before rival is done, if the holder's context was still live.
	overlap bool
}

// settingUp spreads out the work of the hundreds of duels that begin together.
var settingUp = make(chan struct{}, 8)

func (s subject) newDuel(t *testing.T, at site, holder address) *duel {
	t.Helper()
	settingUp <- struct{}{}
	defer func() { <-settingUp }()
	d := &duel{subject: s, site: at, name: freshName()}
	s.prepared(t, at.other, d.name)
	d.holder = s.open(t, holder)
	d.held = got(s.hold(bounded(t), d.holder, d.name))(t)
	d.told = startCall(t, func() error {
		select {
		case <-d.held.Context().Done():
			return nil
		case <-t.Context().Done():
			return t.Context().Err()
		}
	})
	return d
}

// challenge starts the rival. coordkit's rivals share the site's client.
func (d *duel) challenge(t *testing.T) {
	if d.peer == "" {
		d.challengeWith(t, d.site.other)
	} else {
		d.challengeWith(t, d.open(t, d.site.address))
	}
}

func (d *duel) challengeWith(t *testing.T, c coord.Client) {
	d.rival = start(t, func() (coord.Hold, error) {
		h, err := d.recipe.rival(t.Context(), c, d.name)
		d.overlap = err == nil && d.held.Context().Err() == nil
		return h, err
	})
}

// lineUp is challengeWith that waits for the rival's nodes, and returns them.
func (d *duel) lineUp(t *testing.T, c coord.Client) []string {
	t.Helper()
	before := d.site.contenders(t, d.name)
	if d.challengeWith(t, c); d.unlisted {
		return nil
	}
	d.site.awaitContenders(t, d.name, len(before)+1)
	return slices.DeleteFunc(d.site.contenders(t, d.name), func(path string) bool { return slices.Contains(before, path) })
}

// judgeToldFirst waits for the rival. The margin is negative for a holder that was told late.
func (d *duel) judgeToldFirst(t *testing.T, promise string) {
	t.Helper()
	if !d.rival.succeeds(d.patience()) {
		d.judge(t, promise+" (the rival acquires)", false)
		return
	}
	d.judge(t, promise, !d.overlap)
	if d.told.succeeds(shortTTL) {
		figures.time(promise, d.who(), d.rival.at.Sub(d.told.at))
	}
	if d.peer == "" {
		wantError(t, "the holder's context", context.Cause(d.held.Context()), coord.ErrLost)
	}
}

// judgeUnharmed checks that the holder still holds, and that the rival gets its turn afterwards.
func (d *duel) judgeUnharmed(t *testing.T, promise string) {
	t.Helper()
	held := d.held.Context().Err() == nil && !d.rival.finished()
	released := startCall(t, func() error { return d.held.Release(t.Context()) }).succeeds(d.patience())
	if !d.judge(t, promise, held && released && d.rival.succeeds(d.patience())) {
		t.Logf("still held: %v, released: %v", held, released)
	}
}
