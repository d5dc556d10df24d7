package testserver

import (
	"context"
	"errors"
	"fmt"

	"github.com/ory/dockertest/v3/docker"
)

// A Kind is a store and its version.
type Kind string

// The kinds of server.
const (
	ZooKeeper Kind = "zookeeper" // ZooKeeper 3.8, or 3.9 for a cluster
	Etcd      Kind = "etcd"      // etcd 3.7
	Etcd34    Kind = "etcd34"    // etcd 3.4
)

// Kinds returns every kind.
func Kinds() []Kind { return []Kind{ZooKeeper, Etcd, Etcd34} }

// String returns the kind's name, which suits a subtest.
func (k Kind) String() string { return string(k) }

// EnvVar names the environment variable that points [Start] at a running server of this kind.
func (k Kind) EnvVar() string { return kinds[k].envVar }

func (k Kind) store() store { return kinds[k].store }

var kinds = map[Kind]struct {
	store                             store
	envVar, localImage, officialImage string
}{
	ZooKeeper: {zooKeeper{}, "COORDKIT_TEST_ZOOKEEPER", "coordkit-test/zookeeper:3.8", "zookeeper:3.8"},
	Etcd:      {etcd{}, "COORDKIT_TEST_ETCD", "coordkit-test/etcd:3.7", "gcr.io/etcd-development/etcd:v3.7.4"},
	Etcd34:    {etcd{}, "COORDKIT_TEST_ETCD34", "coordkit-test/etcd:3.4", "gcr.io/etcd-development/etcd:v3.4.23"},
}

// A store is all that differs between running ZooKeeper and running etcd.
type store interface {
	scheme() string
	// ports lists the container ports to publish, the clients' port first.
	ports() []int
	dataDirs() []string
	// command returns a node's command and environment.
	command(n *Node) (cmd, env []string)
	// probe fails unless the node serves clients.
	probe(ctx context.Context, n *Node) (leads bool, err error)
}

// chooseImage returns the locally built image if there is one, else the official one, pulled if need be.
func (s *Server) chooseImage(ctx context.Context) (string, error) {
	candidates := []string{kinds[s.kind].localImage, kinds[s.kind].officialImage}
	switch {
	case s.config.image != "":
		candidates = []string{s.config.image}
	case s.kind == ZooKeeper && s.config.nodes > 1:
		// A 3.8.0 server that rejoins under load corrupts its log (ZOOKEEPER-4394 and -4712, mended in 3.9.3).
		candidates = []string{"coordkit-test/zookeeper:3.9", "zookeeper:3.9"}
	}
	var image string
	for _, image = range candidates {
		_, err := s.sandbox.docker.InspectImage(image)
		if err == nil {
			return image, nil
		}
		if !errors.Is(err, docker.ErrNoSuchImage) {
			return "", fmt.Errorf("inspect image %q: %w", image, err)
		}
	}
	pull := docker.PullImageOptions{Repository: image, Context: ctx}
	if _, tag := docker.ParseRepositoryTag(image); tag == "" {
		pull.Tag = "latest" // with no tag Docker pulls them all
	}
	if err := s.sandbox.docker.PullImage(pull, docker.AuthConfiguration{}); err != nil {
		return "", fmt.Errorf("pull image %q (without a registry, run coordkit's `make images`): %w", image, err)
	}
	return image, nil
}
