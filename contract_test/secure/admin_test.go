package secure_test

import (
	"context"
	"errors"
	"io"
	"log"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

const (
	adminName, adminPassword = "root", "admin"
	// openFolder is the one place on ZooKeeper where anybody may create a root.
	openFolder = "/open"
)

type zkAdmin struct{ endpoint string }

func (z *zkAdmin) as(user, password string, fn func(*zk.Conn) error) error {
	conn, _, err := zk.Connect([]string{z.endpoint}, time.Minute, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.AddAuth("digest", []byte(user+":"+password)); err != nil {
		return err
	}
	return fn(conn)
}

func (z *zkAdmin) create(path string, acl []zk.ACL) error {
	return z.as(adminName, adminPassword, func(conn *zk.Conn) error {
		_, err := conn.Create(path, nil, zk.FlagPersistent, acl)
		return err
	})
}

func (z *zkAdmin) secure(endpoint string) error {
	z.endpoint = endpoint
	if err := z.create(openFolder, zk.WorldACL(zk.PermAll)); err != nil {
		return err
	}
	return z.as(adminName, adminPassword, func(conn *zk.Conn) error {
		_, err := conn.SetACL("/", zk.AuthACL(zk.PermAll), -1)
		return err
	})
}

func (z *zkAdmin) enrol(a account) error { return z.create(a.root, a.digest(zk.PermAll)) }

func (z *zkAdmin) makeReadOnly(a account) error {
	return z.walk(a, func(conn *zk.Conn, path string) error {
		_, err := conn.SetACL(path, a.digest(zk.PermRead), -1)
		return err
	})
}

// walk visits the account's root and all below it, with the account's rights.
func (z *zkAdmin) walk(a account, visit func(conn *zk.Conn, path string) error) error {
	return z.as(a.user, a.password, func(conn *zk.Conn) error {
		for paths := []string{a.root}; len(paths) > 0; paths = paths[1:] {
			children, _, err := conn.Children(paths[0])
			if err == nil {
				err = visit(conn, paths[0])
			}
			if err != nil && !errors.Is(err, zk.ErrNoNode) { // empty folders are reaped
				return err
			}
			for _, child := range children {
				paths = append(paths, paths[0]+"/"+child)
			}
		}
		return nil
	})
}

func (a account) digest(permissions int32) []zk.ACL {
	return zk.DigestACL(permissions, a.user, a.password)
}

type etcdAdmin struct {
	endpoint string
	// Changes take turns, or each would void the token of the next.
	changing sync.Mutex
}

func (e *etcdAdmin) connect(user, password string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: []string{e.endpoint}, Username: user, Password: password, Logger: zap.NewNop()})
}

func (e *etcdAdmin) do(fn func(context.Context, *clientv3.Client) error) error {
	e.changing.Lock()
	defer e.changing.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	client, err := e.connect(adminName, adminPassword)
	if err != nil {
		return err
	}
	defer client.Close()
	return fn(ctx, client)
}

func failure[T any](_ T, err error) error { return err }

func addUser(ctx context.Context, client *clientv3.Client, name, password string) error {
	return errors.Join(
		failure(client.UserAdd(ctx, name, password)),
		failure(client.RoleAdd(ctx, name)),
		failure(client.UserGrantRole(ctx, name, name)))
}

func grant(ctx context.Context, client *clientv3.Client, a account, permission clientv3.PermissionType) error {
	return failure(client.RoleGrantPermission(ctx, a.user, a.root+"/", clientv3.GetPrefixRangeEnd(a.root+"/"), permission))
}

func (e *etcdAdmin) secure(endpoint string) error {
	e.endpoint = endpoint
	return e.do(func(ctx context.Context, client *clientv3.Client) error {
		return errors.Join(addUser(ctx, client, adminName, adminPassword), failure(client.AuthEnable(ctx)))
	})
}

func (e *etcdAdmin) enrol(a account) error {
	return e.do(func(ctx context.Context, client *clientv3.Client) error {
		return errors.Join(addUser(ctx, client, a.user, a.password), grant(ctx, client, a, clientv3.PermissionType(clientv3.PermReadWrite)))
	})
}

func (e *etcdAdmin) makeReadOnly(a account) error {
	return e.do(func(ctx context.Context, client *clientv3.Client) error {
		return grant(ctx, client, a, clientv3.PermissionType(clientv3.PermRead))
	})
}
