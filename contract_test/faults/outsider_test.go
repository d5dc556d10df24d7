package faults

import (
	"context"
	"errors"
	"io"
	"log"
	"regexp"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// An outsider sees and changes a root with the store's own client, as an operator would.
type outsider interface {
	// nodes lists the recipes' nodes. Unless name is "", it leaves out those of other names.
	nodes(ctx context.Context, name string) ([]node, error)
	remove(ctx context.Context, path string) error
}

type node struct {
	path      string
	ephemeral bool
}

var anyName = regexp.MustCompile(`/n\d{6}`)

func concerns(path, name string) bool {
	return !strings.Contains(path, "/_coordkit") && (strings.Contains(path, name) || !anyName.MatchString(path))
}

func newOutsider(t *testing.T, a address) outsider {
	if a.isZooKeeper() {
		conn := got(dialZooKeeper(a, func(zk.Event) {}))(t)
		t.Cleanup(conn.Close)
		return zkOutsider{conn, a.Root}
	}
	client := got(dialEtcd(a))(t)
	t.Cleanup(func() { client.Close() })
	return etcdOutsider{client, a.Root}
}

func dialZooKeeper(a address, onEvent zk.EventCallback) (*zk.Conn, error) {
	conn, _, err := zk.Connect(a.Hosts, a.TTL, zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithEventCallback(onEvent))
	return conn, err
}

func dialEtcd(a address) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: a.Hosts, Logger: zap.NewNop()})
}

type zkOutsider struct {
	*zk.Conn
	root string
}

func (o zkOutsider) nodes(_ context.Context, name string) (found []node, err error) {
	if _, err := o.Sync(o.root); err != nil {
		return nil, err
	}
	for todo := []string{o.root}; len(todo) > 0; todo = todo[1:] {
		children, stat, err := o.Children(todo[0])
		if errors.Is(err, zk.ErrNoNode) {
			continue
		} else if err != nil {
			return nil, err
		}
		found = append(found, node{todo[0], stat.EphemeralOwner != 0})
		for _, child := range children {
			if path := todo[0] + "/" + child; concerns(path, name) {
				todo = append(todo, path)
			}
		}
	}
	return found, nil
}

func (o zkOutsider) remove(_ context.Context, path string) error { return o.Delete(path, -1) }

type etcdOutsider struct {
	*clientv3.Client
	root string
}

func (o etcdOutsider) nodes(ctx context.Context, name string) (found []node, err error) {
	response, err := o.Get(ctx, o.root+"/", clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	for _, kv := range response.Kvs {
		if concerns(string(kv.Key), name) {
			found = append(found, node{string(kv.Key), kv.Lease != 0})
		}
	}
	return found, nil
}

func (o etcdOutsider) remove(ctx context.Context, path string) error {
	_, err := o.Delete(ctx, path)
	return err
}

// compact discards all history.
func (o etcdOutsider) compact(t *testing.T) {
	now := got(o.Get(bounded(t), o.root))(t).Header.Revision
	got(o.Compact(bounded(t), now, clientv3.WithCompactPhysical()))(t)
}
