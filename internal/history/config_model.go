package history

import (
	"fmt"
	"slices"

	"github.com/coordkit/coordkit/coord"
)

type verb string

const (
	get    verb = "get"
	set    verb = "set"
	remove verb = "delete"
)

// An access is a call on a register, with its result.
type access struct {
	verb verb
	// value is "" for a missing key, and version is 0 if nobody learned it.
	value     string
	version   int64
	condition coord.Condition

	conflict, unknown bool
}

func (a access) String() string {
	text := fmt.Sprintf("%s %q v%d", a.verb, a.value, a.version)
	switch a.condition.Kind {
	case coord.CondAbsent:
		text += " if absent"
	case coord.CondVersion:
		text += fmt.Sprintf(" if v%d", a.condition.Version)
	}
	switch {
	case a.conflict:
		return text + ": conflict"
	case a.unknown:
		return text + ": unknown"
	}
	return text
}

// resolve closes the spans of the writes whose outcome is unknown. Left open, as
// is usual, each would double the search. One that was seen had been applied by
// then. One that was not becomes a credit in the cell, from the time of its call.
func (r *register) resolve(l *ledger) {
	for i := range r.journal.ops {
		op := &r.journal.ops[i]
		a := op.Input.(access)
		seen, applied := l.seen[keyedValue{r.keys[0], a.value}]
		switch {
		case a.verb == set && applied && a.unknown:
			a.version, a.unknown, op.Return = seen.version, false, seen.at
		case a.verb == set && applied:
			a.version = seen.version
		case a.unknown:
			op.Return = op.Call
		}
		op.Input = a
	}
}

// A cell is the state of a register.
type cell struct {
	value            string
	version, highest int64
	// maySet and mayDelete count the unseen writes that may yet be applied.
	maySet, mayDelete int
}

// step spends a credit only on a result that needs one.
func (c cell) step(a access) []cell {
	switch {
	case a.unknown && a.verb == set:
		c.maySet++
		return []cell{c}
	case a.unknown:
		c.mayDelete++
		return []cell{c}
	}
	if next := c.apply(a); next != nil {
		return next
	}
	overwritten := cell{"unseen", 0, c.highest, c.maySet - 1, c.mayDelete}
	deleted := cell{"", 0, c.highest, c.maySet, c.mayDelete - 1}
	return slices.DeleteFunc(append(overwritten.apply(a), deleted.apply(a)...), func(c cell) bool { return c.maySet < 0 || c.mayDelete < 0 })
}

func (c cell) apply(a access) []cell {
	met := true
	switch a.condition.Kind {
	case coord.CondAbsent:
		met = c.value == ""
	case coord.CondVersion:
		met = c.version == a.condition.Version
	}
	switch {
	case a.verb == get:
		return only(c, c.value == a.value && c.version == a.version)
	case a.conflict:
		return only(c, !met)
	}
	rises := a.version == 0 || a.version > c.highest
	c.value, c.version, c.highest = a.value, a.version, max(c.highest, a.version)
	return only(c, met && rises)
}
