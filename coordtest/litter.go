package coordtest

import (
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/coordkit/coordkit/backend"
)

func anyNode(backend.Node) bool { return true }

func isEphemeral(n backend.Node) bool { return n.Owner != "" }

// isContent leaves out the root's own records, and nodes that could be empty
// folders which the server has yet to reap.
func isContent(n backend.Node) bool {
	return !strings.HasPrefix(n.Path, privateFolder+"/") && (isEphemeral(n) || len(n.Data) > 0)
}

// leavesAtMost waits until no more than limit of the root's nodes pass keep.
func (t *trial) leavesAtMost(limit int, keep func(backend.Node) bool) {
	t.eventually(func(a *assert.Assertions) {
		left := t.stored(keep)
		a.LessOrEqual(len(left), limit, "nodes were left behind: %q", left)
	})
}
