package history

import (
	"context"
	"errors"
	"path"

	"github.com/coordkit/coordkit/coord"
)

// A configTrial has two registers. One is a key. The other is a pair of keys that
// Apply writes and List reads together, so half an Apply shows as a torn pair.
type configTrial struct {
	scope
	ledger       *ledger
	single, pair *register
	tree, key    views
}

type register struct {
	keys    []string
	journal journal[access]
}

func newConfigTrial(s scope) *configTrial {
	return &configTrial{
		scope:  s,
		ledger: newLedger(s),
		single: &register{keys: []string{s.name + "/single"}},
		pair:   &register{keys: []string{s.name + "/pair/first", s.name + "/pair/deeper/second"}},
	}
}

func (t *configTrial) join(m *member) {
	for role, r := range map[string]*register{"single": t.single, "pair": t.pair} {
		var version int64
		t.work(m, role, func(w *worker) {
			if w.oneIn(3) {
				version = t.read(w, r)
			} else if written := t.write(w, r, version); written != 0 {
				version = written
			}
		})
	}
	t.watchTree(m)
	t.watchKey(m)
}

// read returns the version, or 0 if it found none.
func (t *configTrial) read(w *worker, r *register) int64 {
	var entries []coord.Entry
	when, err := w.call(func(ctx context.Context) (err error) {
		if r == t.pair {
			entries, err = w.client.Config().List(ctx, path.Dir(r.keys[0]))
			return err
		}
		entry, err := w.client.Config().Get(ctx, r.keys[0])
		if err == nil {
			entries = append(entries, entry)
		}
		return err
	}, coord.ErrNotFound)
	if err != nil && !errors.Is(err, coord.ErrNotFound) {
		return 0
	}
	found := map[string]coord.Entry{}
	for _, e := range entries {
		t.ledger.saw(e)
		found[e.Key] = e
	}
	if t.torn(found) {
		t.failf(ErrConfig, "List shows half an Apply: %v", describe(found))
	}
	r.gave(w.client, when, found)
	return found[r.keys[0]].Version
}

// gave records a read.
func (r *register) gave(m *member, when span, found map[string]coord.Entry) {
	first := found[r.keys[0]]
	r.journal.add(m, when, access{verb: get, value: string(first.Value), version: first.Version})
}

func (t *configTrial) torn(entries map[string]coord.Entry) bool {
	return string(entries[t.pair.keys[0]].Value) != string(entries[t.pair.keys[1]].Value)
}

// write returns the new version, if it was told one.
func (t *configTrial) write(w *worker, r *register, lastSeen int64) int64 {
	a := access{verb: set, value: w.fresh()}
	if w.oneIn(5) {
		a = access{verb: remove}
	}
	var conds []coord.Condition
	if w.oneIn(2) {
		if a.condition = coord.IfAbsent(); lastSeen != 0 {
			a.condition = coord.IfVersion(lastSeen)
		}
		conds = append(conds, a.condition)
	}
	when, err := w.call(func(ctx context.Context) (err error) {
		config, value := w.client.Config(), []byte(a.value)
		switch {
		case r == t.pair && a.verb == set:
			err = config.Apply(ctx, coord.SetOp(r.keys[0], value, conds...), coord.SetOp(r.keys[1], value))
		case r == t.pair:
			err = config.Apply(ctx, coord.DeleteOp(r.keys[1]), coord.DeleteOp(r.keys[0], conds...))
		case a.verb == set:
			a.version, err = config.Set(ctx, r.keys[0], value, conds...)
		default:
			err = config.Delete(ctx, r.keys[0], conds...)
		}
		return err
	}, coord.ErrConflict)
	if a.verb == set {
		t.ledger.wrote(a.value, err)
	}
	if err == nil {
		t.succeeded()
		if a.version != 0 {
			t.ledger.saw(coord.Entry{Key: r.keys[0], Value: []byte(a.value), Version: a.version})
		}
	}
	if a.unknown, a.conflict = isUnknown(err), errors.Is(err, coord.ErrConflict); a.conflict || !refused(err) {
		r.journal.add(w.client, when, a)
	}
	return a.version
}

func (t *configTrial) settle(ctx context.Context, m *member) error {
	when := span{call: t.round.tick()}
	entries, err := m.Config().List(ctx, t.name)
	if when.ret = t.round.tick(); err != nil {
		return err
	}
	all, single := map[string]coord.Entry{}, map[string]coord.Entry{}
	for _, e := range entries {
		t.ledger.saw(e)
		if all[e.Key] = e; e.Key == t.single.keys[0] {
			single[e.Key] = e
		}
	}
	for _, r := range []*register{t.single, t.pair} {
		r.gave(m, when, all)
	}
	return errors.Join(t.tree.agree(t.scope, describe(all)), t.key.agree(t.scope, describe(single)))
}

func (t *configTrial) check() {
	t.ledger.check()
	for name, r := range map[string]*register{"single": t.single, "pair": t.pair} {
		r.resolve(t.ledger)
		linearize(t.scope, ErrConfig, name, &r.journal, cell.step)
	}
}
