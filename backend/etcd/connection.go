package etcd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
)

// A connection is a client with one socket to one member. Left to itself, the
// client would spread calls over members that do not answer, and resume watches
// across a compaction or a restore without a word. Here a broken socket ends the
// connection, and everything starts afresh on the next.
type connection struct {
	client *clientv3.Client
	kv     pb.KVClient
	// ctx ends with the connection.
	ctx    context.Context
	cancel context.CancelCauseFunc
	beats  pb.Lease_LeaseKeepAliveClient

	mu         sync.Mutex
	watches    *watchStream
	goroutines sync.WaitGroup
}

// open connects to the next member and proves it with greet.
func (s *session) open(ctx context.Context, greet func(*connection) error) (_ *connection, err error) {
	defer func() {
		if err != nil {
			s.ring.Failed(err)
		}
	}()
	socket, err := s.ring.Dial(ctx, s.patience())
	if err != nil {
		return nil, err
	}
	c := &connection{}
	c.ctx, c.cancel = context.WithCancelCause(s.Context())
	context.AfterFunc(c.ctx, func() { _ = socket.Close() })
	defer context.AfterFunc(ctx, func() { c.cancel(ctx.Err()) })()
	err = c.within(s.patience(), func() error {
		if err := c.attach(socket, s.store.cfg, s.cfg.Logger); err != nil {
			return err
		}
		return greet(c)
	})
	if err != nil {
		c.close()
		return nil, err
	}
	s.ring.Worked()
	return c, nil
}

func (c *connection) attach(socket net.Conn, cfg Config, logger *slog.Logger) (err error) {
	var used atomic.Bool
	dialOnce := func(context.Context, string) (net.Conn, error) {
		if used.Swap(true) {
			c.cancel(errors.New("the server ended the connection"))
			return nil, net.ErrClosed
		}
		return watchedSocket{socket, c.cancel}, nil
	}
	login := newLogin(cfg)
	c.client, err = clientv3.New(clientv3.Config{
		Context:   c.ctx,
		Endpoints: []string{socket.RemoteAddr().String()},
		// One attempt: the client would send a write again if the server timed it out.
		MaxUnaryRetries: 1,
		Logger:          clientLogger(logger),
		DialOptions: []grpc.DialOption{
			grpc.WithContextDialer(dialOnce),
			grpc.WithChainUnaryInterceptor(login.call),
			grpc.WithChainStreamInterceptor(login.stream),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
			// Fixed windows spare the pings with which gRPC would size them.
			grpc.WithStaticStreamWindowSize(4 << 20),
			grpc.WithStaticConnWindowSize(8 << 20),
		},
	})
	if err != nil {
		return err
	}
	c.kv = pb.NewKVClient(c.client.ActiveConnection())
	return login.renew(c.ctx, c.client.ActiveConnection(), login.token.Load())
}

// clientLogger passes the client's warnings on as debug messages.
func clientLogger(logger *slog.Logger) *zap.Logger {
	if !logger.Enabled(context.Background(), slog.LevelDebug) {
		return zap.NewNop()
	}
	sink := zapcore.AddSync(slog.NewLogLogger(logger.Handler(), slog.LevelDebug).Writer())
	return zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "message"}), sink, zap.WarnLevel))
}

type watchedSocket struct {
	net.Conn
	broken context.CancelCauseFunc
}

func (s watchedSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if err != nil {
		s.broken(err)
	}
	return n, err
}

// within ends the connection if fn takes too long. Its error prefers the reason why
// the connection ended.
func (c *connection) within(patience time.Duration, fn func() error) error {
	timer := time.AfterFunc(patience, func() { c.cancel(fmt.Errorf("no answer from etcd within %v", patience)) })
	defer timer.Stop()
	err := fn()
	if err != nil && refusal(err) == nil && c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	return err
}

func (c *connection) close() {
	c.mu.Lock()
	c.cancel(net.ErrClosed)
	c.mu.Unlock()
	if c.client != nil {
		_ = c.client.Close()
	}
	c.goroutines.Wait()
}

func (c *connection) Lost() <-chan struct{} { return c.ctx.Done() }
