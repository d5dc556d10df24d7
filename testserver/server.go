// Package testserver runs real ZooKeeper and etcd servers and clusters in Docker containers, for tests.
//
//	func TestMine(t *testing.T) {
//		srv := testserver.New(t, testserver.ZooKeeper)
//		client, err := coordkit.Open(t.Context(), srv.URL())
//		...
//	}
//
// Ports are published on 127.0.0.1 only, so the Docker engine must be local. Containers, networks and volumes
// are removed by [Server.Close] or, if the process dies first, by a copy of the running program that waits for that.
package testserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// ErrNoDocker means that no Docker engine answered.
var ErrNoDocker = errors.New("no Docker engine")

// ErrExternal means that a server was named by an environment variable and so cannot be controlled. See [Dedicated].
var ErrExternal = errors.New("the server was not started by testserver")

// A Server is one running store: a single node, or a cluster. Its methods may be called concurrently.
type Server struct {
	kind      Kind
	endpoints []string
	config    config
	sandbox   *sandbox // nil for an external server
	image     string
	network   string // the peers' network; empty for a single node
	nodes     []*Node

	mu      sync.Mutex // held by operations on all nodes at once
	backups []*Backup
	closed  bool
}

// Start starts a server and returns once it serves clients. ctx bounds the start alone.
//
// If there are no options and the variable [Kind.EnvVar] lists the host:port addresses of a running server,
// Start returns that server and needs no Docker.
func Start(ctx context.Context, kind Kind, opts ...Option) (*Server, error) {
	s := &Server{kind: kind}
	if err := s.start(ctx, opts); err != nil {
		return nil, fmt.Errorf("testserver: start %s: %w", kind, err)
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, opts []Option) (err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if _, ok := kinds[s.kind]; !ok {
		return errors.New("unknown kind")
	}
	if s.config, err = newConfig(opts); err != nil {
		return err
	}
	if len(opts) == 0 {
		if s.endpoints, err = externalEndpoints(ctx, s.kind); err != nil || s.endpoints != nil {
			return err
		}
	}
	if s.sandbox, err = newSandbox(ctx); err != nil {
		return err
	}
	if s.image, err = s.chooseImage(ctx); err != nil {
		return err
	}
	peerIPs := make([]string, s.config.nodes)
	if s.config.nodes > 1 {
		if s.network, peerIPs, err = s.sandbox.createPeerNetwork(ctx, s.config.nodes); err != nil {
			return err
		}
	}
	for _, ip := range peerIPs {
		if err := s.addNode(ip); err != nil {
			return err
		}
	}
	return s.launch(ctx, nil)
}

// launch gives each node a new container, with the backup's data if there is one.
func (s *Server) launch(ctx context.Context, from *Backup) error {
	// All old nodes go first, or one could hand its data to a new one.
	if err := s.eachNode(func(n *Node) error { return n.remove(ctx) }); err != nil {
		return err
	}
	if err := s.eachNode(func(n *Node) error { return n.create(ctx, from) }); err != nil {
		return err
	}
	if err := s.eachNode(func(n *Node) error { return n.Start(ctx) }); err != nil {
		return err
	}
	return s.WaitHealthy(ctx)
}

func (s *Server) eachNode(fn func(*Node) error) error {
	errs := make([]error, len(s.nodes))
	var wg sync.WaitGroup
	for i, n := range s.nodes {
		wg.Go(func() { errs[i] = fn(n) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

// Kind returns the kind that the server was started as.
func (s *Server) Kind() Kind { return s.kind }

// Endpoints returns each node's host:port for clients, in the order of [Server.Nodes].
func (s *Server) Endpoints() []string { return slices.Clone(s.endpoints) }

// Nodes returns the server's nodes. An external server has none.
func (s *Server) Nodes() []*Node { return slices.Clone(s.nodes) }

// URL returns a coordkit URL with no query and a root that no other call returns.
func (s *Server) URL() string {
	return fmt.Sprintf("%s://%s/test-%s", s.kind.store().scheme(), strings.Join(s.endpoints, ","), randomName())
}

// Close removes the server's containers, network, volumes and backups. It leaves an external server as it is.
func (s *Server) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.sandbox == nil {
		return nil
	}
	s.closed = true
	err := s.sandbox.close()
	for _, n := range s.nodes {
		n.releasePorts()
	}
	for _, b := range s.backups {
		b.discard()
	}
	if err != nil {
		return fmt.Errorf("testserver: close %s: %w", s.kind, err)
	}
	return nil
}

func randomName() string { return strings.ToLower(rand.Text()[:16]) }

// sleep waits between two tries, or returns why ctx ended.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
