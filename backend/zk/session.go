package zk

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/dial"
	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/internal/recent"
)

// A session has a client of its own.
type session struct {
	store    *Store
	cfg      backend.SessionConfig
	lease    *backend.Lease
	ring     *dial.Ring
	hosts    hosts
	accepted *dial.Slot[*connection]
	zk       *zk.Conn
	// events is closed when the client's goroutines have finished.
	events <-chan zk.Event
	// granted is the session timeout that the server chose, or 0 before it has.
	granted atomic.Int64
	id      string
	acl     []zk.ACL

	watches            watchTable
	multis, containers turnstile

	closing sync.RWMutex
	crew    *flow.Crew

	mu sync.Mutex
	// socket is the latest to be dialled.
	socket        *connection
	stripes       map[string]int32
	generations   map[string]int64
	recentFolders recent.Map[uint64, struct{}]
}

type clientLogger struct{ cfg backend.SessionConfig }

func (l clientLogger) Printf(format string, args ...any) {
	l.cfg.Logger.Debug("ZooKeeper client", "message", fmt.Sprintf(format, args...))
}

func dialSession(store *Store, cfg backend.SessionConfig) (s *session, err error) {
	s = &session{
		store:         store,
		cfg:           cfg,
		lease:         backend.NewLease(cfg.Logger),
		ring:          dial.NewRing(store.cfg.Hosts, store.cfg.TLS),
		crew:          flow.NewCrew(),
		stripes:       map[string]int32{},
		generations:   map[string]int64{},
		recentFolders: newRecentFolders(),
	}
	s.hosts = hosts{s, make(chan struct{}, 1)}
	s.accepted = dial.NewSlot[*connection](s.Context())
	s.watches.init()
	s.zk, s.events, err = zk.Connect(store.cfg.Hosts, cfg.TTL,
		zk.WithDialer(s.dial), zk.WithHostProvider(s.hosts), zk.WithEventCallback(s.onEvent),
		zk.WithLogger(clientLogger{cfg}), zk.WithLogInfo(false), zk.WithMaxConnBufferSize(1<<20))
	return s, err
}

func (s *session) prepare(ctx context.Context) error {
	c, err := s.accepted.Await(ctx)
	if err != nil {
		return err
	}
	s.id = sessionName(s.zk.SessionID())
	s.lease.Renew(c.dialed, time.Duration(s.granted.Load()))
	s.crew.Go(s.keepAlive)
	s.acl, err = retry(ctx, s, func(*connection) ([]zk.ACL, error) {
		if user := s.store.cfg.User; user != "" {
			if err := s.zk.AddAuth("digest", []byte(user+":"+s.store.cfg.Password)); err != nil {
				return nil, err
			}
		}
		return s.prepareRoot()
	})
	return err
}

func sessionName(id int64) string {
	if id == 0 {
		return ""
	}
	return strconv.FormatUint(uint64(id), 16)
}

func (s *session) ID() string { return s.id }

func (s *session) Context() context.Context { return s.lease.Context() }

// keepAlive renews the lease. Pings and reads get a reply even from a server that
// has lost its leader, so a beat is a write, which only a quorum can answer.
//
// The leader keeps the time, and a follower tells it whom it has heard from only
// every half tick, which is at most a quarter of a session. So a confirmed beat
// proves only that the leader has heard of those sent that much earlier, and of
// the handshake, which goes to it directly.
func (s *session) keepAlive() {
	var confirmed []time.Time
	var last *connection
	for {
		c, err := s.accepted.Await(context.Background())
		if err != nil {
			return
		}
		if c != last {
			last, confirmed = c, []time.Time{c.dialed}
			s.crew.Go(func() { s.learnIfAlone(c) })
		}
		ttl, sent := time.Duration(s.granted.Load()), time.Now()
		if s.barrier(nil) == nil && !dial.IsLost(c) {
			for confirmed = append(confirmed, sent); sent.Sub(confirmed[1]) >= ttl/4; {
				confirmed = confirmed[1:]
			}
			s.lease.Renew(confirmed[0], ttl)
		}
		select {
		case <-time.After(time.Until(sent.Add(ttl / 8))):
		case <-c.lost:
		case <-s.Context().Done():
		}
	}
}

// learnIfAlone reads the list of members, which is empty on a standalone server.
func (s *session) learnIfAlone(c *connection) {
	members, _, err := s.zk.Get("/zookeeper/config")
	c.alone.Store(err == nil && len(members) == 0)
}

func (s *session) Close(ctx context.Context) error {
	_, err := s.accepted.Await(ctx)
	if err == nil {
		stop := context.AfterFunc(ctx, s.hangUp)
		s.closing.Lock()
		s.zk.Close()
		s.hangUp()
		s.closing.Unlock()
		stop()
	}
	s.hangUp()
	if err != nil {
		<-s.hosts.parked
		s.zk.Close()
	}
	for open := true; open; {
		_, open = <-s.events
	}
	s.crew.Wait()
	return err
}

func (s *session) hangUp() {
	s.lease.End(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.socket != nil {
		_ = s.socket.Close()
	}
}
