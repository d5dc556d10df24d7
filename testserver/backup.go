package testserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path"

	"github.com/ory/dockertest/v3/docker"
)

// A Backup is a copy of every node's data. It can be restored any number of times, until its server is closed.
type Backup struct {
	server *Server
	// archives holds a tar file for each node and data folder. etcd's are too large for memory: it preallocates 128 MB.
	archives []map[string]*os.File
}

// Wipe kills every node and starts the server again as new, on the same ports. It ends all faults and waits until healthy.
func (s *Server) Wipe(ctx context.Context) error {
	return s.exclusively("wipe", func() error { return s.launch(ctx, nil) })
}

// Restore is like [Server.Wipe], but the server comes back with the backup's data, sessions and leases.
// Its zxid or revision goes back too.
func (s *Server) Restore(ctx context.Context, b *Backup) error {
	return s.exclusively("restore", func() error {
		if b == nil || b.server != s {
			return errors.New("the backup is not one of this server")
		}
		return s.launch(ctx, b)
	})
}

// Backup copies the data of every node. Running nodes are paused meanwhile, so that all copies are of one moment.
func (s *Server) Backup(ctx context.Context) (*Backup, error) {
	b := &Backup{server: s, archives: make([]map[string]*os.File, len(s.nodes))}
	err := s.exclusively("back up", func() error {
		s.backups = append(s.backups, b)
		return s.whilePaused(ctx, func(n *Node) error { return b.download(ctx, n) })
	})
	if err != nil {
		return nil, err
	}
	return b, nil
}

func (s *Server) exclusively(verb string, fn func() error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.sandbox == nil:
		err = ErrExternal
	case s.closed:
		err = errors.New("the server is closed")
	default:
		err = fn()
	}
	if err != nil {
		return fmt.Errorf("testserver: %s %s: %w", verb, s.kind, err)
	}
	return nil
}

// whilePaused calls fn for each node while none runs, and leaves each as it found it.
func (s *Server) whilePaused(ctx context.Context, fn func(*Node) error) error {
	resume := make([]bool, len(s.nodes))
	err := s.eachNode(func(n *Node) error {
		return n.change(ctx, "pause", func(context.Context) error {
			resume[n.index] = n.running && !n.paused
			return n.setPaused(n.running)
		})
	})
	if err == nil {
		err = s.eachNode(fn)
	}
	return errors.Join(err, s.eachNode(func(n *Node) error {
		if !resume[n.index] {
			return nil
		}
		return n.Resume(context.WithoutCancel(ctx))
	}))
}

func (b *Backup) download(ctx context.Context, n *Node) error {
	b.archives[n.index] = map[string]*os.File{}
	for _, dir := range b.server.kind.store().dataDirs() {
		file, err := os.CreateTemp("", "coordkit-backup-")
		if err != nil {
			return err
		}
		b.archives[n.index][dir] = file
		// With no name the file goes when the process does. Windows refuses this, so discard tries again.
		os.Remove(file.Name())
		err = n.docker().DownloadFromContainer(n.ContainerID(), docker.DownloadFromContainerOptions{Path: dir, OutputStream: file, Context: ctx})
		if err != nil {
			return fmt.Errorf("copy %s of node %s: %w", dir, n, err)
		}
	}
	return nil
}

func (b *Backup) upload(ctx context.Context, n *Node) error {
	for dir, file := range b.archives[n.index] {
		// A section reader starts from the beginning each time, and the HTTP client cannot close it.
		if err := n.unpack(ctx, io.NewSectionReader(file, 0, math.MaxInt64), path.Dir(dir)); err != nil {
			return fmt.Errorf("restore %s: %w", dir, err)
		}
	}
	return nil
}

func (b *Backup) discard() {
	for _, files := range b.archives {
		for _, file := range files {
			file.Close()
			os.Remove(file.Name())
		}
	}
}
