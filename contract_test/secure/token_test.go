package secure_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
)

// outliveTokens returns once the server refuses a token that it issued after the
// call began. Using a simple token prolongs it, so the pauses grow.
func outliveTokens(t *testing.T, a account) {
	conn, err := grpc.NewClient(a.host, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	ctx := bounded(t)
	issued, err := pb.NewAuthClient(conn).Authenticate(ctx, &pb.AuthenticateRequest{Name: a.user, Password: a.password})
	require.NoError(t, err)
	ctx = metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, issued.Token)
	for pause := 3500 * time.Millisecond; ; pause += time.Second {
		time.Sleep(pause)
		_, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte(a.root + "/")})
		if errors.Is(rpctypes.Error(err), rpctypes.ErrInvalidAuthToken) {
			return
		}
		require.NoError(t, ctx.Err(), "the last answer was %v", err)
	}
}

func TestEtcdTokensExpireUnnoticed(t *testing.T) {
	each(t, etcds, func(t *testing.T, c *cluster) {
		a, ctx := c.newAccount(t), bounded(t)
		var notices noticeLog
		var log logBuffer
		// A heartbeat every 5 s leaves a simple token idle for long enough.
		client := open(t, a.urlWithTTL("30s"), coordkit.OnEvent(notices.add), log.option())
		hold, err := client.Lock("held").Acquire(ctx)
		require.NoError(t, err)
		await := watch(t, client, "key")

		for _, round := range []string{"first", "second", "third"} {
			outliveTokens(t, a)
			rival := open(t, a.url())
			set(t, rival, "key", round)
			await(round)

			awaitNew := watch(t, client, round)
			set(t, client, round, "value")
			awaitNew("value")
			assert.ErrorIs(t, failure(rival.Lock("held").TryAcquire(ctx)), coord.ErrHeld)
		}
		assert.NoError(t, hold.Release(ctx))
		assert.Equal(t, []coord.NoticeKind{coord.Connected}, notices.kinds(), log.String())
		assert.NotContains(t, log.String(), secret)

		// Close needs a token too, to give up what it holds.
		require.NoError(t, failure(client.Lock("held").Acquire(ctx)))
		outliveTokens(t, a)
		require.NoError(t, client.Close())
		assert.NoError(t, failure(open(t, a.url()).Lock("held").TryAcquire(ctx)))
	})
}

func TestAChangedEtcdPasswordIsDenied(t *testing.T) {
	each(t, etcds, func(t *testing.T, c *cluster) {
		a := c.newAccount(t)
		client := open(t, a.url())
		set(t, client, "key", "value")
		require.NoError(t, c.admin.(*etcdAdmin).do(func(ctx context.Context, admin *clientv3.Client) error {
			return failure(admin.UserChangePassword(ctx, a.user, "another"))
		}))
		assert.ErrorIs(t, failure(client.Config().Set(bounded(t), "key", nil)), coord.ErrDenied)
		assert.ErrorIs(t, failure(client.Config().Get(bounded(t), "key")), coord.ErrDenied)
	})
}
