package testserver

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ory/dockertest/v3/docker"
)

// create gives the node a stopped container, with its files and the backup's data if there is one.
func (n *Node) create(ctx context.Context, from *Backup) error {
	return n.change(ctx, "create", func(ctx context.Context) error {
		container, err := n.docker().CreateContainer(n.containerOptions(ctx))
		if err != nil {
			return err
		}
		n.container = container.ID
		if n.peerIP != "" {
			if err := n.joinPeers(ctx); err != nil {
				return err
			}
		}
		if err := n.uploadFiles(ctx); err != nil || from == nil {
			return err
		}
		return from.upload(ctx, n)
	})
}

func (n *Node) remove(ctx context.Context) error {
	return n.change(ctx, "remove", func(ctx context.Context) error {
		if n.container == "" {
			return nil
		}
		if err := n.server.sandbox.removeContainer(ctx, n.container); err != nil {
			return err
		}
		n.container, n.running, n.paused, n.isolated = "", false, false, false
		return nil
	})
}

func (n *Node) containerOptions(ctx context.Context) docker.CreateContainerOptions {
	s := n.server
	cmd, env := s.kind.store().command(n)
	for name, value := range s.config.env {
		env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
		env = append(env, name+"="+value)
	}
	config := &docker.Config{
		Image: s.image, Cmd: cmd, Env: env, Labels: s.sandbox.labels(),
		ExposedPorts: map[docker.Port]struct{}{},
		Volumes:      map[string]struct{}{},
	}
	host := &docker.HostConfig{
		PortBindings: map[docker.Port][]docker.PortBinding{},
		// The JVM looks up the names of addresses. This makes that fail at once, inside the container.
		DNS: []string{loopback},
	}
	for _, dir := range s.kind.store().dataDirs() {
		config.Volumes[dir] = struct{}{}
	}
	for inside, outside := range n.ports {
		port := docker.Port(fmt.Sprintf("%d/tcp", inside))
		config.ExposedPorts[port] = struct{}{}
		host.PortBindings[port] = []docker.PortBinding{{HostIP: loopback, HostPort: outside.number}}
	}
	return docker.CreateContainerOptions{Name: s.sandbox.name() + "-" + n.String(), Config: config, HostConfig: host, Context: ctx}
}

func (n *Node) uploadFiles(ctx context.Context) error {
	if len(n.server.config.files) == 0 {
		return nil
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for name, content := range n.server.config.files {
		if err := w.WriteHeader(&tar.Header{Name: name[1:], Mode: 0o644, Size: int64(len(content))}); err != nil {
			return fmt.Errorf("file %q: %w", name, err)
		}
		if _, err := w.Write(content); err != nil {
			return fmt.Errorf("file %q: %w", name, err)
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	return n.unpack(ctx, &archive, "/")
}

func (n *Node) unpack(ctx context.Context, archive io.Reader, dir string) error {
	return n.docker().UploadToContainer(n.container, docker.UploadToContainerOptions{InputStream: archive, Path: dir, Context: ctx})
}

// Logs returns what the node has printed since it was created, wiped or restored.
func (n *Node) Logs(ctx context.Context) (string, error) {
	var out strings.Builder
	err := n.docker().Logs(docker.LogsOptions{
		Container: n.ContainerID(), Context: ctx,
		Stdout: true, Stderr: true, OutputStream: &out, ErrorStream: &out,
	})
	if err != nil {
		return "", fmt.Errorf("testserver: read the logs of %s: %w", n, err)
	}
	return out.String(), nil
}
