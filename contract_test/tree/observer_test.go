// These tests read the stores with their own plain clients, to show that what
// coordkit stores is what docs/format.md and ZooKeeper's recipes describe.
package tree_test

import (
	"context"
	"io"
	"log"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/testserver"
)

var (
	zooKeeper = testserver.Share(testserver.ZooKeeper)
	etcd      = testserver.Share(testserver.Etcd)
)

func TestMain(m *testing.M) { os.Exit(testserver.Run(m, zooKeeper, etcd)) }

const patience = 30 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A node is a znode or an etcd key.
type node struct {
	path, data string
	// owner is the session or lease of an ephemeral node.
	owner int64
}

// An observer has a fresh root, and a plain client to look at it with. Its paths
// are relative to the root.
type observer struct {
	*testing.T
	ctx       context.Context
	server    *testserver.Server
	url, root string
	zk        *zk.Conn
	etcd      *clientv3.Client
	calls     sync.WaitGroup
}

func observe(t *testing.T, shared *testserver.Shared) *observer {
	t.Parallel()
	o := &observer{T: t, server: shared.Get(t)}
	o.url = o.server.URL()
	o.root = "/" + strings.SplitN(o.url, "/", 4)[3]
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	o.ctx = ctx
	t.Cleanup(func() {
		cancel()
		o.calls.Wait()
	})
	if shared == etcd {
		o.etcd = must(clientv3.New(clientv3.Config{Endpoints: o.server.Endpoints()}))
		t.Cleanup(func() { o.etcd.Close() })
		return o
	}
	var err error
	o.zk, _, err = zk.Connect(o.server.Endpoints(), patience, zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	t.Cleanup(o.zk.Close)
	return o
}

func onBothStores(t *testing.T, test func(*observer)) {
	t.Parallel()
	t.Run("ZooKeeper", func(t *testing.T) { test(observe(t, zooKeeper)) })
	t.Run("etcd", func(t *testing.T) { test(observe(t, etcd)) })
}

func (o *observer) open(identity string) coord.Client { return o.openAt(o.url, identity) }

func (o *observer) openAt(url, identity string) coord.Client {
	c, err := coordkit.Open(o.ctx, url+"?ttl=30s", coordkit.WithIdentity(identity))
	require.NoError(o, err)
	o.Cleanup(func() { c.Close() })
	return c
}

// nodes lists by path all that is at or below top, but for ZooKeeper's folders.
func (o *observer) nodes(top string) (nodes []node) {
	if o.etcd != nil {
		for _, kv := range must(o.etcd.Get(o.ctx, o.root+top, clientv3.WithPrefix())).Kvs {
			if at := string(kv.Key[len(o.root):]); at == top || strings.HasPrefix(at, top+"/") {
				nodes = append(nodes, node{at, string(kv.Value), kv.Lease})
			}
		}
		return nodes
	}
	data, stat, err := o.zk.Get(o.root + top)
	if err != nil {
		require.ErrorIs(o, err, zk.ErrNoNode)
		return nil
	}
	if len(data) > 0 || stat.EphemeralOwner != 0 {
		nodes = append(nodes, node{top, string(data), stat.EphemeralOwner})
	}
	children, _, err := o.zk.Children(o.root + top)
	if err != nil {
		require.ErrorIs(o, err, zk.ErrNoNode)
	}
	for _, child := range slices.Sorted(slices.Values(children)) {
		nodes = append(nodes, o.nodes(path.Join(top, child))...)
	}
	return nodes
}

func (o *observer) node(at string) node {
	o.Helper()
	nodes := o.nodes(at)
	require.Len(o, nodes, 1, at)
	return nodes[0]
}

func (o *observer) overwrite(at, data string) {
	if o.etcd != nil {
		must(o.etcd.Put(o.ctx, o.root+at, data))
	} else {
		must(o.zk.Set(o.root+at, []byte(data), -1))
	}
}

// sessionOf finds the session or lease of the client with this identity.
func (o *observer) sessionOf(identity string) int64 {
	o.Helper()
	for _, n := range o.nodes("/_coordkit/sessions") {
		if strings.Contains(n.data, strconv.Quote(identity)) {
			return n.owner
		}
	}
	require.Fail(o, "no presence node", identity)
	return 0
}

// becomes waits until read gives want.
func (o *observer) becomes(want any, read func() any) {
	o.Helper()
	got := read()
	for deadline := time.Now().Add(patience); !assert.ObjectsAreEqual(want, got) && time.Now().Before(deadline); got = read() {
		time.Sleep(10 * time.Millisecond)
	}
	require.Equal(o, want, got)
}

func (o *observer) hasNodes(top string, count int) []node {
	o.Helper()
	var nodes []node
	o.becomes(count, func() any {
		nodes = o.nodes(top)
		return len(nodes)
	})
	return nodes
}
