package coord

import (
	"context"
	"iter"
)

// ConfigWatch is a tree of keys and values. A key is a path such as "db/host",
// and "/db/host/" is the same one. Setting it does not create the key "db". A
// key whose value is empty still exists.
//
// A watch can skip states. Those that it yields come in order, and it catches up
// with the latest. An error, such as that of its context, is its last item.
type ConfigWatch interface {
	// Get is never stale: it reflects all writes that had returned when it began.
	// A missing key is [ErrNotFound].
	Get(ctx context.Context, key string) (Entry, error)
	// List returns all keys below dir, sorted; "" is everything. It never shows
	// half an Apply.
	List(ctx context.Context, dir string) ([]Entry, error)
	Set(ctx context.Context, key string, value []byte, conds ...Condition) (version int64, err error)
	// Delete of a missing key succeeds, unless a condition says otherwise.
	Delete(ctx context.Context, key string, conds ...Condition) error
	// Apply does all of ops or none. Each key may appear once.
	Apply(ctx context.Context, ops ...Op) error
	// Watch first yields the present state: Created, or Deleted if there is none.
	Watch(ctx context.Context, key string) iter.Seq2[Event, error]
	// WatchTree first yields all that is below dir, as Created, even if that is
	// nothing. Each batch is sorted by key and never holds half an Apply.
	WatchTree(ctx context.Context, dir string) iter.Seq2[[]Event, error]
}

// An Entry is a key's value. A key's versions rise and are never reused, even
// after a Delete.
type Entry struct {
	Key     string
	Value   []byte
	Version int64
}

// An Event is a change to a key. A Deleted one has only the Key.
type Event struct {
	Kind EventKind
	Entry
}

// EventKind says how a key differs from what the watch last reported.
type EventKind int

// The kinds of Event.
const (
	Created EventKind = iota + 1
	Changed
	Deleted
)

func (k EventKind) String() string {
	switch k {
	case Created:
		return "created"
	case Changed:
		return "changed"
	case Deleted:
		return "deleted"
	}
	return "unknown"
}

// A Condition must hold for a write to be applied. Make one with [IfVersion],
// [IfAbsent] or [While].
type Condition struct {
	Kind    ConditionKind
	Version int64
	Hold    Hold
}

// ConditionKind says which function made a [Condition].
type ConditionKind int

// The kinds of Condition.
const (
	CondVersion ConditionKind = iota + 1
	CondAbsent
	CondWhile
)

// IfVersion requires the key to be at version v, else [ErrConflict].
func IfVersion(v int64) Condition { return Condition{Kind: CondVersion, Version: v} }

// IfAbsent requires the key not to exist, else [ErrConflict].
func IfAbsent() Condition { return Condition{Kind: CondAbsent} }

// While requires h to stand in the store when the write is applied, else
// [ErrLost]. h must belong to the same store and root as the write, else
// [ErrInvalid]. The result is also a [PutOption].
func While(h Hold) Condition { return Condition{Kind: CondWhile, Hold: h} }

// Any other Condition has no Hold, which Put refuses.
func (c Condition) applyToPut(o *PutOptions) { o.While = append(o.While, c.Hold) }

// An Op is one step of an Apply. Make one with [SetOp] or [DeleteOp].
type Op struct {
	Key        string
	Value      []byte
	Delete     bool
	Conditions []Condition
}

// SetOp is Set as a step of an Apply.
func SetOp(key string, value []byte, conds ...Condition) Op {
	return Op{Key: key, Value: value, Conditions: conds}
}

// DeleteOp is Delete as a step of an Apply.
func DeleteOp(key string, conds ...Condition) Op {
	return Op{Key: key, Delete: true, Conditions: conds}
}
