package backend

import "fmt"

// The size of a Txn, set by the tighter store: etcd takes 128 operations and
// ZooKeeper a little under 1 MiB.
const (
	// MaxSteps bounds len(Ops) + len(Reads).
	MaxSteps = 126
	// MaxBytes bounds the sum of [Op.Size].
	MaxBytes = 900 << 10
)

// A Txn is one atomic write. No path appears in it twice.
type Txn struct {
	Ops []Op
	// Reads see the store at or after the write, and are answered on a
	// [Conflict] too. They save a round trip.
	Reads []Query
}

// An Op is a step of a Txn.
type Op struct {
	Kind Kind
	Path string
	Data []byte
	If   Condition
	// Ephemeral makes this session the node's owner, even if it had another.
	// Without it a new node is persistent, and one that If requires to exist
	// keeps its owner.
	Ephemeral bool
	// HandOff marks a Delete as a holder's release: see [Gone.HandedOff].
	HandOff bool
	// Reusable marks the Delete of a node that may be created again and then
	// compared with [AtRev].
	Reusable bool
	// Whole marks ops that readers must see together: see [Query.Whole].
	Whole bool
	// Nested marks a node that may be a folder too, or may get a node at its
	// folder's path: see [Either].
	Nested bool
	// Redraw marks a Draw after one whose result was lost. Its Litter covers both.
	Redraw bool
	// Keep is for a tree that another library shares.
	Keep Keep
}

// Keep says which of the folders made for a node outlast it, where folders are real.
type Keep int

// The folders to keep. By default none, or all for a Nested node.
const (
	// KeepAbove keeps all but the folder of an ephemeral node. A Nested Put with
	// it is refused rather than written to such a folder, which would take it along.
	KeepAbove Keep = iota + 1
	KeepAll
)

// Size is about how many bytes op adds to a request, at most.
func (op Op) Size() int { return len(op.Data) + 2*len(op.Path) + 96 }

// Kind is what an Op does.
type Kind int

// The kinds of Op.
const (
	// Check only tests If, which is Present or AtVersion.
	Check Kind = iota
	// Put creates or replaces a node.
	Put
	// Delete removes a node if there is one.
	Delete
	// Append creates a node after all others in its folder. Path is unique, and
	// the store may add digits to it.
	Append
	// Draw takes a number greater than all drawn at Path before.
	Draw
)

// A Condition is on the node at an Op's Path. The zero value always holds.
type Condition struct {
	Test  Test
	Value int64
}

// Test is a kind of Condition.
type Test int

// The tests.
const (
	TestNone Test = iota
	TestAbsent
	TestPresent
	TestVersion
	TestRev
)

// Absent requires that there is no node.
func Absent() Condition { return Condition{Test: TestAbsent} }

// Present requires that there is a node.
func Present() Condition { return Condition{Test: TestPresent} }

// AtVersion requires a node with this Version. It is free on every store, but a
// node that was deleted and created again can pass it.
func AtVersion(version int64) Condition { return Condition{TestVersion, version} }

// AtRev requires a node with this Rev. It may cost a read. Only a successor of
// a node that was deleted without [Op.Reusable], during the Commit, can pass it.
func AtRev(rev int64) Condition { return Condition{TestRev, rev} }

// Holds tests n, which is nil if there is no node.
func (c Condition) Holds(n *Node) bool {
	switch c.Test {
	case TestAbsent:
		return n == nil
	case TestPresent:
		return n != nil
	case TestVersion:
		return n != nil && n.Version == c.Value
	case TestRev:
		return n != nil && n.Rev == c.Value
	}
	return true
}

// NeedsNode reports whether c can hold only for a node that exists.
func (c Condition) NeedsNode() bool { return c.Test >= TestPresent }

// A Result is what an applied Txn gave.
type Result struct {
	// Rev may be 0 unless the Txn has a Put to a node that exists.
	Rev int64
	// Drawn has, at the index of each Draw, its number, or 0 to draw again. It
	// may be nil if there was no Draw.
	Drawn []int64
	// Reads answers Txn.Reads. It is nil if they failed.
	Reads [][]Node
	// Litter lists ephemeral nodes that the store needed for this Txn. The
	// caller deletes them soon. It is set along with ErrInDoubt too.
	Litter []string
}

// A Conflict means that a condition did not hold, and nothing was applied.
type Conflict struct {
	// Ops has the indexes of some, at least one, of the ops that failed.
	Ops []int
	// Reads answers Txn.Reads, or is nil.
	Reads [][]Node
}

func (c *Conflict) Error() string { return fmt.Sprintf("the conditions of ops %v do not hold", c.Ops) }
