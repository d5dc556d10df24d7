package coordtest

import (
	"errors"
	"slices"
	"strconv"

	"github.com/coordkit/coordkit/coord"
)

func configCases() []Case {
	return about("ConfigWatch", slices.Concat([]Case{
		plain(Basics, "Get sees every finished write", getSeesWrites),
		plain(Basics, "Apply is all or nothing", applyIsAtomic),
		plain(Names, "a level is not a key and an empty value is a value", levelsAndKeys),
		plain(VersionsNeverReused, "conditions hold or conflict", conditions),
		plain(VersionsNeverReused, "across delete and create", versionsAcrossDeletes),
		plain(VersionsNeverReused, "compare and swap loses no update", racingSwaps),
		plain(VersionsNeverReused, "one IfAbsent wins a race", racingCreates),
		plain(Fenced, "Delete and Apply under While", fencedConfig),
		plain(WriteHappensOnce, "the error of a cancelled Set tells the truth", cancelledSets),
		withFaults(WriteHappensOnce, "short cuts cause no false conflict", swapsAcrossCuts),
	}, configWatchCases())...)
}

func (t *trial) set(cfg coord.ConfigWatch, key, value string, conds ...coord.Condition) coord.Entry {
	version, err := cfg.Set(t.ctx, key, []byte(value), conds...)
	t.NoError(err, "set %q", key)
	t.Positive(version)
	return coord.Entry{Key: key, Value: []byte(value), Version: version}
}

// values lists dir as key=value.
func (t *trial) values(cfg coord.ConfigWatch, dir string) (pairs []string) {
	for _, e := range must(cfg.List(t.ctx, dir)) {
		pairs = append(pairs, e.Key+"="+string(e.Value))
	}
	return pairs
}

func getSeesWrites(t *trial) {
	a, b := t.client("a").Config(), t.client("b").Config()
	t.ErrorIs(errOf(b.Get(t.ctx, "key")), coord.ErrNotFound)
	for _, value := range numbered("value", 20) {
		t.Equal(t.set(a, "key", value), must(b.Get(t.ctx, "key")))
	}

	buffer := []byte("mine")
	must(a.Set(t.ctx, "key", buffer))
	clear(buffer)
	clear(must(a.Get(t.ctx, "key")).Value)
	clear(must(a.List(t.ctx, ""))[0].Value)
	t.Equal("mine", string(must(b.Get(t.ctx, "key")).Value), "the store shares memory with a caller")

	t.NoError(a.Delete(t.ctx, "key"))
	t.ErrorIs(errOf(b.Get(t.ctx, "key")), coord.ErrNotFound)
	t.NoError(a.Delete(t.ctx, "key"))
}

func applyIsAtomic(t *trial) {
	cfg := t.client("a").Config()
	old := t.set(cfg, "old", "1")
	ops := func(version int64) []coord.Op {
		return []coord.Op{
			coord.SetOp("new/a", []byte("2"), coord.IfAbsent()),
			coord.SetOp("new/a/b", []byte("3")),
			coord.DeleteOp("missing"),
			coord.DeleteOp("old", coord.IfVersion(version)),
		}
	}
	t.ErrorIs(cfg.Apply(t.ctx, ops(old.Version+1)...), coord.ErrConflict)
	t.ErrorIs(cfg.Apply(t.ctx, coord.SetOp("twice", nil), coord.DeleteOp("/twice/")), coord.ErrInvalid)
	t.NoError(cfg.Apply(t.ctx))
	t.Equal([]coord.Entry{old}, must(cfg.List(t.ctx, "")))

	t.NoError(cfg.Apply(t.ctx, ops(old.Version)...))
	t.Equal([]string{"new/a=2", "new/a/b=3"}, t.values(cfg, ""))
}

func levelsAndKeys(t *trial) {
	cfg := t.client("a").Config()
	t.Empty(t.values(cfg, ""))
	for _, key := range []string{"db/z", "/db/pool/max/", "db-2", "db0/x", "db/pool.size", "db/é"} {
		t.set(cfg, key, "v")
	}
	t.ErrorIs(errOf(cfg.Get(t.ctx, "db")), coord.ErrNotFound)
	t.NoError(cfg.Delete(t.ctx, "db"))
	t.Equal("db/pool/max", must(cfg.Get(t.ctx, "/db/pool/max")).Key)
	below := []string{"db/pool.size=v", "db/pool/max=v", "db/z=v", "db/é=v"}
	t.Equal(below, t.values(cfg, "/db/"))

	t.set(cfg, "db", "", coord.IfAbsent())
	t.Empty(must(cfg.Get(t.ctx, "db")).Value)
	t.Equal(below, t.values(cfg, "db"))
	t.Equal(slices.Concat([]string{"db=", "db-2=v"}, below, []string{"db0/x=v"}), t.values(cfg, ""))

	t.NoError(cfg.Delete(t.ctx, "db"))
	t.ErrorIs(errOf(cfg.Get(t.ctx, "db")), coord.ErrNotFound)
	t.Equal(below, t.values(cfg, "db"))
	t.Empty(t.values(cfg, "d"))
	t.ErrorIs(errOf(cfg.Set(t.ctx, "/", nil)), coord.ErrInvalid)
}

func conditions(t *trial) {
	cfg := t.client("a").Config()
	refused := func(conds ...coord.Condition) {
		t.ErrorIs(errOf(cfg.Set(t.ctx, "key", []byte("wrong"), conds...)), coord.ErrConflict)
		t.ErrorIs(cfg.Delete(t.ctx, "key", conds...), coord.ErrConflict)
	}
	refused(coord.IfVersion(1))
	first := t.set(cfg, "key", "same", coord.IfAbsent())
	refused(coord.IfAbsent())
	second := t.set(cfg, "key", "same", coord.IfVersion(first.Version))
	t.Greater(second.Version, first.Version)
	refused(coord.IfVersion(first.Version))
	refused(coord.IfVersion(second.Version + 1))
	t.Equal(second, must(cfg.Get(t.ctx, "key")))

	t.NoError(cfg.Delete(t.ctx, "key", coord.IfVersion(second.Version)))
	refused(coord.IfVersion(second.Version))
	t.NoError(cfg.Delete(t.ctx, "key", coord.IfAbsent()))
}

func versionsAcrossDeletes(t *trial) {
	a, b := t.client("a").Config(), t.client("b").Config()
	last := t.set(a, "dir/key", "same")
	for range 5 {
		t.NoError(b.Delete(t.ctx, "dir/key"))
		again := t.set(b, "dir/key", "same")
		t.Greater(again.Version, last.Version)
		t.ErrorIs(errOf(a.Set(t.ctx, "dir/key", nil, coord.IfVersion(last.Version))), coord.ErrConflict)
		t.ErrorIs(a.Delete(t.ctx, "dir/key", coord.IfVersion(last.Version)), coord.ErrConflict)
		last = must(a.Get(t.ctx, "dir/key"))
	}
}

func racingSwaps(t *trial) {
	clients := t.clients("a", "b", "c")
	t.set(clients[0].Config(), "count", "0")
	t.together(6, func(i int) {
		cfg := clients[i%3].Config()
		for added := 0; added < 5; {
			e := must(cfg.Get(t.ctx, "count"))
			t.sleep(rounding) // lets the others read the same version
			next := strconv.Itoa(must(strconv.Atoi(string(e.Value))) + 1)
			if _, err := cfg.Set(t.ctx, "count", []byte(next), coord.IfVersion(e.Version)); err == nil {
				added++
			} else {
				t.ErrorIs(err, coord.ErrConflict)
			}
		}
	})
	t.Equal("30", string(must(clients[0].Config().Get(t.ctx, "count")).Value))
}

func racingCreates(t *trial) {
	clients := t.clients("a", "b")
	values := numbered("value", 8)
	errs := make([]error, len(values))
	t.together(len(values), func(i int) {
		errs[i] = errOf(clients[i%2].Config().Set(t.ctx, "new/deep/key", []byte(values[i]), coord.IfAbsent()))
		t.set(clients[i%2].Config(), "other/"+values[i], "a neighbour's conflict must not fail this")
	})
	winner := string(must(clients[0].Config().Get(t.ctx, "new/deep/key")).Value)
	for i, err := range errs {
		if values[i] == winner {
			t.NoError(err)
		} else {
			t.ErrorIs(err, coord.ErrConflict)
		}
	}
}

func fencedConfig(t *trial) {
	a, b := t.client("a"), t.client("b")
	// The writer is not the holder's client, so it is the store that has to refuse.
	cfg, h := b.Config(), fairLock.hold(t, a)
	both := []coord.Op{coord.SetOp("x", []byte("1"), coord.While(h)), coord.SetOp("y", []byte("1"), coord.While(h))}
	t.NoError(cfg.Apply(t.ctx, both...))
	t.ErrorIs(errOf(cfg.Set(t.ctx, "x", nil, coord.While(h), coord.IfAbsent())), coord.ErrConflict)
	t.NoError(cfg.Delete(t.ctx, "y", coord.While(h)))

	t.NoError(b.Admin().Evict(t.ctx, t.line(a)[0].ID))
	t.ErrorIs(cfg.Delete(t.ctx, "x", coord.While(h)), coord.ErrLost)
	t.ErrorIs(cfg.Apply(t.ctx, append(both, coord.SetOp("z", nil))...), coord.ErrLost)
	t.Equal([]string{"x=1"}, t.values(cfg, ""))
}

func cancelledSets(t *trial) {
	cfg := t.client("a").Config()
	outcomes := map[string]error{}
	for round, key := range numbered("key", 40) {
		outcomes[key] = errOf(cfg.Set(t.racing(round), key, nil, coord.IfAbsent()))
	}
	t.sleep(quiet)
	for key, outcome := range outcomes {
		t.NotErrorIs(outcome, coord.ErrConflict)
		switch _, err := cfg.Get(t.ctx, key); {
		case outcome == nil:
			t.NoError(err)
		case !errors.Is(outcome, coord.ErrUnknownOutcome):
			t.ErrorIs(err, coord.ErrNotFound, "%s was written, though its Set failed with %v", key, outcome)
		}
	}
}

func swapsAcrossCuts(t *trial) {
	c := t.faultyClient("a")
	last := t.set(c.Config(), "key", "first")
	t.amidShortCuts(c, func(i int) { last = t.set(c.Config(), "key", strconv.Itoa(i), coord.IfVersion(last.Version)) })
	t.Equal(last, must(c.Config().Get(t.ctx, "key")))
}
