package history

import "fmt"

// A move is the start or the end of a grant.
type move struct {
	*grant
	ends bool
}

func (m move) String() string {
	switch {
	case m.ends:
		return fmt.Sprintf("last seen holding %d", m.token)
	case m.shared:
		return fmt.Sprintf("share %d", m.token)
	}
	return fmt.Sprintf("acquire %d", m.token)
}

// A room is the state of a line.
type room struct {
	sharers int
	taken   bool
	// highest is among all tokens, and highestSole among those that were not shared.
	highest, highestSole int64
}

func (t *lineTrial) step(r room, m move) []room {
	legal := true
	switch {
	case m.ends && m.shared:
		r.sharers--
	case m.ends:
		r.taken = false
	case m.shared:
		legal = !r.taken && m.token > r.highestSole && (t.workload != Semaphore || r.sharers < permits)
		r.sharers++
	default:
		legal = !r.taken && r.sharers == 0 && m.token > r.highest
		r.taken, r.highestSole = true, m.token
	}
	r.highest = max(r.highest, m.token)
	return only(r, legal)
}

func (t *lineTrial) check() {
	t.tenures.look()
	var moves journal[move]
	tokens := map[int64]bool{}
	for _, g := range t.grants {
		if tokens[g.token] {
			t.failf(ErrHolders, "the token %d was given twice", g.token)
		}
		if tokens[g.token] = true; g.until != 0 {
			moves.add(g.client, span{g.asked, g.from}, move{g, false})
			moves.add(g.client, span{g.until, g.until}, move{g, true})
		}
	}
	linearize(t.scope, ErrHolders, "holds", &moves, t.step)
	t.fence.check()
}
