package coordtest

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/coordkit/coordkit/coord"
)

func configWatchCases() []Case {
	return []Case{
		plain(WatchesConverge, "Watch reports created changed and deleted", watchKey),
		plain(WatchesConverge, "WatchTree reports children at any depth", watchTree),
		plain(WatchesConverge, "a watch never goes backwards", watchUnderChurn),
		plain(WatchesConverge, "a slow reader reaches the present", slowReader),
		plain(WatchesConverge, "nobody sees half an Apply", wholeApplies),
		withFaults(WatchesConverge, "across a short cut", func(t *trial) {
			watchesAcross(t, func(c faulty, _ coord.Client, meanwhile func()) { t.cutBriefly(c, meanwhile) })
		}),
		withFaults(WatchesConverge, "across a lost session", func(t *trial) {
			watchesAcross(t, func(c faulty, witness coord.Client, meanwhile func()) {
				t.cutUntilExpired(c, witness)
				meanwhile()
				t.heal(c)
			})
		}),
	}
}

func (t *trial) watch(cfg coord.ConfigWatch, key string) stream[coord.Event] {
	return follow(t, func(ctx context.Context) iter.Seq2[coord.Event, error] { return cfg.Watch(ctx, key) })
}

func (t *trial) watchTree(cfg coord.ConfigWatch, dir string) stream[[]coord.Event] {
	return follow(t, func(ctx context.Context) iter.Seq2[[]coord.Event, error] { return cfg.WatchTree(ctx, dir) })
}

func created(e coord.Entry) coord.Event { return coord.Event{Kind: coord.Created, Entry: e} }
func changed(e coord.Entry) coord.Event { return coord.Event{Kind: coord.Changed, Entry: e} }
func deleted(key string) coord.Event {
	return coord.Event{Kind: coord.Deleted, Entry: coord.Entry{Key: key}}
}

// A mirror is the state that a watch has reported. It checks that each event
// makes sense after those before.
type mirror struct {
	t       *trial
	entries map[string]coord.Entry
	newest  map[string]int64
}

func (t *trial) newMirror() mirror { return mirror{t, map[string]coord.Entry{}, map[string]int64{}} }

func byKey(a, b coord.Entry) int { return strings.Compare(a.Key, b.Key) }

func (m mirror) apply(events ...coord.Event) {
	m.t.True(slices.IsSortedFunc(events, func(a, b coord.Event) int { return byKey(a.Entry, b.Entry) }), "a batch is not sorted")
	for _, e := range events {
		_, known := m.entries[e.Key]
		m.t.Equal(e.Kind != coord.Created, known, "%q was reported as %s", e.Key, e.Kind)
		if e.Kind == coord.Deleted {
			delete(m.entries, e.Key)
			continue
		}
		m.t.Greater(e.Version, m.newest[e.Key], "the watch went backwards on %q", e.Key)
		m.entries[e.Key], m.newest[e.Key] = e.Entry, e.Version
	}
}

func (m mirror) list() []coord.Entry { return slices.SortedFunc(maps.Values(m.entries), byKey) }

func (m mirror) shows(want []coord.Entry) bool {
	return slices.EqualFunc(m.list(), want, func(a, b coord.Entry) bool {
		return a.Key == b.Key && a.Version == b.Version && string(a.Value) == string(b.Value)
	})
}

func watchKey(t *trial) {
	cfg, watcher := t.client("writer").Config(), t.client("watcher").Config()
	seen := t.watch(watcher, "/dir/key/")
	t.Equal(deleted("dir/key"), seen.next())
	for range 2 {
		t.Equal(created(t.set(cfg, "dir/key", "same")), seen.next())
		entry := t.set(cfg, "dir/key", "same")
		t.Equal(changed(entry), seen.next())

		// A second watch of the key that comes and goes must not disturb the first.
		other := t.watch(watcher, "dir/key")
		t.Equal(created(entry), other.next())
		other.cancel()
		t.ErrorIs(errOf(other.result()), context.Canceled)

		for _, key := range []string{"dir", "dir/key2", "dir/key/below"} {
			t.set(cfg, key, "not watched")
		}
		seen.staysQuiet()
		t.NoError(cfg.Delete(t.ctx, "dir/key"))
		t.Equal(deleted("dir/key"), seen.next())
	}
}

func watchTree(t *trial) {
	cfg, watcher := t.client("writer").Config(), t.client("watcher").Config()
	seen := t.watchTree(watcher, "dir")
	t.Empty(seen.next())
	keys := []string{"dir/a", "dir/a/b/c/d", "dir/z"}
	for range 2 {
		var all []coord.Event
		for _, key := range keys {
			t.Equal([]coord.Event{created(t.set(cfg, key, "1"))}, seen.next())
			entry := t.set(cfg, key, "2")
			t.Equal([]coord.Event{changed(entry)}, seen.next())
			all = append(all, created(entry))
		}
		t.set(cfg, "dir", "not below")
		t.set(cfg, "dir2/a", "not below")
		seen.staysQuiet()
		t.Equal(all, t.watchTree(watcher, "/dir/").next())

		for _, key := range keys {
			t.NoError(cfg.Delete(t.ctx, key))
			t.Equal([]coord.Event{deleted(key)}, seen.next())
		}
	}
}

func watchUnderChurn(t *trial) {
	cfg, watcher := t.client("writer").Config(), t.client("watcher").Config()
	keys := []string{"a", "b/c", "b/d/e"}
	tree, single := t.watchTree(watcher, ""), t.watch(watcher, keys[1])
	t.Equal(deleted(keys[1]), single.next())
	t.together(len(keys), func(i int) {
		for round := range 30 {
			if round%3 == 1 {
				t.NoError(cfg.Delete(t.ctx, keys[i]))
			} else {
				t.set(cfg, keys[i], strconv.Itoa(round))
			}
		}
	})
	final := must(cfg.List(t.ctx, ""))
	for m := t.newMirror(); !m.shows(final); {
		m.apply(tree.next()...)
	}
	for m := t.newMirror(); !m.shows(final[1:2]); {
		m.apply(single.next())
	}
}

func slowReader(t *trial) {
	c := t.client("a")
	cfg, m := c.Config(), t.newMirror()
	const writes = 300
	var final []coord.Entry
	batches := 0
	for events, err := range cfg.WatchTree(t.ctx, "") {
		m.apply(must(events, err)...)
		if batches++; final == nil {
			// The writes are on the reader's own client, which it must not hold up.
			t.together(5, func(i int) {
				for _, value := range numbered("value", writes/5) {
					t.set(cfg, strconv.Itoa(i), value)
				}
			})
			final = must(cfg.List(t.ctx, ""))
		}
		if m.shows(final) {
			break
		}
	}
	t.True(m.shows(final), "the watch ended early")
	t.Less(batches, writes/2, "changes were kept for a slow reader instead of merged")
}

func wholeApplies(t *trial) {
	cfg, reader := t.client("writer").Config(), t.client("reader").Config()
	const last = "30"
	// Each Apply changes three keys and moves a fourth.
	apply := func(round int) {
		value := []byte(strconv.Itoa(round))
		t.NoError(cfg.Apply(t.ctx,
			coord.SetOp("set/a", value), coord.SetOp("set/m/n", value), coord.SetOp("set/z", value),
			coord.SetOp("set/moving/"+strconv.Itoa(round), value), coord.DeleteOp("set/moving/"+strconv.Itoa(round-1)),
		))
	}
	isLast := func(entries []coord.Entry) bool {
		t.Len(entries, 4, "half an Apply")
		for _, e := range entries {
			t.Equal(string(entries[0].Value), string(e.Value), "half an Apply")
		}
		return string(entries[0].Value) == last
	}
	apply(0)
	seen, m := t.watchTree(reader, "set"), t.newMirror()
	m.apply(seen.next()...)
	t.together(2, func(i int) {
		for round := 1; round <= 30; round++ {
			if i == 0 {
				apply(round)
			} else {
				isLast(must(reader.List(t.ctx, "set")))
			}
		}
	})
	for !isLast(m.list()) {
		m.apply(seen.next()...)
	}
}

func watchesAcross(t *trial, outage func(c faulty, witness coord.Client, meanwhile func())) {
	writer, watcher := t.client("writer"), t.faultyClient("watcher")
	cfg := writer.Config()
	for _, key := range []string{"changed", "deleted", "kept", "dir/reborn"} {
		t.set(cfg, key, "old")
	}
	tree, m := t.watchTree(watcher.Config(), ""), t.newMirror()
	m.apply(tree.next()...)
	kept, gone, reborn := t.watch(watcher.Config(), "kept"), t.watch(watcher.Config(), "deleted"), t.watch(watcher.Config(), "dir/reborn")
	for _, s := range []stream[coord.Event]{kept, gone, reborn} {
		t.Equal(coord.Created, s.next().Kind)
	}

	var again coord.Entry
	outage(watcher, writer, func() {
		t.set(cfg, "changed", "new")
		t.set(cfg, "new/created", "new")
		t.NoError(cfg.Delete(t.ctx, "deleted"))
		t.NoError(cfg.Delete(t.ctx, "dir/reborn"))
		again = t.set(cfg, "dir/reborn", "old")
	})
	for final := must(cfg.List(t.ctx, "")); !m.shows(final); {
		m.apply(tree.next()...)
	}
	t.Equal(deleted("deleted"), gone.next())
	for reborn.next().Version != again.Version {
	}

	entry := t.set(cfg, "kept", "later")
	t.Equal(changed(entry), kept.next())
	t.Equal([]coord.Event{changed(entry)}, tree.next())
}
