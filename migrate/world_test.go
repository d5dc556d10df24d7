package migrate_test

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/backend/memory"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/history/flaky"
	"github.com/coordkit/coordkit/migrate"
	"github.com/coordkit/coordkit/recipes"
)

const ttl = 2 * time.Second

// A side indexes whatever there is one of for each store.
type side = int

const (
	source side = iota
	destination
)

// A world is a migration between two memory stores, in a synctest bubble.
type world struct {
	*testing.T
	// ctx ends, so that a call that is stuck fails.
	ctx     context.Context
	stores  [2]*memory.Store
	configs [2]recipes.Config
	seed    uint64
	tasks   sync.WaitGroup

	mu      sync.Mutex
	parties []*party
	down    [2]bool
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, [2]*memory.Store{memory.New(), memory.New()}, "/old", "/new")
		w.runAhead(source)
		test(w)
	})
}

func newWorld(t *testing.T, stores [2]*memory.Store, from, to string) *world {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	w := &world{T: t, ctx: ctx, stores: stores, configs: [2]recipes.Config{{Root: from, TTL: ttl}, {Root: to, TTL: ttl}}}
	t.Cleanup(func() {
		cancel()
		w.tasks.Wait()
		for _, p := range w.parties {
			p.nets[source].Wait()
			p.nets[destination].Wait()
		}
	})
	return w
}

// runAhead puts a store's revisions far above the other's, as ZooKeeper's are.
func (w *world) runAhead(s side) {
	session := w.rawSession(s)
	for range 3000 {
		must(session.Commit(w.ctx, backend.Txn{Ops: []backend.Op{{Kind: backend.Put, Path: "/elsewhere"}}}))(w)
	}
}

// rawSession stands in for another library.
func (w *world) rawSession(s side) backend.Session {
	return must(w.stores[s].Connect(w.ctx, backend.SessionConfig{TTL: ttl, Logger: slog.New(slog.DiscardHandler)}))(w)
}

// must is for a call's two results: must(call())(w).
func must[T any](value T, err error) func(*world) T {
	return func(w *world) T {
		w.Helper()
		require.NoError(w, err)
		return value
	}
}

func errOf[T any](_ T, err error) error { return err }

// A party is one process's network to both stores.
type party struct {
	world *world
	name  string
	wires [2]*memory.Wire
	nets  [2]*flaky.Store

	// The world's mutex guards these.
	cut     [2]bool
	dead    bool
	commits int
	// onCommit is called before and after each write, with a count of such moments.
	onCommit func(moment int)
	// watchLag delays the news of each store.
	watchLag [2]time.Duration
}

func (w *world) newParty(name string) *party {
	w.mu.Lock()
	defer w.mu.Unlock()
	p := &party{world: w, name: name}
	for s, store := range w.stores {
		p.wires[s] = store.NewWire()
		p.nets[s] = flaky.New(p.wires[s], w.seed<<16+uint64(2*len(w.parties)+s))
	}
	w.parties = append(w.parties, p)
	p.rewire()
	return p
}

// change edits the state of the networks.
func (w *world) change(edit func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	edit()
	for _, p := range w.parties {
		p.rewire()
	}
}

func (p *party) rewire() {
	for s, wire := range p.wires {
		if p.dead || p.cut[s] || p.world.down[s] {
			wire.Cut()
		} else {
			wire.Heal()
		}
	}
}

func (w *world) setDown(s side, down bool) { w.change(func() { w.down[s] = down }) }
func (p *party) setCut(s side, cut bool)   { p.world.change(func() { p.cut[s] = cut }) }
func (p *party) kill()                     { p.world.change(func() { p.dead = true }) }

// atMoment calls fn, which may sleep, at a moment counted from now.
func (p *party) atMoment(n int, fn func()) {
	p.world.change(func() {
		p.commits, p.onCommit = 0, func(moment int) {
			if moment == n {
				fn()
			}
		}
	})
}

func (p *party) end(s side) migrate.End {
	cfg := p.world.configs[s]
	cfg.Identity = p.name
	return migrate.End{Store: hookedStore{p.nets[s], p, s}, Config: cfg}
}

type hookedStore struct {
	backend.Store
	party *party
	side  side
}

func (s hookedStore) Connect(ctx context.Context, cfg backend.SessionConfig) (backend.Session, error) {
	session, err := s.Store.Connect(ctx, cfg)
	return hookedSession{session, s.party, s.side}, err
}

type hookedSession struct {
	backend.Session
	party *party
	side  side
}

func (s hookedSession) Commit(ctx context.Context, txn backend.Txn) (backend.Result, error) {
	s.moment()
	defer s.moment()
	return s.Session.Commit(ctx, txn)
}

func (s hookedSession) moment() {
	p := s.party
	p.world.mu.Lock()
	moment, hook := p.commits, p.onCommit
	p.commits++
	p.world.mu.Unlock()
	if hook != nil {
		hook(moment)
	}
}

func (s hookedSession) Watch(ctx context.Context, q backend.Query, update func(backend.Update)) error {
	return s.Session.Watch(ctx, q, func(u backend.Update) {
		s.party.world.mu.Lock()
		lag := s.party.watchLag[s.side]
		s.party.world.mu.Unlock()
		select {
		case <-time.After(lag):
			update(u)
		case <-ctx.Done():
		}
	})
}

// A client is a migrating one.
type client struct {
	coord.Client
	*party
}

func (w *world) open(name string) (client, error) {
	p := w.newParty(name)
	c, err := migrate.Open(w.ctx, p.end(source), p.end(destination))
	if err == nil {
		w.Cleanup(func() { c.Close() })
	}
	return client{c, p}, err
}

func (w *world) client(name string) client { return must(w.open(name))(w) }

// plain opens a client that knows only one store.
func (w *world) plain(s side, name string) (coord.Client, error) {
	end := w.newParty(name).end(s)
	c, err := recipes.New(w.ctx, end.Store, end.Config)
	if err == nil {
		w.Cleanup(func() { c.Close() })
	}
	return c, err
}

// operate runs one command of a new operator.
func (p *party) operate(ctx context.Context, command func(*migrate.Operator) error) error {
	operator, err := migrate.Operate(ctx, p.end(source), p.end(destination))
	if err != nil {
		return err
	}
	defer operator.Close()
	return command(operator)
}

func (p *party) advance(ctx context.Context, opts migrate.AdvanceOptions) error {
	return p.operate(ctx, func(o *migrate.Operator) error { return errOf(o.Advance(ctx, opts)) })
}

func (w *world) tryAdvance(to migrate.Phase) error {
	return w.newParty("operator").advance(w.ctx, migrate.AdvanceOptions{To: to})
}

func (w *world) advance(to migrate.Phase) {
	w.Helper()
	require.NoError(w, w.tryAdvance(to))
	require.Equal(w, to, w.status().Phase)
}

func (w *world) rollback() error {
	return w.newParty("operator").operate(w.ctx, func(o *migrate.Operator) error { return o.Rollback(w.ctx) })
}

func (w *world) status() (status migrate.Status) {
	require.NoError(w, w.newParty("operator").operate(w.ctx, func(o *migrate.Operator) (err error) {
		status, err = o.Status(w.ctx)
		return err
	}))
	return status
}

func (w *world) verify() (report migrate.Report) {
	require.NoError(w, w.newParty("operator").operate(w.ctx, func(o *migrate.Operator) (err error) {
		report, err = o.Verify(w.ctx)
		return err
	}))
	return report
}

// settle lets all that is on its way arrive. The bubble's time costs nothing.
func (w *world) settle() { time.Sleep(ttl / 20) }

var steps = []migrate.Phase{migrate.Both, migrate.Switched, migrate.New}

// afterEachStep takes the steps one by one.
func (w *world) afterEachStep(check func(migrate.Phase)) {
	for _, phase := range steps {
		w.advance(phase)
		w.settle()
		check(phase)
	}
}

func (w *world) set(c coord.Client, key, value string, conds ...coord.Condition) int64 {
	w.Helper()
	return must(c.Config().Set(w.ctx, key, []byte(value), conds...))(w)
}

func (w *world) get(c coord.Client, key string) string {
	w.Helper()
	return string(must(c.Config().Get(w.ctx, key))(w).Value)
}

// record returns a function that gives a watch's items since it was last called.
func record[T any](w *world, watch iter.Seq2[T, error]) func() []T {
	var mu sync.Mutex
	var items []T
	w.tasks.Go(func() {
		for item, err := range watch {
			if err != nil {
				if w.Context().Err() == nil {
					w.Errorf("a watch ended with: %v", err)
				}
				return
			}
			mu.Lock()
			items = append(items, item)
			mu.Unlock()
		}
	})
	return func() (news []T) {
		w.settle()
		mu.Lock()
		defer mu.Unlock()
		news, items = items, nil
		return news
	}
}

func name(prefix string, n int) string { return fmt.Sprint(prefix, n) }
