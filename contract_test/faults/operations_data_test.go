package faults

import (
	"context"
	"errors"
	"iter"

	"github.com/coordkit/coordkit/coord"
)

var configCalls = []operation{
	{"set", change(func(s stage, _ int64) []coord.Op { return []coord.Op{coord.SetOp(s.key(), ours)} })},
	{"set if version", change(func(s stage, v int64) []coord.Op { return []coord.Op{coord.SetOp(s.key(), ours, coord.IfVersion(v))} })},
	{"delete", change(func(s stage, _ int64) []coord.Op { return []coord.Op{coord.DeleteOp(s.key())} })},
	{"delete if version", change(func(s stage, v int64) []coord.Op { return []coord.Op{coord.DeleteOp(s.key(), coord.IfVersion(v))} })},
	{"apply", change(func(s stage, v int64) []coord.Op {
		return []coord.Op{coord.SetOp(s.key(), ours, coord.IfVersion(v)), coord.DeleteOp(s.key() + "2")}
	})},
	{"create while holding", createWhileHolding},
	{raisingTheFloor, raiseFloor},
}

var ours, theirs = []byte("ours"), []byte("theirs")

func (s stage) key() string { return s.name + "/key" }

// entry is zero for a missing key.
func (s stage) entry() coord.Entry {
	entry, err := s.other.Config().Get(s.ctx, s.key())
	if !errors.Is(err, coord.ErrNotFound) {
		must(s.t, err)
	}
	return entry
}

// A keyWatch counts the writes to a key that the other client did not make. It overwrites each one that it sees,
// so a second would show.
type keyWatch struct {
	stage
	version int64
	writes  int
	last    coord.Entry
}

func (w *keyWatch) overwrite() {
	if entry := w.entry(); entry.Version != w.version {
		w.writes, w.last = w.writes+1, entry
		w.version = got(w.other.Config().Set(w.ctx, w.key(), theirs))(w.t)
	}
}

func (w *keyWatch) check(err error, land func()) {
	if errors.Is(err, coord.ErrUnknownOutcome) && w.c.Config().Delete(w.ctx, w.name+"/missing") == nil {
		// The client is alive, so it carries the write through.
		eventually(w.t, func() error {
			w.overwrite()
			return unless(w.writes > 0, "the write has not arrived")
		})
	}
	w.overwrite()
	land()
	w.overwrite()
	w.agree(err, w.writes)
	must(w.t, w.other.Config().Delete(w.ctx, w.key()))
}

func change(ops func(s stage, version int64) []coord.Op) func(stage) trial {
	return func(s stage) trial {
		w := &keyWatch{stage: s, version: got(s.other.Config().Set(s.ctx, s.key(), theirs))(s.t)}
		batch := ops(s, w.version)
		return trial{func(ctx context.Context) error { return s.c.Config().Apply(ctx, batch...) }, w.overwrite, w.check}
	}
}

func createWhileHolding(s stage) trial {
	w := &keyWatch{stage: s}
	while, undo := s.whileHeld()
	var version int64
	return trial{
		call: func(ctx context.Context) (err error) {
			version, err = s.c.Config().Set(ctx, s.key(), ours, coord.IfAbsent(), while)
			return err
		},
		meanwhile: w.overwrite,
		check: func(err error, land func()) {
			if w.check(err, land); err == nil && version != w.last.Version {
				s.t.Errorf("Set returned version %d, and wrote %d", version, w.last.Version)
			}
			undo()
		},
	}
}

func raiseFloor(s stage) trial {
	floor := got(s.other.Config().Set(s.ctx, s.key(), theirs))(s.t) + 1_000_000
	return trial{
		call: func(ctx context.Context) error { return s.c.Admin().RaiseFloor(ctx, floor) },
		check: func(err error, land func()) {
			land()
			if version := got(s.other.Config().Set(s.ctx, s.key(), theirs))(s.t); err == nil && version <= floor {
				s.t.Errorf("version %d is not above the floor %d", version, floor)
			}
			must(s.t, s.other.Config().Delete(s.ctx, s.key()))
		},
	}
}

var idCalls = []operation{{"next ID", nextID()}, {"next ID of a block", nextID(coord.Block(10))}}

func nextID(opts ...coord.IDOption) func(stage) trial {
	return func(s stage) trial {
		draw := func() int64 { return got(s.other.IDGen(s.name).Next(s.ctx))(s.t) }
		before := draw()
		var id, during int64
		return trial{
			call: func(ctx context.Context) (err error) {
				id, err = s.c.IDGen(s.name, opts...).Next(ctx)
				return err
			},
			meanwhile: func() { during = draw() },
			check: func(err error, land func()) {
				land()
				if after := draw(); err == nil && (id <= before || id == during || id >= after) {
					s.t.Errorf("got ID %d; others got %d before, %d meanwhile and %d after", id, before, during, after)
				}
			},
		}
	}
}

var registryCalls = []operation{
	{"register", func(s stage) trial { return register(s, nil) }},
	{"register over an older one", func(s stage) trial { return register(s, s.registered(s.other, "older:1")) }},
	{"update an instance", updateInstance},
	{"deregister", deregister},
}

func instanceAt(addr string) coord.Instance { return coord.Instance{ID: "one", Addr: addr} }

func (s stage) registered(c coord.Client, addr string) coord.Registration {
	return got(c.Registry().Register(s.ctx, s.name, instanceAt(addr)))(s.t)
}

func (s stage) wantListed(addr string) {
	s.t.Helper()
	if all := got(s.other.Registry().Instances(s.ctx, s.name))(s.t); len(all) != 1 || all[0].Addr != addr {
		s.t.Errorf("the service has %v, want %s", all, addr)
	}
}

// supersede checks that a newer registration survives a late request.
func (s stage) supersede(land func()) {
	s.t.Helper()
	newer := s.registered(s.other, "newer:1")
	land()
	s.wantListed("newer:1")
	must(s.t, newer.Deregister(s.ctx))
}

func register(s stage, older coord.Registration) trial {
	var reg coord.Registration
	return trial{
		call: func(ctx context.Context) (err error) {
			reg, err = s.c.Registry().Register(ctx, s.name, instanceAt("ours:1"))
			return err
		},
		check: func(err error, land func()) {
			if err == nil {
				s.wantListed("ours:1")
				s.supersede(land)
				s.awaitEnd(reg)
			}
			if older != nil {
				must(s.t, older.Deregister(s.ctx))
			}
		},
	}
}

// awaitEnd waits until a superseded registration knows.
func (s stage) awaitEnd(reg coord.Registration) {
	s.t.Helper()
	if !closedWithin(reg.Context().Done(), patience) {
		s.t.Error("the superseded registration goes on")
	}
}

func updateInstance(s stage) trial {
	reg := s.registered(s.c, "ours:1")
	return trial{
		call: func(ctx context.Context) error { return reg.Update(ctx, instanceAt("ours:2")) },
		check: func(err error, land func()) {
			if err == nil {
				s.wantListed("ours:2")
			}
			s.supersede(land)
			s.awaitEnd(reg)
		},
	}
}

func deregister(s stage) trial {
	return trial{
		call: s.registered(s.c, "ours:1").Deregister,
		check: func(_ error, land func()) {
			s.awaitNoOrphans(s.t, s.name)
			s.supersede(land)
		},
	}
}

var watchWaits = []operation{
	{"watch a key", watching(func(ctx context.Context, s stage) iter.Seq2[coord.Event, error] {
		return s.c.Config().Watch(ctx, s.key())
	})},
	{"watch a tree", watching(func(ctx context.Context, s stage) iter.Seq2[[]coord.Event, error] {
		return s.c.Config().WatchTree(ctx, s.name)
	})},
	{"watch a service", watching(func(ctx context.Context, s stage) iter.Seq2[[]coord.Instance, error] {
		return s.c.Registry().Watch(ctx, s.name)
	})},
	{"observe an election", watching(func(ctx context.Context, s stage) iter.Seq2[coord.Leader, error] {
		return s.c.Election(s.name).Observe(ctx)
	})},
}

func watching[T any](watch func(context.Context, stage) iter.Seq2[T, error]) func(stage) trial {
	return func(s stage) trial {
		return trial{
			call: func(ctx context.Context) (last error) {
				for _, last = range watch(ctx, s) {
				}
				return last
			},
			check: func(err error, _ func()) {
				if err == nil {
					s.t.Error("the watch ended without an error")
				}
			},
		}
	}
}
