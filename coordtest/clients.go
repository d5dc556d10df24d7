package coordtest

import (
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

// client opens a client whose network never fails.
func (t *trial) client(identity string) coord.Client { return t.clientOf(t.root, identity) }

func (t *trial) clientOf(root, identity string) coord.Client {
	c := must(t.target.Open(t.ctx, ClientSpec{Root: root, Identity: identity, TTL: 3 * t.target.TTL}))
	t.atEnd(func() { _ = c.Close() })
	return c
}

func (t *trial) clients(identities ...string) []coord.Client {
	clients := make([]coord.Client, len(identities))
	for i, identity := range identities {
		clients[i] = t.client(identity)
	}
	return clients
}

// A faulty client can be cut off.
type faulty struct {
	coord.Client
	Network
}

func (t *trial) faultyClient(identity string) faulty {
	c, network, err := t.target.OpenFaulty(t.ctx, ClientSpec{Root: t.root, Identity: identity, TTL: t.target.TTL})
	t.NoError(err)
	t.atEnd(func() {
		network.Heal()
		_ = c.Close()
		if err := closeNetwork(network); err != nil {
			t.Errorf("close the network of %s: %v", identity, err)
		}
	})
	return faulty{c, network}
}

// cutUntilExpired cuts c off and returns once witness has seen the store end
// c's session.
func (t *trial) cutUntilExpired(c faulty, witness coord.Client) {
	canary := func(c coord.Client) coord.Lock { return c.Space("canary").Lock("session") }
	must(canary(c).Acquire(t.ctx))
	c.Cut()
	hold, err := canary(witness).Acquire(t.ctx)
	t.NoError(err, "the lock of a client that was cut off never came free")
	t.NoError(hold.Release(t.ctx))
}

// heal returns once c reaches the store again.
func (t *trial) heal(c faulty) {
	c.Heal()
	t.ErrorIs(errOf(c.Space("canary").Config().Get(t.ctx, "absent")), coord.ErrNotFound)
}

// cutBriefly cuts c off for a fifth of its ttl, which must cost nothing. It
// runs meanwhile right after the cut.
func (t *trial) cutBriefly(c faulty, meanwhile func()) {
	c.Cut()
	healed := t.spawn(func() {
		defer c.Heal()
		time.Sleep(t.target.TTL / 5)
	})
	meanwhile()
	<-healed
}

// stored lists the paths of the root's nodes that pass keep.
func (t *trial) stored(keep func(backend.Node) bool) []string {
	var paths []string
	for _, n := range must(t.target.Nodes(t.ctx, t.root)) {
		if keep(n) {
			paths = append(paths, n.Path)
		}
	}
	return paths
}
