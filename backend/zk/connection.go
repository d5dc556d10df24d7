package zk

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/coordkit/coordkit/internal/dial"
	"github.com/coordkit/coordkit/internal/flow"
)

// The opcodes that a connection looks for among the client's requests.
const (
	opMulti           = 14
	opCreateContainer = 19
	opSetAuth         = 100
	opSetWatches      = 101
)

// A connection is one socket of a session. It sits below the client, to see what
// the client hides and to bound what the client would wait for too long.
type connection struct {
	net.Conn
	session *session
	reader  *bufio.Reader
	dialed  time.Time
	// lost is closed when the socket is.
	lost      chan struct{}
	closeOnce sync.Once
	// alone means that the server is not part of an ensemble, so its reads are fresh.
	alone atomic.Bool

	// The client has one reader and one writer at a time, and each owns its flag.
	greeted, introduced bool

	// After a reconnect, the client asks for the changes since its last reply. It
	// would miss some if a reply on this socket came first, so replies are held
	// back until resumed is closed.
	resumed    chan struct{}
	resumeOnce sync.Once
	asking     atomic.Bool
}

// resumeWait bounds that wait: a client with no watches asks for nothing.
const resumeWait = 100 * time.Millisecond

// dial is the client's Dialer. After an expiry the client would silently start
// another session, so it is refused.
func (s *session) dial(_, _ string, _ time.Duration) (net.Conn, error) {
	if s.Context().Err() != nil {
		return nil, dial.ErrSessionEnded
	}
	socket, err := s.ring.Dial(s.Context(), s.handshakeTimeout())
	if err != nil {
		s.failed(err)
		return nil, err
	}
	c := &connection{Conn: socket, session: s, dialed: time.Now(), lost: make(chan struct{}), resumed: make(chan struct{})}
	c.reader = bufio.NewReaderSize(readerFunc(c.readSocket), 32<<10)
	if s.granted.Load() == 0 {
		c.resume()
	}
	s.mu.Lock()
	s.socket = c
	s.mu.Unlock()
	if s.Context().Err() != nil {
		_ = c.Close()
	}
	return c, nil
}

func (s *session) failed(err error) {
	if s.ring.Failed(err); s.granted.Load() == 0 && s.ring.Refused() != nil {
		s.lease.End(nil)
	}
}

// handshakeTimeout is short once there is a session to save. The client's own is
// about seven session timeouts.
func (s *session) handshakeTimeout() time.Duration {
	if granted := time.Duration(s.granted.Load()); granted != 0 {
		return granted / 10
	}
	return s.cfg.TTL / 4
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (c *connection) Read(p []byte) (int, error) {
	if !c.greeted {
		// The granted timeout follows the length and the protocol version.
		greeting, err := c.reader.Peek(12)
		if errors.Is(err, io.EOF) { // the protocol gives no reason
			c.session.failed(errors.New("the server hung up: it is read-only, has no quorum, or has too many connections from this address"))
			return 0, err
		}
		if err != nil {
			c.session.failed(fmt.Errorf("no ZooKeeper handshake: %w", err))
			return 0, err
		}
		length, millis := binary.BigEndian.Uint32(greeting), int32(binary.BigEndian.Uint32(greeting[8:]))
		if length > 1<<10 { // the client would allocate that much
			err := errors.New("the answer is not ZooKeeper's")
			c.session.failed(err)
			return 0, err
		}
		if c.greeted = true; millis > 0 {
			c.session.granted.Store(int64(time.Duration(millis) * time.Millisecond))
		}
	}
	return c.reader.Read(p)
}

// readSocket gives up on a server that has let two heartbeats go unanswered,
// while there is still time to reach another.
func (c *connection) readSocket(p []byte) (int, error) {
	patience := c.session.handshakeTimeout()
	if c.greeted {
		patience = time.Duration(c.session.granted.Load()) / 3
	}
	if err := c.Conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	n, err := c.Conn.Read(p)
	if c.asking.Load() {
		select {
		case <-c.resumed:
		default:
			select {
			case <-c.resumed:
			case <-c.lost:
			case <-time.After(resumeWait):
				c.resume()
			}
		}
	}
	return n, err
}

// SetReadDeadline ignores the client's deadlines in favour of readSocket's.
func (c *connection) SetReadDeadline(time.Time) error { return nil }

func (c *connection) resume() { c.resumeOnce.Do(func() { close(c.resumed) }) }

// Write gets one whole request: its length, its xid, its opcode and the rest. It
// never fails, because the client deadlocks on an error while it sends its
// credentials again. The reader finds the closed socket instead.
func (c *connection) Write(p []byte) (int, error) {
	var opcode uint32
	if c.introduced {
		opcode = binary.BigEndian.Uint32(p[8:])
		if opcode == opSetWatches {
			c.resume()
		} else if opcode != opSetAuth {
			c.asking.Store(true)
		}
	}
	c.introduced = true
	switch opcode {
	case opMulti:
		c.session.multis.writing()
	case opCreateContainer:
		c.session.containers.writing()
	}
	if _, err := c.Conn.Write(p); err != nil {
		_ = c.Close()
	}
	return len(p), nil
}

func (c *connection) Close() (err error) {
	c.closeOnce.Do(func() {
		close(c.lost)
		// Closing TLS would first try to write to a server that may not be reading.
		_ = c.SetWriteDeadline(time.Now())
		err = c.Conn.Close()
	})
	return err
}

// onEvent runs on the client's own goroutines, and must not block them.
func (s *session) onEvent(event zk.Event) {
	if event.Type != zk.EventSession {
		s.watches.fire(event)
		return
	}
	switch event.State {
	case zk.StateHasSession:
		s.ring.Worked()
		s.cfg.OnConnection(true)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.accepted.Set(s.socket)
	case zk.StateDisconnected:
		s.watches.forgetAll()
		if s.Context().Err() != nil {
			// Let the client's Close queue its last request before the queue is
			// flushed. Otherwise Close waits a second for the reply.
			time.Sleep(2 * time.Millisecond)
		} else if s.granted.Load() != 0 {
			s.cfg.OnConnection(false)
		}
	case zk.StateExpired:
		s.lease.End(errors.New("the server expired it"))
	default:
	}
}

func (c *connection) Lost() <-chan struct{} { return c.lost }

// hosts is the client's HostProvider. The ring picks the hosts and does the
// waiting, so it only has to park the client once the session has ended.
type hosts struct {
	session *session
	parked  chan struct{}
}

func (hosts) Init([]string) error { return nil }
func (hosts) Len() int            { return 1 }
func (hosts) Connected()          {}

func (h hosts) Next() (server string, pause bool) {
	if pause = h.session.Context().Err() != nil; pause {
		flow.Signal(h.parked)
	}
	return h.session.store.String(), pause
}
