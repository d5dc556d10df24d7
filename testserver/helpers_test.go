package testserver

import (
	"context"
	"io"
	"log"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
	"go.uber.org/zap"
)

const patience = time.Minute

var shared = map[Kind]*Shared{ZooKeeper: Share(ZooKeeper, Dedicated()), Etcd: Share(Etcd, Dedicated()), Etcd34: Share(Etcd34, Dedicated())}

type runner func() int

func (r runner) Run() int { return r() }

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(runner(func() int { return Run(m, shared[ZooKeeper], shared[Etcd], shared[Etcd34]) }))
}

func forEachKind(t *testing.T, test func(*testing.T, Kind)) {
	t.Parallel()
	for _, kind := range Kinds() {
		t.Run(kind.String(), func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

func dialZooKeeper(endpoint string) (*zk.Conn, error) {
	conn, _, err := zk.Connect([]string{endpoint}, 30*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	return conn, err
}

// withClient calls the function that suits the node's store with a new plain client of that node alone.
func withClient(n *Node, limit time.Duration, onZK func(*zk.Conn) error, onEtcd func(context.Context, *clientv3.Client) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	if n.server.kind == ZooKeeper {
		conn, err := dialZooKeeper(n.Endpoint())
		if err != nil {
			return err
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, conn.Close)()
		return onZK(conn)
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{n.Endpoint()}, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer client.Close()
	return onEtcd(ctx, client)
}

func tryPut(n *Node, key string, limit time.Duration) error {
	return withClient(n, limit, func(c *zk.Conn) error {
		_, err := c.Create("/"+key, nil, 0, zk.WorldACL(zk.PermAll))
		return err
	}, func(ctx context.Context, c *clientv3.Client) error {
		_, err := c.Put(ctx, key, "")
		return err
	})
}

func put(t *testing.T, n *Node, key string) {
	t.Helper()
	require.NoError(t, tryPut(n, key, patience), "put %s through %s", key, n)
}

func has(t *testing.T, n *Node, key string) (found bool) {
	t.Helper()
	require.NoError(t, withClient(n, patience, func(c *zk.Conn) (err error) {
		if _, err = c.Sync("/"); err == nil {
			found, _, err = c.Exists("/" + key)
		}
		return err
	}, func(ctx context.Context, c *clientv3.Client) error {
		resp, err := c.Get(ctx, key)
		found = err == nil && resp.Count == 1
		return err
	}), "get %s through %s", key, n)
	return found
}
