package etcd

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/dial"
)

// A session is an etcd lease.
type session struct {
	store *Store
	cfg   backend.SessionConfig
	lease *backend.Lease
	ring  *dial.Ring
	id    int64
	// ttl is the one asked for, until the server has granted one.
	ttl time.Duration
	// rev is the highest revision that the session has seen.
	rev      atomic.Int64
	closing  atomic.Bool
	keeper   sync.WaitGroup
	accepted *dial.Slot[*connection]
}

func newSession(store *Store, cfg backend.SessionConfig) *session {
	s := &session{
		store: store,
		cfg:   cfg,
		lease: backend.NewLease(cfg.Logger),
		ring:  dial.NewRing(store.cfg.Hosts, store.cfg.TLS),
		ttl:   max(cfg.TTL.Truncate(time.Second), time.Second),
	}
	s.accepted = dial.NewSlot[*connection](s.Context())
	return s
}

func (s *session) ID() string { return sessionName(s.id) }

func sessionName(lease int64) string {
	if lease == 0 {
		return ""
	}
	return strconv.FormatInt(lease, 16)
}

func (s *session) Context() context.Context { return s.lease.Context() }

// patience is how long a member has to answer while there is time to try others.
func (s *session) patience() time.Duration { return s.ttl / 4 }

func (s *session) grant(c *connection) error {
	sent := time.Now()
	granted, err := pb.NewLeaseClient(c.client.ActiveConnection()).LeaseGrant(
		clientv3.WithRequireLeader(c.ctx), &pb.LeaseGrantRequest{TTL: int64(s.ttl / time.Second)})
	if err != nil {
		return err
	}
	s.id, s.ttl = granted.ID, time.Duration(granted.TTL)*time.Second
	s.lease.Renew(sent, s.ttl)
	return nil
}

func (s *session) start(c *connection) {
	s.accepted.Set(c)
	s.keeper.Go(func() {
		for c != nil {
			s.keepAlive(c)
			c.close()
			c = s.reconnect()
		}
	})
}

// keepAlive returns when the connection has failed.
func (s *session) keepAlive(c *connection) {
	for sent := time.Now(); ; {
		select {
		case <-time.After(time.Until(sent.Add(s.ttl / 6))):
		case <-c.ctx.Done():
			return
		}
		sent = time.Now()
		if err := c.within(s.patience(), func() error { return s.beat(c) }); err != nil {
			s.cfg.Logger.Debug("heartbeat failed", "error", err)
			return
		}
	}
}

// beat renews the lease from the time of sending. A leader renews without asking
// the others, even if it has been replaced, so the renewal counts only if a read
// through the quorum then finds the same term.
func (s *session) beat(c *connection) (err error) {
	ctx := clientv3.WithRequireLeader(c.ctx)
	for {
		if c.beats == nil {
			if c.beats, err = pb.NewLeaseClient(c.client.ActiveConnection()).LeaseKeepAlive(ctx); err != nil {
				return err
			}
		}
		sent, seen := time.Now(), s.rev.Load()
		if err := c.beats.Send(&pb.LeaseKeepAliveRequest{ID: s.id}); err != nil {
			return err
		}
		renewed, err := c.beats.Recv()
		if isStaleToken(err) {
			c.beats = nil // the read renews the token for the next stream
		} else if err != nil {
			return err
		} else if renewed.TTL <= 0 {
			return s.end("the server no longer has its lease")
		}
		read, err := c.txn(ctx, &pb.TxnRequest{Success: asOps([]*pb.RangeRequest{{Key: s.key(s.cfg.Private), CountOnly: true}})})
		switch {
		case err != nil:
			return err
		case read.Header.Revision < seen:
			return s.end("the store's revision went backwards")
		case c.beats != nil && read.Header.RaftTerm == renewed.Header.RaftTerm:
			s.saw(read.Header)
			s.lease.Renew(sent, s.ttl)
			return nil
		}
	}
}

func (s *session) end(reason string) error {
	if s.closing.Load() {
		s.lease.End(nil)
	} else {
		s.lease.End(errors.New(reason))
	}
	return dial.ErrSessionEnded
}

func (s *session) saw(header *pb.ResponseHeader) {
	for seen := s.rev.Load(); seen < header.Revision && !s.rev.CompareAndSwap(seen, header.Revision); {
		seen = s.rev.Load()
	}
}

// reconnect returns nil once the session has ended.
func (s *session) reconnect() *connection {
	if s.Context().Err() == nil {
		s.cfg.OnConnection(false)
	}
	for s.Context().Err() == nil {
		c, err := s.open(s.Context(), s.beat)
		if err != nil {
			if refusal := refusal(err); refusal != nil {
				s.lease.End(refusal)
			}
			continue
		}
		s.cfg.OnConnection(true)
		s.accepted.Set(c)
		return c
	}
	return nil
}

func (s *session) Close(ctx context.Context) error {
	s.closing.Store(true)
	_, err := retry(ctx, s, func(c *connection) (*pb.LeaseRevokeResponse, error) {
		return pb.NewLeaseClient(c.client.ActiveConnection()).LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: s.id})
	})
	s.lease.End(nil)
	s.keeper.Wait()
	if errors.Is(err, dial.ErrSessionEnded) {
		return nil
	}
	return err
}
