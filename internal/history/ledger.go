package history

import (
	"sync"

	"github.com/coordkit/coordkit/coord"
)

// A ledger sets what the writers of config were told against what readers saw.
// Each write has a value of its own.
type ledger struct {
	scope
	mu       sync.Mutex
	outcomes map[string]error
	seen     map[keyedValue]sighting
}

type keyedValue struct{ key, value string }

// A sighting is proof that a write had been applied by the time at.
type sighting struct{ version, at int64 }

func newLedger(s scope) *ledger {
	return &ledger{scope: s, outcomes: map[string]error{}, seen: map[keyedValue]sighting{}}
}

func (l *ledger) wrote(value string, outcome error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.outcomes[value] = outcome
}

func (l *ledger) saw(e coord.Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	id := keyedValue{e.Key, string(e.Value)}
	if first, seen := l.seen[id]; !seen {
		l.seen[id] = sighting{e.Version, l.round.tick()}
	} else if first.version != e.Version {
		l.failf(ErrOutcome, "one write gave %s=%s the versions %d and %d", e.Key, e.Value, first.version, e.Version)
	}
}

func (l *ledger) check() {
	for id := range l.seen {
		if outcome, written := l.outcomes[id.value]; !written {
			l.failf(ErrOutcome, "%s=%s was read but never written", id.key, id.value)
		} else if refused(outcome) {
			l.failf(ErrOutcome, "%s=%s was read, though its writer was told: %v", id.key, id.value, outcome)
		}
	}
}
