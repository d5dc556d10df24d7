package testserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ory/dockertest/v3/docker"
)

const (
	stopGraceSeconds = 10
	changeTimeout    = 2 * time.Minute
)

// A Node is one member of a server. It keeps its ports and its data through every fault.
//
// Each control returns once Docker has done it, and does nothing if the node is in that state already.
// It is refused if ctx has ended, but is not abandoned half-way. None waits for the store to recover:
// [Server.WaitHealthy] does.
type Node struct {
	server *Server
	index  int
	peerIP string           // empty for a single node
	ports  map[int]hostPort // by container port

	mu                        sync.Mutex
	container                 string
	running, paused, isolated bool
}

func (s *Server) addNode(peerIP string) error {
	n := &Node{server: s, index: len(s.nodes), peerIP: peerIP, ports: map[int]hostPort{}}
	s.nodes = append(s.nodes, n)
	ports := append(s.kind.store().ports(), s.config.ports...)
	slices.Sort(ports)
	for _, inside := range slices.Compact(ports) {
		outside, err := reservePort()
		if err != nil {
			return err
		}
		n.ports[inside] = outside
	}
	s.endpoints = append(s.endpoints, n.Endpoint())
	return nil
}

func (n *Node) releasePorts() {
	for _, port := range n.ports {
		port.claim.Close()
	}
}

func (n *Node) docker() *docker.Client { return n.server.sandbox.docker }

// String returns the node's kind and index, as in "etcd-0".
func (n *Node) String() string { return fmt.Sprintf("%s-%d", n.server.kind, n.index) }

// Index returns the node's place in [Server.Nodes] and [Server.Endpoints].
func (n *Node) Index() int { return n.index }

// Endpoint returns the node's host:port for clients.
func (n *Node) Endpoint() string { return n.Addr(n.server.kind.store().ports()[0]) }

// Addr returns the host:port at which a container port is published, or "" if it is not. See [WithPort].
func (n *Node) Addr(containerPort int) string {
	if port, ok := n.ports[containerPort]; ok {
		return port.addr()
	}
	return ""
}

// ContainerID returns the id of the node's container. [Server.Wipe] and [Server.Restore] change it.
func (n *Node) ContainerID() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.container
}

// change runs one change of state. Docker carries on with a request whose caller has left,
// so fn is not cancelled with ctx: the recorded state would be wrong, or a container would outlive the sweep.
func (n *Node) change(ctx context.Context, verb string, fn func(context.Context) error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	err := context.Cause(ctx)
	if err == nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), changeTimeout)
		defer cancel()
		err = fn(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s node %s: %w", verb, n, err)
	}
	return nil
}

// Start starts a node that was stopped or killed, or that exited by itself.
func (n *Node) Start(ctx context.Context) error {
	return n.change(ctx, "start", func(ctx context.Context) error {
		if n.paused {
			return nil
		}
		err := n.docker().StartContainerWithContext(n.container, nil, ctx)
		if _, already := errors.AsType[*docker.ContainerAlreadyRunning](err); err != nil && !already {
			return err
		}
		n.running = true
		return nil
	})
}

// Stop shuts the node down with SIGTERM, and kills it if that takes more than 10 s.
func (n *Node) Stop(ctx context.Context) error {
	return n.halt(ctx, "stop", func(ctx context.Context) error {
		if err := n.setPaused(false); err != nil {
			return err
		}
		return n.docker().StopContainerWithContext(n.container, stopGraceSeconds, ctx)
	})
}

// Kill ends the node with SIGKILL.
func (n *Node) Kill(ctx context.Context) error {
	return n.halt(ctx, "kill", func(ctx context.Context) error {
		return n.docker().KillContainer(docker.KillContainerOptions{ID: n.container, Signal: docker.SIGKILL, Context: ctx})
	})
}

func (n *Node) halt(ctx context.Context, verb string, signal func(context.Context) error) error {
	return n.change(ctx, verb, func(ctx context.Context) error {
		if !n.running {
			return nil
		}
		err := signal(ctx)
		if _, gone := errors.AsType[*docker.ContainerNotRunning](err); err != nil && !gone {
			return err
		}
		n.running, n.paused = false, false
		_, err = n.docker().WaitContainerWithContext(n.container, ctx)
		return err
	})
}

// Restart is [Node.Stop] and then [Node.Start].
func (n *Node) Restart(ctx context.Context) error {
	if err := n.Stop(ctx); err != nil {
		return err
	}
	return n.Start(ctx)
}

// Pause freezes a running node. Its connections stay open and new ones are accepted, but nothing is answered.
func (n *Node) Pause(ctx context.Context) error {
	return n.change(ctx, "pause", func(context.Context) error { return n.setPaused(true) })
}

// Resume undoes [Node.Pause].
func (n *Node) Resume(ctx context.Context) error {
	return n.change(ctx, "resume", func(context.Context) error { return n.setPaused(false) })
}

func (n *Node) setPaused(paused bool) error {
	if n.paused == paused {
		return nil
	}
	request := n.docker().UnpauseContainer
	if paused {
		request = n.docker().PauseContainer
	}
	if err := request(n.container); err != nil {
		return err
	}
	n.paused = paused
	return nil
}

// Isolate silently drops all traffic between the node and its peers, also after a restart. Clients still reach it.
// An etcd node that is started while isolated answers nobody until it rejoins.
func (n *Node) Isolate(ctx context.Context) error {
	return n.setIsolated(ctx, "isolate", true, n.leavePeers)
}

// Rejoin undoes [Node.Isolate].
func (n *Node) Rejoin(ctx context.Context) error {
	return n.setIsolated(ctx, "rejoin", false, n.joinPeers)
}

func (n *Node) setIsolated(ctx context.Context, verb string, isolated bool, request func(context.Context) error) error {
	return n.change(ctx, verb, func(ctx context.Context) error {
		if n.isolated == isolated {
			return nil
		}
		if n.peerIP == "" {
			return errors.New("it has no peers")
		}
		if err := request(ctx); err != nil {
			return err
		}
		n.isolated = isolated
		return nil
	})
}

// active reports whether the node is meant to be serving.
func (n *Node) active() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.running && !n.paused && !n.isolated
}
