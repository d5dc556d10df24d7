package etcd

import (
	"context"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// A login keeps a connection's token. The client's own way asks for a new token
// with the expired one attached, which etcd 3.4 refuses for ever, and has the
// server hash the password again for each stream.
type login struct {
	user, password string
	token          atomic.Pointer[string]
	renewing       chan struct{}
}

func newLogin(cfg Config) *login {
	l := &login{user: cfg.User, password: cfg.Password, renewing: make(chan struct{}, 1)}
	l.token.Store(new(""))
	return l
}

// renew replaces stale, once for all the calls that found it so.
func (l *login) renew(ctx context.Context, conn *grpc.ClientConn, stale *string) error {
	select {
	case l.renewing <- struct{}{}:
		defer func() { <-l.renewing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.user == "" || l.token.Load() != stale {
		return nil
	}
	issued, err := pb.NewAuthClient(conn).Authenticate(ctx, &pb.AuthenticateRequest{Name: l.user, Password: l.password})
	if err != nil && !is(err, rpctypes.ErrAuthNotEnabled) {
		return err
	}
	l.token.Store(new(issued.GetToken()))
	return nil
}

func withToken(ctx context.Context, token string) context.Context {
	if token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, token)
}

// call sends again only a request that was refused for its token, and so had no effect.
func (l *login) call(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	if method == pb.Auth_Authenticate_FullMethodName {
		return invoke(ctx, method, request, reply, conn, opts...)
	}
	for {
		token := l.token.Load()
		err := invoke(withToken(ctx, *token), method, request, reply, conn, opts...)
		if err == nil {
			return nil
		}
		enabledSince := l.user != "" && *token == "" && is(err, rpctypes.ErrUserEmpty)
		if !enabledSince && !isStaleToken(err) {
			return err
		}
		if err := l.renew(ctx, conn, token); err != nil {
			return err
		}
	}
}

// stream gives a stream the present token, which it keeps for life. Once that is
// stale, its owner makes any call, to renew it, and then another stream.
func (l *login) stream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	return open(withToken(ctx, *l.token.Load()), desc, conn, method, opts...)
}

// isStaleToken is also true after a change to any user or role.
func isStaleToken(err error) bool {
	return is(err, rpctypes.ErrInvalidAuthToken, rpctypes.ErrAuthOldRevision)
}
