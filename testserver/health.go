package testserver

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	probeTimeout  = 2 * time.Second
	probeInterval = 100 * time.Millisecond
	healthTimeout = 2 * time.Minute
)

// errExited marks a failure that waiting cannot mend.
var errExited = errors.New("exited")

// WaitHealthy waits until each node that is not stopped, paused or isolated serves clients, and exactly one
// of them leads. It gives up when ctx ends, when such a node exits, or after two minutes.
func (s *Server) WaitHealthy(ctx context.Context) error {
	_, err := s.Leader(ctx)
	return err
}

// Leader waits as [Server.WaitHealthy] does and returns the node that leads. A single node leads itself.
func (s *Server) Leader(ctx context.Context) (*Node, error) {
	if s.sandbox == nil {
		return nil, ErrExternal
	}
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	for {
		leader, err := s.findLeader(ctx)
		if err == nil || errors.Is(err, errExited) {
			return leader, err
		}
		if ended := sleep(ctx, probeInterval); ended != nil {
			return nil, fmt.Errorf("wait for a healthy %s: %w; last seen: %w", s.kind, ended, err)
		}
	}
}

func (s *Server) findLeader(ctx context.Context) (*Node, error) {
	leaders := make(chan *Node, len(s.nodes))
	err := s.eachNode(func(n *Node) error {
		if !n.active() {
			return nil
		}
		probeCtx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		leads, err := s.kind.store().probe(probeCtx, n)
		if err != nil {
			return n.explain(ctx, err)
		}
		if leads {
			leaders <- n
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(leaders) != 1 {
		return nil, fmt.Errorf("%d nodes lead", len(leaders))
	}
	return <-leaders, nil
}

// explain replaces a failed probe's error with the node's last words, if it has exited unasked.
func (n *Node) explain(ctx context.Context, probeErr error) error {
	n.mu.Lock()
	container, err := n.docker().InspectContainerWithContext(n.container, ctx)
	exited := err == nil && n.running && !container.State.Running
	n.mu.Unlock()
	if !exited {
		return fmt.Errorf("node %s: %w", n, errors.Join(probeErr, err))
	}
	// etcd follows a complaint about a flag with some hundred lines of usage, so both ends are shown.
	logs, err := n.Logs(ctx)
	const shown = 2000
	if len(logs) > 2*shown {
		logs = logs[:shown] + "\n[...]\n" + logs[len(logs)-shown:]
	}
	return errors.Join(fmt.Errorf("node %s %w with code %d:\n%s", n, errExited, container.State.ExitCode, logs), err)
}
