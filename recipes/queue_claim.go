package recipes

import (
	"cmp"
	"maps"
	"slices"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

const (
	// The most that one round claims.
	roundItems = 10_000
	roundBytes = 32 << 20
	// A write has three ops and a read for each item, and room for a glance.
	bucketsPerWrite = 7
	claimsPerWrite  = (link.MaxSteps - bucketsPerWrite - 1) / 4
	claimsPerWave   = 4 * claimsPerWrite
)

// A round claims the head of the line for its takers. It goes by a reading made
// since the last of them came, so no taker misses an item that has come
// back or has jumped the line.
type round struct {
	consumer *consumer
	session  *link.Session
	guard    *link.Guard
	takers   []*taker
	// pool has what has been claimed so far, by ID.
	pool  map[string]*delivery
	bytes int
}

// claimHead returns the last survey. The pool then has its picks, or the first of
// them, and perhaps others.
func (r *round) claimHead() (found survey, err error) {
	c, sc := r.consumer, &r.consumer.scanner
	look := sc.glanceAt(c, r.session, bucketsPerRead)
	// A lone consumer saves a round trip: it claims what came next last time, and
	// reads along with that to see whether it was right.
	if guess := sc.guess(c.demand(r.takers)); guess != nil {
		if look, _, err = r.claim(guess, true); err != nil {
			return survey{}, err
		}
	}
	for again := false; ; again = true {
		if look.answers == nil {
			if look.answers, err = r.session.Read(r.session.Context(), look.queries...); err != nil {
				return survey{}, err
			}
		}
		// Takers who came during the read share the write, if a glance goes with it.
		waiting := c.waiting()
		joined := len(waiting) > 0 && !slices.Contains(r.takers, waiting[len(waiting)-1])
		if found, err = sc.scan(r, look, max(c.demand(waiting), 1)); err != nil {
			return survey{}, err
		}
		wanted := found.picks[:min(len(found.picks), c.demand(waiting))]
		unclaimed := slices.DeleteFunc(slices.Clone(wanted), r.has)
		// After a write, what is in hand goes out rather than wait for more.
		if len(unclaimed) == 0 || again && r.has(wanted[0]) {
			return found, nil
		}
		var conflict bool
		if look, conflict, err = r.claim(unclaimed, found.rivals || again || joined); err != nil || !conflict && !joined {
			return found, err
		}
		r.takers = waiting
	}
}

func (r *round) has(p pick) bool { return r.pool[p.ID] != nil }

// guess is nil unless the last scan saw enough items that have never been taken.
func (sc *scanner) guess(want int) (picks []pick) {
	last := sc.last
	if sc.last = (survey{}); last.rivals || len(last.spare) < want {
		return nil
	}
	for _, item := range last.spare[:want] {
		if item.HasState {
			return nil
		}
		picks = append(picks, pick{Item: item})
	}
	return picks
}

// claim adds to the pool, a few writes at a time, until a rival is in the way. It
// returns the glance for the next scan, already read if withGlance is set.
func (r *round) claim(picks []pick, withGlance bool) (look *glance, conflict bool, err error) {
	look = r.consumer.scanner.glanceAt(r.consumer, r.session, bucketsPerWrite)
	for wave := range slices.Chunk(picks, claimsPerWave) {
		chunks := slices.Collect(slices.Chunk(wave, claimsPerWrite))
		writes := make([]link.Write, len(chunks))
		for i, chunk := range chunks {
			writes[i] = r.claimWrite(chunk)
		}
		last := len(writes) - 1
		if withGlance {
			writes[last].Reads = append(writes[last].Reads, look.queries...)
		}
		if err := r.session.Connected(r.session.Context()); err != nil {
			return look, false, err
		}
		for i, pending := range r.session.Submit(writes...) {
			result, failure := pending.Result()
			if lost := link.AsConflict(failure); lost != nil {
				conflict, result.Reads = true, lost.Reads
			} else if err = cmp.Or(err, failure); failure == nil {
				r.claimed(chunks[i], result)
			}
			if look.answers = nil; i == last && withGlance && result.Reads != nil {
				look.answers = result.Reads[len(chunks[i]):]
			}
		}
		if conflict || err != nil || r.bytes > roundBytes {
			break
		}
	}
	return look, conflict && err == nil, err
}

func (r *round) claimWrite(picks []pick) link.Write {
	w := link.Write{Guard: r.guard}
	for _, p := range picks {
		stateIs := backend.Absent()
		if p.stateVersion != 0 {
			stateIs = backend.AtVersion(p.stateVersion)
		}
		w.Ops = append(w.Ops,
			backend.Op{Kind: backend.Check, Path: p.Path, If: backend.Present()},
			backend.Op{Kind: backend.Put, Path: p.Claim(), If: backend.Absent(), Ephemeral: true},
			backend.Op{Kind: backend.Put, Path: p.State(), Data: layout.State{Attempts: p.state.Attempts + 1}.Encode(), If: stateIs})
		w.Reads = append(w.Reads, backend.Query{Path: p.Path})
	}
	return w
}

func (r *round) claimed(picks []pick, result backend.Result) {
	for i, p := range picks {
		d := r.consumer.queue.newDelivery(r.session, result.Rev, p.Item, p.state.Attempts+1, backend.AtVersion(p.stateVersion+1))
		body := link.First(result.Reads[i])
		if body == nil {
			d.drop()
			continue
		}
		d.stored, d.body = body.Data, append([]byte{}, body.Data...)
		r.pool[p.ID], r.bytes = d, r.bytes+len(body.Data)
	}
}

// close returns the claims on the first of picks, up to a gap. The others go back
// before any taker returns, so that the next Take, anywhere, finds them.
func (r *round) close(picks []pick) (head []*delivery) {
	for _, p := range picks {
		if !r.has(p) {
			break
		}
		head = append(head, r.pool[p.ID])
		delete(r.pool, p.ID)
	}
	if len(r.pool) > 0 {
		r.consumer.scanner.last = survey{}
		giveBack(slices.Collect(maps.Values(r.pool)))
	}
	return head
}
