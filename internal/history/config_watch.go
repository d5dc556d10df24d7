package history

import (
	"context"
	"fmt"
	"iter"

	"github.com/coordkit/coordkit/coord"
)

// A replica is what a watch's events add up to.
type replica struct {
	entries map[string]coord.Entry
	highest map[string]int64
}

func newReplica() replica { return replica{map[string]coord.Entry{}, map[string]int64{}} }

func (t *configTrial) replay(m *member, r replica, e coord.Event) {
	if _, known := r.entries[e.Key]; known == (e.Kind == coord.Created) {
		t.failf(ErrWatch, "%s was told that %s was %s, and had %v", m, e.Key, e.Kind, describe(r.entries))
	}
	if e.Kind == coord.Deleted {
		delete(r.entries, e.Key)
		return
	}
	if e.Version <= r.highest[e.Key] {
		t.failf(ErrWatch, "%s saw %s at version %d after %d", m, e.Key, e.Version, r.highest[e.Key])
	}
	r.entries[e.Key], r.highest[e.Key] = e.Entry, e.Version
	t.ledger.saw(e.Entry)
}

func (t *configTrial) watchTree(m *member) {
	r := newReplica()
	open := func(ctx context.Context) iter.Seq2[[]coord.Event, error] { return m.Config().WatchTree(ctx, t.name) }
	watch(t.scope, m, open, func(events []coord.Event) {
		for _, e := range events {
			t.replay(m, r, e)
		}
		if t.torn(r.entries) {
			t.failf(ErrWatch, "%s saw half an Apply: %v", m, describe(r.entries))
		}
		t.tree.show(m, describe(r.entries))
	})
}

func (t *configTrial) watchKey(m *member) {
	r, first := newReplica(), true
	open := func(ctx context.Context) iter.Seq2[coord.Event, error] {
		return m.Config().Watch(ctx, t.single.keys[0])
	}
	watch(t.scope, m, open, func(e coord.Event) {
		if !first || e.Kind != coord.Deleted {
			t.replay(m, r, e)
		}
		first = false
		t.key.show(m, describe(r.entries))
	})
}

func describe(entries map[string]coord.Entry) map[string]string {
	texts := make(map[string]string, len(entries))
	for key, e := range entries {
		texts[key] = fmt.Sprintf("%s@%d", e.Value, e.Version)
	}
	return texts
}
