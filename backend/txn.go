package backend

import "fmt"

// A Txn is one atomic write. No path appears in it twice, and its [Load] fits.
type Txn struct {
	Ops []Op
	// Reads see the store at or after the write. They save a round trip.
	Reads []Query
	// ReadOnConflict asks for their answers with a [Conflict] too.
	ReadOnConflict bool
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
	// HandOff marks a Delete as a holder's release: see [Gone.HandedOff]. On an
	// Append it says that the last node at Path went so, which must not count for this one.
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

// Kind is what an Op does.
type Kind int

// The kinds of Op.
const (
	// Check only tests If, which is Present, MadeAt or AtVersion.
	Check Kind = iota
	// Put creates or replaces a node.
	Put
	// Delete removes a node if there is one.
	Delete
	// Append creates a node after all others in its folder. No node has Path, and
	// the store may add digits to it. If it adds none, Path may be appended again
	// once the node is gone.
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
	TestCreated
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

// MadeAt requires the node that was appended at this revision. To a store that adds
// digits to appended paths, which are then never used again, it is the same as [Present].
func MadeAt(rev int64) Condition { return Condition{TestCreated, rev} }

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
	case TestCreated:
		return n != nil && n.Created == c.Value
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
	// Ops has the indexes of some, at least one, of the ops that failed, in order. A
	// fence, which is a Check of [MadeAt], is never passed over for a later op.
	Ops []int
	// Reads answers Txn.Reads, or is nil.
	Reads [][]Node
}

func (c *Conflict) Error() string { return fmt.Sprintf("the conditions of ops %v do not hold", c.Ops) }
