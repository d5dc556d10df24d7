package history

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/coordkit/coordkit/coord"
)

// A fence is a key that only a line's sole holder writes, under While. In the
// order of its versions, the writers' tokens must never fall.
type fence struct {
	*ledger
	// tokens has each value's writer. The ledger's mutex guards it.
	tokens map[string]int64
}

func newFence(s scope) *fence { return &fence{newLedger(s), map[string]int64{}} }

// write first reads, which shows up a late write whose caller had given up.
func (f *fence) write(w *worker, hold coord.Hold) {
	// Through another client, the write outlives the holder's session.
	via := w.client
	if members := f.round.fleet.members(); w.oneIn(3) && len(members) > 0 {
		via = members[w.IntN(len(members))]
	}
	_, _ = w.call(func(ctx context.Context) error {
		entry, err := via.Config().Get(ctx, f.name)
		if err == nil {
			f.saw(entry)
		}
		return err
	}, coord.ErrNotFound, coord.ErrClosed)

	entry, ended := coord.Entry{Key: f.name, Value: []byte(w.fresh())}, hold.Context().Err() != nil
	_, err := w.call(func(ctx context.Context) (err error) {
		entry.Version, err = via.Config().Set(ctx, entry.Key, entry.Value, coord.While(hold))
		return err
	}, coord.ErrLost, coord.ErrClosed)
	f.wrote(string(entry.Value), err)
	if err == nil {
		f.saw(entry)
	}
	if err == nil && ended {
		f.failf(ErrFence, "the hold with token %d had ended before its write began", hold.Token())
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tokens[string(entry.Value)] = hold.Token()
}

func (f *fence) check() {
	f.ledger.check()
	var highest int64
	byVersion := func(a, b keyedValue) int { return cmp.Compare(f.seen[a].version, f.seen[b].version) }
	for _, id := range slices.SortedFunc(maps.Keys(f.seen), byVersion) {
		token := f.tokens[id.value]
		if token < highest {
			f.failf(ErrFence, "the holder of token %d wrote version %d, after the holder of %d had written", token, f.seen[id].version, highest)
		}
		highest = max(highest, token)
	}
}
