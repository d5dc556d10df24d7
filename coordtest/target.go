package coordtest

import (
	"cmp"
	"context"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

// A Target is what the suite runs on. Only Open is required. Its functions are
// called concurrently.
type Target struct {
	// Open returns a new client, which the suite closes.
	Open func(ctx context.Context, spec ClientSpec) (coord.Client, error)
	// OpenFaulty is Open for a client with a Network of its own. Without it,
	// the cases that cut a client off are left out.
	OpenFaulty func(ctx context.Context, spec ClientSpec) (coord.Client, Network, error)
	// Nodes lists what is stored below a root, with paths relative to it such
	// as "/a/b". Without it, the cases that count nodes are left out.
	Nodes func(ctx context.Context, root string) ([]backend.Node, error)
	// Remove deletes a root once its case has closed all its clients.
	Remove func(ctx context.Context, root string) error

	// TTL is the session life of the clients that get cut off, and the store
	// must be willing to grant it. The others ask for three times as much. The
	// default is 4 s.
	TTL time.Duration
	// Timeout bounds each case. The default is a minute plus four TTL.
	Timeout time.Duration
	// Parallel is how many cases without faults run at once; the default is 4.
	// Fault cases mostly wait, so five times as many of them run beside those.
	// A case has up to five clients.
	Parallel int
}

// A ClientSpec describes a client that a case needs.
type ClientSpec struct {
	// Root is a fresh name of letters, digits and dashes. Clients with the same
	// Root must share a root in the store, and others must not.
	Root     string
	Identity string
	TTL      time.Duration
}

// A Network lies between one client and the store. If it is also an
// [io.Closer], the suite closes it after the client.
type Network interface {
	// Cut silently stops all traffic, on new connections too.
	Cut()
	// Heal undoes Cut. It does nothing to a whole network.
	Heal()
}

// LeftOut returns the cases that cannot run on the target.
func (target Target) LeftOut() []Case {
	var cases []Case
	for _, c := range Cases() {
		if target.lacks(c) != "" {
			cases = append(cases, c)
		}
	}
	return cases
}

// lacks says why c cannot run, or is empty.
func (target Target) lacks(c Case) string {
	switch {
	case c.Faults && target.OpenFaulty == nil:
		return "it needs to cut a client's network"
	case c.CountsNodes && target.Nodes == nil:
		return "it needs to list the stored nodes"
	}
	return ""
}

func (target Target) withDefaults() Target {
	target.TTL = cmp.Or(max(target.TTL, 0), 4*time.Second)
	target.Timeout = cmp.Or(max(target.Timeout, 0), time.Minute+4*target.TTL)
	target.Parallel = cmp.Or(max(target.Parallel, 0), 4)
	return target
}
