package history_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/coordkit/coordkit/internal/faultproxy"
	"github.com/coordkit/coordkit/internal/history"
	"github.com/coordkit/coordkit/testserver"
)

type nodeAction = func(*testserver.Node, context.Context) error

type nodeFault struct {
	name       string
	begin, end nodeAction
}

var abruptFaults = []nodeFault{
	{"kill", (*testserver.Node).Kill, (*testserver.Node).Start},
	{"pause", (*testserver.Node).Pause, (*testserver.Node).Resume},
	{"partition", (*testserver.Node).Isolate, (*testserver.Node).Rejoin},
}

var nodeFaults = append(slices.Clip(abruptFaults), nodeFault{"stop", (*testserver.Node).Stop, (*testserver.Node).Start})

// A nemesis does the damage. Its choices follow from the seed alone.
type nemesis struct {
	*cluster
	*rand.Rand
	dealt map[string]int
	// underFaults is what the clients did while a node was out.
	underFaults history.Progress
}

// playShort deals the leader each abrupt fault, for no longer than it takes to recover.
func (n *nemesis) playShort(ctx context.Context, r *history.Round) error {
	for _, i := range n.Perm(len(abruptFaults)) {
		if err := n.takeOut(ctx, r, abruptFaults[i], true, 0); err != nil {
			return err
		}
	}
	return nil
}

// playFull deals each fault once, in a random order, and then breaks the quorum.
func (n *nemesis) playFull(ctx context.Context, r *history.Round) error {
	for _, i := range n.Perm(len(nodeFaults)) {
		if err := n.takeOut(ctx, r, nodeFaults[i], n.IntN(3) > 0, n.upTo(2*clusterTTL)); err != nil {
			return err
		}
	}
	return n.breakQuorum(ctx, r)
}

func (n *nemesis) upTo(d time.Duration) time.Duration { return time.Duration(n.Int64N(int64(d))) }

func (n *nemesis) deal(r *history.Round, fault string, victim any) {
	n.dealt[fault]++
	r.Note(fmt.Sprint(fault, " ", victim))
	n.logger.Info("FAULT", "what", fault, "victim", victim)
}

// takeOut keeps a node out until every workload has got something done without it.
func (n *nemesis) takeOut(ctx context.Context, r *history.Round, fault nodeFault, atLeader bool, lasts time.Duration) error {
	victim, err := n.server.Leader(ctx)
	if err != nil {
		return err
	}
	role, nodes := " leader", n.server.Nodes()
	if skip := 1 + n.IntN(len(nodes)-1); !atLeader {
		role, victim = " follower", nodes[(victim.Index()+skip)%len(nodes)]
	}
	heal := n.harmClient(r)
	n.deal(r, fault.name+role, victim)
	if err := fault.begin(victim, ctx); err != nil {
		return err
	}
	before := r.Progress()
	time.Sleep(lasts)
	err = awaitProgress(r, before)
	n.underFaults.Add(before, r.Progress())
	heal()
	if err != nil {
		err = fmt.Errorf("after the %s of%s %s: %w", fault.name, role, victim, err)
	}
	n.logger.Info("HEAL", "victim", victim)
	return errors.Join(err, fault.end(victim, ctx))
}

// awaitProgress counts two successes, since the first may have been on its way.
func awaitProgress(r *history.Round, before history.Progress) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		done := r.Progress().Done
		stuck := slices.DeleteFunc(history.Workloads(), func(w history.Workload) bool { return done[w] >= before.Done[w]+2 })
		if len(stuck) == 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("no progress in %v for %v", patience, stuck)
		}
	}
}

// breakQuorum takes out two nodes or all three, often for longer than a session.
func (n *nemesis) breakQuorum(ctx context.Context, r *history.Round) (err error) {
	if err := n.server.WaitHealthy(ctx); err != nil {
		return err
	}
	nodes, fault := n.server.Nodes(), abruptFaults[n.IntN(len(abruptFaults))]
	victims := n.Perm(len(nodes))[n.IntN(2):]
	n.deal(r, fault.name+" quorum", victims)
	for _, i := range victims {
		err = errors.Join(err, fault.begin(nodes[i], ctx))
	}
	time.Sleep(n.upTo(3 * clusterTTL / 2))
	n.logger.Info("HEAL", "victim", victims)
	for _, i := range victims {
		err = errors.Join(err, fault.end(nodes[i], ctx))
	}
	if err = errors.Join(err, n.server.WaitHealthy(ctx)); err != nil {
		return err
	}
	return awaitProgress(r, r.Progress())
}

// harmClient kills or closes a client, or spoils its network until heal.
func (n *nemesis) harmClient(r *history.Round) (heal func()) {
	slot := n.IntN(clusterClients)
	network := n.network(slot)
	heal = func() { network.each((*faultproxy.Proxy).Heal) }
	switch n.IntN(5) {
	case 0:
		n.deal(r, "kill client", slot)
		r.Kill(slot)
		return func() {}
	case 1:
		n.deal(r, "close client", slot)
		r.Restart(slot)
	case 2:
		n.deal(r, "cut client", slot)
		network.each((*faultproxy.Proxy).Stall)
	case 3:
		n.deal(r, "lose replies", slot)
		network.each((*faultproxy.Proxy).DropReplies)
		time.Sleep(clusterTTL / 8)
		heal()
	case 4:
		n.deal(r, "delay requests", slot)
		network.each((*faultproxy.Proxy).HoldRequests)
		time.Sleep(clusterTTL / 8)
		var late []func()
		network.each(func(p *faultproxy.Proxy) { late = append(late, p.Strand()) })
		heal()
		time.Sleep(n.upTo(clusterTTL / 16))
		for _, deliver := range late {
			deliver()
		}
	}
	return heal
}
