package coordkit_test

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coordtest"
)

// A read-only ZooKeeper reads the handshake of a client that may write, and hangs up.
func TestOpenSaysWhyZooKeeperHangsUp(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var server sync.WaitGroup
	defer server.Wait()
	defer listener.Close()
	server.Go(func() {
		const handshake = 48
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.CopyN(io.Discard, conn, handshake)
			_ = conn.Close()
		}
	})
	_, err = coordkit.Open(t.Context(), "zk://"+listener.Addr().String()+"/app?ttl=2s")
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorContains(t, err, "read-only")
	require.ErrorContains(t, err, listener.Addr().String())
}

func TestACallThatRunsOutOfTimeSaysWhyThereIsNoSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := coordtest.NewSim()
		defer sim.Close()
		c := sim.NewClient("a")
		c.Cut()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := c.Config().Get(ctx, "key")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "the wire is cut")
	})
}
