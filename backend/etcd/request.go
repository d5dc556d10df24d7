package etcd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

// retry runs fn, which is safe to repeat, until the server has answered it.
func retry[T any](ctx context.Context, s *session, fn func(*connection) (T, error)) (value T, err error) {
	for {
		c, err := s.connected(ctx)
		if err != nil {
			return value, err
		}
		if value, err = fn(c); err == nil {
			return value, nil
		}
		if refusal := refusal(err); refusal != nil {
			return value, refusal
		}
		if is(err, rpctypes.ErrLeaseNotFound) {
			return value, s.end("the server no longer has its lease")
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-c.ctx.Done():
		case <-ctx.Done():
		}
	}
}

func is(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(rpctypes.Error(err), target) {
			return true
		}
	}
	return false
}

// refusal is nil unless the server has turned the request down, and sending it
// again would not help.
func refusal(err error) error {
	switch {
	case errors.Is(err, coord.ErrDenied):
		return err
	case is(err, rpctypes.ErrPermissionDenied, rpctypes.ErrAuthFailed, rpctypes.ErrUserEmpty):
		return fmt.Errorf("%w: %w", coord.ErrDenied, rpctypes.Error(err))
	case is(err, rpctypes.ErrRequestTooLarge, rpctypes.ErrTooManyOps, rpctypes.ErrDuplicateKey, rpctypes.ErrEmptyKey):
		return fmt.Errorf("%w: %w", coord.ErrInvalid, rpctypes.Error(err))
	case is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w: %w", backend.ErrFull, rpctypes.Error(err))
	}
	return nil
}

func (c *connection) txn(ctx context.Context, request *pb.TxnRequest) (*pb.TxnResponse, error) {
	return c.kv.Txn(ctx, request)
}

// key is the path itself. With no root it is the bare name, as other clients use.
func (s *session) key(path string) []byte {
	if s.cfg.Root == "" {
		path = strings.TrimPrefix(path, "/")
	}
	return []byte(path)
}

func (s *session) path(key []byte) string {
	if s.cfg.Root == "" {
		return "/" + string(key)
	}
	return string(key)
}

// span gives the keys that a query may need; end is nil for a single key.
func (s *session) span(q backend.Query) (key, end []byte) {
	switch {
	case q.Depth == backend.One:
		return s.key(q.Path), nil
	case q.Path == "":
		return []byte{0}, []byte{0} // all keys
	}
	return s.key(q.Path + "/"), s.key(q.Path + "0") // '0' follows '/'
}

func (s *session) node(kv *mvccpb.KeyValue, detail backend.Detail) backend.Node {
	n := backend.Node{
		Path: s.path(kv.Key), Created: kv.CreateRevision, Rev: kv.ModRevision,
		Version: kv.Version, Rank: kv.CreateRevision, Owner: sessionName(kv.Lease),
	}
	if detail == backend.Full {
		n.Data = kv.Value
	}
	return n
}

func belongs(q backend.Query, path string) bool {
	return q.Matches(path) && !strings.HasSuffix(path, batonSuffix)
}
