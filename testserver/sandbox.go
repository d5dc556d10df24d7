package testserver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ory/dockertest/v3"
	"github.com/ory/dockertest/v3/docker"
)

const (
	// ownerLabel marks each container and network with its sandbox's id.
	ownerLabel = "coordkit.testserver"

	pingTimeout  = 20 * time.Second
	sweepTimeout = time.Minute
)

// A sandbox owns all that one server creates in Docker, and sees to its removal.
type sandbox struct {
	id     string
	docker *docker.Client
	reaper *reaper
}

func newSandbox(ctx context.Context) (*sandbox, error) {
	client, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	b := &sandbox{id: randomName(), docker: client}
	if b.reaper, err = startReaper(b.id); err != nil {
		return nil, fmt.Errorf("start the clean-up process: %w", err)
	}
	return b, nil
}

func connect(ctx context.Context) (*docker.Client, error) {
	pingCtx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	pool, err := dockertest.NewPool("")
	if err == nil {
		err = pool.Client.PingWithContext(pingCtx)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoDocker, err)
	}
	return pool.Client, nil
}

func (b *sandbox) name() string { return "coordkit-test-" + b.id }

func (b *sandbox) labels() map[string]string { return map[string]string{ownerLabel: b.id} }

func (b *sandbox) close() error {
	err := b.sweep()
	b.reaper.dismiss()
	return err
}

// sweep removes the sandbox's containers, with their volumes, and then its network.
func (b *sandbox) sweep() error {
	ctx, cancel := context.WithTimeout(context.Background(), sweepTimeout)
	defer cancel()
	for {
		// A removal fails while another operation on the same thing is under way.
		err := b.sweepOnce(ctx)
		if err == nil || sleep(ctx, 200*time.Millisecond) != nil {
			return err
		}
	}
}

func (b *sandbox) sweepOnce(ctx context.Context) error {
	label := ownerLabel + "=" + b.id
	containers, err := b.docker.ListContainers(docker.ListContainersOptions{
		All: true, Filters: map[string][]string{"label": {label}}, Context: ctx,
	})
	for _, c := range containers {
		err = errors.Join(err, b.removeContainer(ctx, c.ID))
	}
	if err != nil {
		return err
	}
	networks, err := b.docker.FilteredListNetworks(docker.NetworkFilterOpts{"label": {label: true}})
	for _, n := range networks {
		err = errors.Join(err, b.docker.RemoveNetwork(n.ID))
	}
	return err
}

func (b *sandbox) removeContainer(ctx context.Context, id string) error {
	return b.docker.RemoveContainer(docker.RemoveContainerOptions{ID: id, Force: true, RemoveVolumes: true, Context: ctx})
}
