package patterns

import (
	"fmt"
	"slices"

	"github.com/coordkit/coordkit/coord"
)

func party(id string) presence { return presence{id, id} }

// rounds is the stored state. The last party to leave a round removes it. A broken
// one stays while any of its parties lives, so none can take it for complete.
type rounds []roundState

type roundState struct {
	Parties int      `json:"parties"`
	Members []string `json:"members"`
	Left    []string `json:"left,omitempty"`
	Broken  bool     `json:"broken,omitempty"`
}

func (s roundState) isFull() bool { return len(s.Members) >= s.Parties }

func (s roundState) isGathering() bool { return !s.Broken && !s.isFull() }

// watchedBy is the next member, round the ring, that has yet to leave. So while any
// member lives, a death among those is seen, at the cost of one watch each.
func (s roundState) watchedBy(id string) []presence {
	at := slices.Index(s.Members, id)
	for _, next := range slices.Concat(s.Members[at+1:], s.Members[:at]) {
		if !slices.Contains(s.Left, next) {
			return []presence{party(next)}
		}
	}
	return nil
}

func (all rounds) of(id string) *roundState {
	for i := range all {
		if slices.Contains(all[i].Members, id) {
			return &all[i]
		}
	}
	return nil
}

func (all *rounds) admit(id string, parties int) error {
	at := slices.IndexFunc(*all, roundState.isGathering)
	if at < 0 {
		at, *all = len(*all), append(*all, roundState{Parties: parties})
	}
	round := &(*all)[at]
	if round.Parties != parties {
		return fmt.Errorf("%w: it is in use with %d parties, not %d", coord.ErrInvalid, round.Parties, parties)
	}
	round.Members = append(round.Members, id)
	return nil
}

// awaiting returns the unbroken round that id has yet to leave, or nil.
func (all rounds) awaiting(id string) *roundState {
	if round := all.of(id); round != nil && !round.Broken && !slices.Contains(round.Left, id) {
		return round
	}
	return nil
}

// leave, desert and sweep report whether they changed anything.
func (all *rounds) leave(id string) bool {
	round := all.awaiting(id)
	if round != nil {
		round.Left = append(round.Left, id)
		all.remove(func(s roundState) bool { return len(s.Left) == s.Parties })
	}
	return round != nil
}

func (all rounds) desert(id string) bool {
	round := all.awaiting(id)
	if round != nil {
		round.Broken = true
	}
	return round != nil
}

func (all *rounds) sweep(gone map[string]bool) bool {
	return all.remove(func(s roundState) bool {
		return !slices.ContainsFunc(s.Members, func(id string) bool { return !gone[id] })
	})
}

func (all *rounds) remove(over func(roundState) bool) bool {
	before := len(*all)
	if *all = slices.DeleteFunc(*all, over); len(*all) == 0 {
		*all = nil // so that the key is deleted
	}
	return len(*all) < before
}
