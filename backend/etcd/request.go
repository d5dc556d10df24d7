package etcd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/dial"
)

// retry runs fn, which is safe to repeat, until the server has answered it.
func retry[T any](ctx context.Context, s *session, fn func(*connection) (T, error)) (T, error) {
	return dial.Retry(ctx, s.accepted, s.final, fn)
}

// final is nil for an error that another try may mend.
func (s *session) final(err error) error {
	if is(err, rpctypes.ErrLeaseNotFound) {
		return s.end("the server no longer has its lease")
	}
	return refusal(err)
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
