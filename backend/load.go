package backend

// The size of a Txn. Conditions are bounded by etcd, which takes 128 in a
// transaction, and bytes by ZooKeeper, which takes a little under 1 MiB.
const (
	// MaxSteps bounds the ops and reads, except in a bulk Txn. A hand-off counts twice.
	MaxSteps = 126
	// MaxBytes bounds the sum of [Op.Size].
	MaxBytes = 900 << 10

	// A bulk Txn has more steps, but fewer conditions and bytes: ZooKeeper sends
	// an ACL with each new node.
	MaxBulkSteps      = 600
	MaxBulkConditions = 120
	MaxBulkBytes      = 640 << 10
)

// A Load is what some ops and reads add to a Txn.
type Load struct{ Steps, Conditions, Bytes int }

// LoadOf measures ops.
func LoadOf(ops ...Op) Load {
	l := Load{Steps: len(ops)}
	for _, op := range ops {
		if l.Bytes += op.Size(); op.If.Test != TestNone {
			l.Conditions++
		}
		if op.HandOff {
			l.Steps++
		}
	}
	return l
}

// Load measures the whole Txn.
func (t Txn) Load() Load { return LoadOf(t.Ops...).Plus(Load{Steps: len(t.Reads)}) }

// Plus adds two loads.
func (l Load) Plus(m Load) Load {
	return Load{l.Steps + m.Steps, l.Conditions + m.Conditions, l.Bytes + m.Bytes}
}

// Fits reports whether every store must take a Txn of this size.
func (l Load) Fits() bool {
	return l.Steps <= MaxSteps && l.Bytes <= MaxBytes ||
		l.Steps <= MaxBulkSteps && l.Conditions <= MaxBulkConditions && l.Bytes <= MaxBulkBytes
}

// Size is about how many bytes op adds to a request, at most.
func (op Op) Size() int { return len(op.Data) + 2*len(op.Path) + 96 }
