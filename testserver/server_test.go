package testserver

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
)

func TestServerIsTheRightVersionOnLoopback(t *testing.T) {
	forEachKind(t, func(t *testing.T, kind Kind) {
		s := shared[kind].Get(t)
		require.Same(t, s, shared[kind].Get(t))
		require.Regexp(t, `^(zk|etcd)://127\.0\.0\.1:\d+/test-\w+$`, s.URL())
		require.NotEqual(t, s.URL(), s.URL())

		n := s.Nodes()[0]
		logs, err := n.Logs(t.Context())
		require.NoError(t, err)
		require.Regexp(t, `(?i)version\W+`+map[Kind]string{ZooKeeper: `3\.8\.`, Etcd: `3\.7\.`, Etcd34: `3\.4\.`}[kind], logs)

		container, err := n.docker().InspectContainer(n.ContainerID())
		require.NoError(t, err)
		var published int
		for _, bindings := range container.NetworkSettings.Ports {
			for _, binding := range bindings {
				require.Equal(t, "127.0.0.1", binding.HostIP)
				published++
			}
		}
		require.Equal(t, len(kind.store().ports()), published)
	})
}

// grantedSession opens a ZooKeeper session by hand, since the client hides the timeout that it was granted.
func grantedSession(t *testing.T, endpoint string, asked time.Duration) time.Duration {
	conn, err := net.Dial("tcp", endpoint)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	require.NoError(t, binary.Write(conn, binary.BigEndian, struct {
		Length, Protocol int32
		Zxid             int64
		Timeout          int32
		Session          int64
		PasswordLength   int32
		Password         [16]byte
	}{Length: 44, Timeout: int32(asked.Milliseconds()), PasswordLength: 16}))
	var reply [12]byte
	_, err = io.ReadFull(conn, reply[:])
	require.NoError(t, err)
	return time.Duration(binary.BigEndian.Uint32(reply[8:])) * time.Millisecond
}

func TestZooKeeperDefaults(t *testing.T) {
	t.Parallel()
	n := shared[ZooKeeper].Get(t).Nodes()[0]
	require.Equal(t, time.Second, grantedSession(t, n.Endpoint(), time.Second))
	for range 70 { // past the usual limit of 60 connections from one address
		require.Equal(t, time.Minute, grantedSession(t, n.Endpoint(), time.Minute))
	}

	conn, err := dialZooKeeper(n.Endpoint())
	require.NoError(t, err)
	defer conn.Close()
	acl := zk.WorldACL(zk.PermAll)
	_, err = conn.CreateContainer("/folder", nil, zk.FlagContainer, acl)
	require.NoError(t, err)
	_, err = conn.Create("/folder/child", nil, 0, acl)
	require.NoError(t, err)
	require.NoError(t, conn.Delete("/folder/child", -1))
	require.Eventually(t, func() bool {
		exists, _, err := conn.Exists("/folder")
		return err == nil && !exists
	}, 20*time.Second, probeInterval, "by default ZooKeeper takes a minute")
}

func TestOptionsReachZooKeeper(t *testing.T) {
	t.Parallel()
	s := New(t, ZooKeeper,
		WithSetting("maxSessionTimeout", "3000"),
		WithEnv("ZOO_TICK_TIME", "500"),
		WithFile("/conf/jvm.args", []byte("-Duser.name=from-file")),
		WithFlags("@/conf/jvm.args"),
		WithPort(2281))
	n := s.Nodes()[0]
	require.Equal(t, 3*time.Second, grantedSession(t, n.Endpoint(), time.Minute))
	require.Equal(t, time.Second, grantedSession(t, n.Endpoint(), time.Millisecond))
	envi, err := fourLetterWord(t.Context(), n, "envi")
	require.NoError(t, err)
	require.Contains(t, envi, "user.name=from-file")
	require.NotEmpty(t, n.Addr(2281))
	require.Empty(t, n.Addr(2282))
}

func TestOptionsReachEtcd(t *testing.T) {
	t.Parallel()
	n := New(t, Etcd, WithSetting("max-request-bytes", "1000")).Nodes()[0]
	require.ErrorContains(t, tryPut(n, string(make([]byte, 2000)), patience), "too large")
}

func TestBadInputIsRefused(t *testing.T) {
	for want, opt := range map[string]Option{
		"0 nodes":       WithNodes(0),
		"empty image":   WithImage(""),
		`"A=B"`:         WithEnv("A=B", ""),
		"white space":   WithSetting("a", "b\nc=d"),
		"absolute path": WithFile("relative", nil),
		"port 70000":    WithPort(70000),
	} {
		_, err := Start(t.Context(), Etcd, opt)
		require.ErrorContains(t, err, want)
	}
	_, err := Start(t.Context(), "redis")
	require.ErrorContains(t, err, "redis: unknown kind")
}

func withoutDocker(t *testing.T) {
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(t.TempDir(), "none"))
}

func TestEnvironmentNamesARunningServer(t *testing.T) {
	running := shared[Etcd].Get(t)
	withoutDocker(t)
	t.Setenv(Etcd.EnvVar(), running.Endpoints()[0])

	s, err := Start(t.Context(), Etcd)
	require.NoError(t, err)
	require.Equal(t, running.Endpoints(), s.Endpoints())
	require.ErrorIs(t, s.Wipe(t.Context()), ErrExternal)
	require.NoError(t, s.Close())
	require.NoError(t, running.WaitHealthy(t.Context()))

	_, err = Start(t.Context(), Etcd, Dedicated())
	require.ErrorIs(t, err, ErrNoDocker)

	closed, err := reservePort()
	require.NoError(t, err)
	defer closed.claim.Close()
	t.Setenv(Etcd.EnvVar(), closed.addr())
	_, err = Start(t.Context(), Etcd)
	require.ErrorContains(t, err, "no server at COORDKIT_TEST_ETCD")

	t.Setenv(Etcd.EnvVar(), "etcd://user:secret@"+closed.addr())
	_, err = Start(t.Context(), Etcd)
	require.ErrorContains(t, err, "host:port")
	require.NotContains(t, err.Error(), "secret")
}

// verdictTB records how New ends a test.
type verdictTB struct {
	testing.TB
	verdict string
}

func (v *verdictTB) end(verdict string)    { v.verdict = verdict; runtime.Goexit() }
func (v *verdictTB) Skip(...any)           { v.end("skip") }
func (v *verdictTB) Fatal(...any)          { v.end("fail") }
func (v *verdictTB) Fatalf(string, ...any) { v.end("fail") }

func TestNoDockerSkipsExceptInCI(t *testing.T) {
	withoutDocker(t)
	for ci, want := range map[string]string{"": "skip", "true": "fail"} {
		t.Setenv("CI", ci)
		tb := &verdictTB{TB: t}
		var wg sync.WaitGroup
		wg.Go(func() { New(tb, ZooKeeper, Dedicated()) })
		wg.Wait()
		require.Equal(t, want, tb.verdict)
	}
}

func TestEndedContextIsNotMistakenForNoDocker(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Start(ctx, Etcd, Dedicated())
	require.ErrorIs(t, err, context.Canceled)
	require.NotErrorIs(t, err, ErrNoDocker)
}
