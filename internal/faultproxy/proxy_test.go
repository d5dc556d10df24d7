package faultproxy

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a proxy in front of a server whose connections the test itself reads and writes.
type rig struct {
	*Proxy
	t        testing.TB
	listener *net.TCPListener
}

func newRig(t testing.TB) rig {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	require.NoError(t, listener.SetDeadline(time.Now().Add(patience)))
	return rig{New(t, listener.Addr().String()), t, listener}
}

func (r rig) own(conn net.Conn, err error) net.Conn {
	require.NoError(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	require.NoError(r.t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

func (r rig) dial() net.Conn   { return r.own(net.Dial("tcp", r.Addr())) }
func (r rig) accept() net.Conn { return r.own(r.listener.Accept()) }

func (r rig) connect() (client, server net.Conn) { return r.dial(), r.accept() }

func (r rig) send(conn net.Conn, text string) {
	_, err := io.WriteString(conn, text)
	require.NoError(r.t, err)
}

func (r rig) expect(conn net.Conn, text string) {
	r.t.Helper()
	got := make([]byte, len(text))
	_, err := io.ReadFull(conn, got)
	require.NoError(r.t, err)
	require.Equal(r.t, text, string(got))
}

func (r rig) expectEnd(conn net.Conn, want error) {
	r.t.Helper()
	_, err := conn.Read(make([]byte, 1))
	require.ErrorIs(r.t, err, want)
}

func (r rig) expectWorking(client, server net.Conn) {
	r.t.Helper()
	r.send(client, "ping")
	r.expect(server, "ping")
	r.send(server, "pong")
	r.expect(client, "pong")
}

func (r rig) await(cond func(Stats) bool) {
	r.t.Helper()
	require.Eventually(r.t, func() bool { return cond(r.Stats()) }, patience, time.Millisecond)
}

func TestStallLosesNothing(t *testing.T) {
	r := newRig(t)
	client, server := r.connect()
	r.Stall()
	late := r.dial()
	r.send(client, "abc")
	r.send(late, "d")
	r.send(server, "ef")
	r.await(func(s Stats) bool { return s.Requests == Traffic{Waiting: 4} && s.Replies == Traffic{Waiting: 2} })
	r.Heal()
	r.expect(server, "abc")
	r.expect(client, "ef")
	r.expect(r.accept(), "d")
	r.expectWorking(client, server)
}

func TestSwallowResetsOnlyConnectionsThatLostBytes(t *testing.T) {
	r := newRig(t)
	client, server := r.connect()
	idleClient, idleServer := r.connect()
	r.Swallow()
	r.send(client, "abc")
	r.send(server, "de")
	r.await(func(s Stats) bool { return s.Requests == Traffic{Dropped: 3} && s.Replies == Traffic{Dropped: 2} })
	r.Heal()
	r.expectEnd(client, syscall.ECONNRESET)
	r.expectEnd(server, syscall.ECONNRESET)
	r.expectWorking(idleClient, idleServer)
}

func TestDropRepliesFromAChosenRequest(t *testing.T) {
	r := newRig(t)
	client, server := r.connect()
	r.OnRequest(func(chunk []byte) {
		if bytes.Contains(chunk, []byte("!")) {
			r.DropReplies()
		}
	})
	r.expectWorking(client, server)
	r.send(client, "write!")
	r.expect(server, "write!")
	r.send(server, "ok")
	r.await(func(s Stats) bool { return s.Replies.Dropped == 2 })
	r.Heal()
	r.expectEnd(client, syscall.ECONNRESET)
}

func TestHoldReplies(t *testing.T) {
	r := newRig(t)
	client, server := r.connect()
	r.HoldReplies()
	r.send(client, "write")
	r.expect(server, "write")
	r.send(server, "ok")
	r.await(func(s Stats) bool { return s.Replies == Traffic{Waiting: 2} })
	r.Heal()
	r.expect(client, "ok")
}

func TestHeldRequestOutlivesItsClient(t *testing.T) {
	r := newRig(t)
	client, server := r.connect()
	r.HoldRequests()
	r.send(client, "write")
	client.Close()
	r.await(func(s Stats) bool {
		r.send(server, "event") // until the proxy has found the client gone
		return s.Replies.Dropped > 0 && s.Requests == Traffic{Waiting: 5}
	})
	healed := time.Now()
	r.Heal()
	r.expect(server, "write")
	r.expectEnd(server, io.EOF)
	require.GreaterOrEqual(t, time.Since(healed), linger)
	server.Close()
	r.await(func(s Stats) bool { return s.Open == 0 })
}

func TestStrandedRequestArrivesAfterLaterOnes(t *testing.T) {
	r := newRig(t)
	client, server := r.connect()
	r.HoldRequests()
	r.send(client, "first")
	r.await(func(s Stats) bool { return s.Requests.Waiting == 5 })
	deliver := r.Strand()
	r.expectEnd(client, syscall.ECONNRESET)
	r.Heal()
	r.expectWorking(r.connect())
	r.Reset()
	require.Equal(t, 5, r.Stats().Requests.Waiting)
	deliver()
	r.expect(server, "first")
}

func TestRefuseAndReset(t *testing.T) {
	r := newRig(t)
	client, server := r.connect()
	r.Refuse()
	_, err := net.Dial("tcp", r.Addr())
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
	r.expectWorking(client, server)
	r.Reset()
	r.expectEnd(client, syscall.ECONNRESET)
	r.Heal()
	r.expectWorking(r.connect())
}

func TestSilentConnectionNeverReachesTheServer(t *testing.T) {
	r := newRig(t)
	r.Silence()
	ignored := r.dial()
	r.send(ignored, "hello")
	r.await(func(s Stats) bool { return s.Open == 1 })
	r.Heal()
	r.expectWorking(r.connect())
	ignored.Close()
	r.await(func(s Stats) bool { return s.Open == 1 && s.Accepted == 2 && s.Requests.Delivered == len("ping") })
}

func TestDeadServerResetsTheClient(t *testing.T) {
	r := newRig(t)
	r.Refuse()
	front := New(t, r.Addr())
	conn, err := net.Dial("tcp", front.Addr())
	if err == nil {
		_, err = r.own(conn, nil).Read(make([]byte, 1))
	}
	require.ErrorIs(t, err, syscall.ECONNRESET)
}

func TestLargeStreamSurvivesStallAndDelay(t *testing.T) {
	r := newRig(t)
	client, server := r.connect()
	r.SetRoundTrip(time.Millisecond)
	r.Stall()
	data := make([]byte, maxQueued+4<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		_, _ = client.Write(data) // a failure shows in the comparison
		client.Close()
	})
	r.await(func(s Stats) bool { return s.Requests.Waiting > maxQueued })
	r.Heal()
	got, err := io.ReadAll(server)
	require.NoError(t, err)
	require.True(t, bytes.Equal(data, got))
}

func TestRoundTripIsAdded(t *testing.T) {
	r := newRig(t)
	client, server := r.connect()
	r.SetRoundTrip(40 * time.Millisecond)
	start := time.Now()
	r.expectWorking(client, server)
	require.GreaterOrEqual(t, time.Since(start), 40*time.Millisecond)
}

func TestRequestsAreDelayedSideBySide(t *testing.T) {
	r := newRig(t)
	client, _ := r.connect()
	r.SetRoundTrip(time.Hour)
	for i := range 20 {
		r.send(client, "x")
		r.await(func(s Stats) bool { return s.Requests == Traffic{Waiting: i + 1} })
	}
}

func TestForURL(t *testing.T) {
	a, b := newRig(t), newRig(t)
	url, proxies := ForURL(t, "zk://u:p@"+a.Addr()+","+b.Addr()+"/root?ttl=1s")
	require.Equal(t, "zk://u:p@"+proxies[0].Addr()+","+proxies[1].Addr()+"/root?ttl=1s", url)
	b.expectWorking(b.own(net.Dial("tcp", proxies[1].Addr())), b.accept())
}

func TestTargetMustBeLoopback(t *testing.T) {
	for _, target := range []string{"", "127.0.0.1", "0.0.0.0:1"} {
		_, err := Start(target)
		require.ErrorContains(t, err, "not a loopback address")
	}
}

// BenchmarkRoundTrip shows how exact the added round trip is: compare each median with that for 0s.
func BenchmarkRoundTrip(b *testing.B) {
	for _, added := range []time.Duration{0, time.Millisecond, 2 * time.Millisecond, 3 * time.Millisecond} {
		b.Run(added.String(), func(b *testing.B) {
			r := newRig(b)
			client, server := r.connect()
			r.SetRoundTrip(added)
			var times []time.Duration
			for b.Loop() {
				start := time.Now()
				r.expectWorking(client, server)
				times = append(times, time.Since(start))
			}
			slices.Sort(times)
			b.ReportMetric(float64(times[len(times)/2].Microseconds()), "median-µs")
		})
	}
}
