//go:build unix

package testserver

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/ory/dockertest/v3/docker"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A footprint names what a server has made in Docker.
type footprint struct {
	Sandbox string
	Volumes []string
}

func footprintOf(t *testing.T, s *Server) footprint {
	f := footprint{Sandbox: s.sandbox.id}
	for _, n := range s.nodes {
		container, err := n.docker().InspectContainer(n.ContainerID())
		require.NoError(t, err)
		for _, mount := range container.Mounts {
			f.Volumes = append(f.Volumes, mount.Name)
		}
	}
	require.NotEmpty(t, f.Volumes)
	return f
}

// count returns how many of the footprint's containers, networks and volumes exist.
func (f footprint) count(t require.TestingT, client *docker.Client) (n [3]int) {
	label := ownerLabel + "=" + f.Sandbox
	containers, err := client.ListContainers(docker.ListContainersOptions{All: true, Filters: map[string][]string{"label": {label}}})
	require.NoError(t, err)
	networks, err := client.FilteredListNetworks(docker.NetworkFilterOpts{"label": {label: true}})
	require.NoError(t, err)
	n[0], n[1] = len(containers), len(networks)
	for _, name := range f.Volumes {
		if _, err := client.InspectVolume(name); !errors.Is(err, docker.ErrNoSuchVolume) {
			require.NoError(t, err)
			n[2]++
		}
	}
	return n
}

func dockerClient(t *testing.T) *docker.Client {
	client, err := connect(t.Context())
	stopUnlessStarted(t, err)
	return client
}

const doomedVar = "COORDKIT_TESTSERVER_DOOMED"

// beDoomed starts a cluster with a node in each state, prints its footprint, and panics when its input ends.
func beDoomed(t *testing.T) {
	s := New(t, Etcd, WithNodes(3))
	require.NoError(t, errors.Join(s.nodes[0].Pause(t.Context()), s.nodes[1].Kill(t.Context()), s.nodes[2].Isolate(t.Context())))
	require.NoError(t, json.NewEncoder(os.Stdout).Encode(footprintOf(t, s)))
	_, _ = io.Copy(io.Discard, os.Stdin)
	// As in a test timeout, the panic is on another goroutine, so no Cleanup runs.
	go panic("doomed")
	select {}
}

func TestNothingOutlivesTheProcess(t *testing.T) {
	if os.Getenv(doomedVar) != "" {
		beDoomed(t)
	}
	t.Parallel()
	client := dockerClient(t)
	for name, signal := range map[string]syscall.Signal{"interrupt": syscall.SIGINT, "kill": syscall.SIGKILL, "panic": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestNothingOutlivesTheProcess$")
			child.Env = append(os.Environ(), doomedVar+"=1")
			child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			stdin, err := child.StdinPipe()
			require.NoError(t, err)
			stdout, err := child.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, child.Start())

			var f footprint
			lines := bufio.NewReader(stdout)
			line, _ := lines.ReadBytes('\n')
			if json.Unmarshal(line, &f) != nil {
				rest, _ := io.ReadAll(lines)
				t.Fatalf("the child failed (%v): %s%s", child.Wait(), line, rest)
			}
			require.Equal(t, [3]int{3, 1, 3}, f.count(t, client))

			if signal != 0 {
				require.NoError(t, syscall.Kill(-child.Process.Pid, signal)) // the whole group, as a terminal does
			}
			stdin.Close()
			require.Error(t, child.Wait())
			require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Zero(c, f.count(c, client)) }, patience, 200*time.Millisecond)
		})
	}
}

func TestCloseLeavesNothing(t *testing.T) {
	t.Parallel()
	s := New(t, Etcd, Dedicated())
	before := footprintOf(t, s)
	require.NoError(t, s.Wipe(t.Context()))
	after := footprintOf(t, s)
	require.NoError(t, s.Close())
	require.Zero(t, before.count(t, s.sandbox.docker))
	require.Zero(t, after.count(t, s.sandbox.docker))
	require.NotNil(t, s.sandbox.reaper.cmd.ProcessState, "the reaper has ended")
}

func TestFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	forEachKind(t, func(t *testing.T, kind Kind) {
		client := dockerClient(t)
		s := &Server{kind: kind}
		err := s.start(t.Context(), []Option{WithNodes(2), WithFlags("--no-such-flag")})
		require.ErrorIs(t, err, errExited)
		require.ErrorContains(t, err, "no-such-flag")
		require.Zero(t, footprint{Sandbox: s.sandbox.id}.count(t, client))
	})
}

func TestCancelledStartLeavesNothing(t *testing.T) {
	t.Parallel()
	client := dockerClient(t)
	for _, limit := range []time.Duration{30 * time.Millisecond, 200 * time.Millisecond, 600 * time.Millisecond} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			// Serving on an unpublished port, ZooKeeper never seems to have started.
			s := &Server{kind: ZooKeeper}
			err := s.start(ctx, []Option{WithNodes(2), WithEnv("ZOO_SERVERS", "server.1=localhost:2888:3888;2999 server.2=localhost:2889:3889;2999")})
			require.ErrorIs(t, err, context.DeadlineExceeded)
			if s.sandbox != nil {
				require.Zero(t, footprint{Sandbox: s.sandbox.id}.count(t, client))
			}
		})
	}
}
