package interop_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/internal/foreign"
)

func (s etcdScene) etcdctl() func(args ...string) *exec.Cmd {
	path, err := foreign.Etcdctl()
	foreign.Require(s, err)
	return func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(s.ctx, path, append([]string{"--endpoints", s.server.Endpoints()[0], "--dial-timeout", patience.String()}, args...)...)
		cmd.Env = []string{"ETCDCTL_API=3"}
		return cmd
	}
}

// holding runs a command that prints its key once it holds, and lets go on an interrupt.
func holding(cmd *exec.Cmd) (release func() error, err error) {
	stdout, err := cmd.StdoutPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		return nil, err
	}
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		return nil, fmt.Errorf("etcdctl ended: %w", errors.Join(err, cmd.Wait()))
	}
	return func() error {
		err := cmd.Process.Signal(os.Interrupt)
		_, _ = io.Copy(io.Discard, stdout)
		return errors.Join(err, cmd.Wait())
	}, nil
}

func TestEtcdctlLock(t *testing.T) {
	onEtcd(t, func(s etcdScene) {
		etcdctl := s.etcdctl()
		theirs := rival{label: "etcdctl", take: func(name, _ string) (func() error, error) { return holding(etcdctl("lock", s.prefix+name)) }}
		s.takeTurns(s.name, []rival{s.lock(), theirs, s.lock(), theirs}, nil)
		s.contend(s.name, 4, s.lock(), s.lock(), theirs, theirs)
	})
}

func TestEtcdctlElect(t *testing.T) {
	onEtcd(t, func(s etcdScene) {
		etcdctl := s.etcdctl()
		theirs := rival{label: "etcdctl", take: func(name, id string) (func() error, error) { return holding(etcdctl("elect", s.prefix+name, id)) }}
		s.takeTurns(s.name, []rival{s.candidate(), theirs, s.candidate()}, func(ids []string) {
			require.Equal(s, ids[0], must(s.client.Election(s.name).Leader(s.ctx))(s.scene).Value)

			listen := etcdctl("elect", "--listen", s.prefix+s.name)
			stdout := must(listen.StdoutPipe())(s.scene)
			require.NoError(s, listen.Start())
			var key, value string
			_, err := fmt.Fscan(stdout, &key, &value)
			_, _ = listen.Process.Kill(), listen.Wait()
			require.NoError(s, err)
			require.Equal(s, ids[0], value)
		})
		s.contend(s.name, 4, s.candidate(), s.candidate(), theirs, theirs)
	})
}

func TestEtcdctlKeys(t *testing.T) {
	onEtcd(t, func(s etcdScene) {
		etcdctl := s.etcdctl()
		require.NoError(s, etcdctl("put", s.prefix+s.name, "theirs").Run())
		require.Equal(s, "theirs", s.get(s.name))
		s.set(s.name, "ours")
		require.Equal(s, "ours\n", string(must(etcdctl("get", "--print-value-only", s.prefix+s.name).Output())(s.scene)))
	})
}
