package interop_test

import (
	"context"
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.etcd.io/etcd/client/v3/naming/endpoints"
	"go.uber.org/zap"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/faultproxy"
)

// An etcdScene has etcd's own client beside ours.
type etcdScene struct {
	*scene
	etcd *clientv3.Client
	// name is unique on the server, even with no root.
	name string
}

// onEtcd runs test on each version of etcd, with a root and with none.
func onEtcd(t *testing.T, test func(etcdScene)) {
	t.Parallel()
	for kind, shared := range etcdServers {
		for label, root := range map[string]string{"root": freshRoot(), "bare": ""} {
			t.Run(kind.String()+"-"+label, func(t *testing.T) {
				t.Parallel()
				s := newScene(t, shared.Get(t), "etcd", root)
				client := must(clientv3.New(clientv3.Config{Endpoints: s.server.Endpoints(), Logger: zap.NewNop(), Context: s.ctx}))(s)
				t.Cleanup(func() { _ = client.Close() })
				test(etcdScene{s, client, rand.Text()})
			})
		}
	}
}

func (s etcdScene) session() *concurrency.Session {
	return must(concurrency.NewSession(s.etcd))(s.scene)
}

// withSession gives each attempt a session that nobody else is using, since one
// session has one key in a line. Sessions are used again, and so are their keys.
func (s etcdScene) withSession(label string, take func(session *concurrency.Session, prefix, id string) (func(context.Context) error, error)) rival {
	idle := make(chan *concurrency.Session, 4)
	for range cap(idle) {
		idle <- s.session()
	}
	return rival{label: label, take: func(name, id string) (func() error, error) {
		session := <-idle
		release, err := take(session, s.prefix+name, id)
		return func() error {
			defer func() { idle <- session }()
			return release(s.ctx)
		}, err
	}}
}

func (s etcdScene) mutex() rival {
	return s.withSession("mutex", func(session *concurrency.Session, prefix, _ string) (func(context.Context) error, error) {
		mutex := concurrency.NewMutex(session, prefix)
		return mutex.Unlock, mutex.Lock(s.ctx)
	})
}

func (s etcdScene) election() rival {
	return s.withSession("election", func(session *concurrency.Session, prefix, id string) (func(context.Context) error, error) {
		election := concurrency.NewElection(session, prefix)
		return election.Resign, election.Campaign(s.ctx, id)
	})
}

func TestEtcdMutex(t *testing.T) {
	onEtcd(t, func(s etcdScene) {
		theirs := s.mutex()
		s.shareLock(s.name, theirs)
		s.shareTwoLocks(s.name+"/a", s.name+"/b", theirs)
		s.shareAdmin(s.name, theirs)

		must(s.client.Lock(s.name).Acquire(s.ctx))(s.scene)
		require.ErrorIs(s, concurrency.NewMutex(s.session(), s.prefix+s.name).TryLock(s.ctx), concurrency.ErrLocked)
	})
}

func TestEtcdNestedNames(t *testing.T) {
	onEtcd(t, func(s etcdScene) {
		for _, pair := range [][2]rival{{s.mutex(), s.lock()}, {s.lock(), s.mutex()}} {
			inner := s.begin(pair[0], s.name+"/inner", "").holds()
			outer := s.lineUp(pair[1], s.name, "")
			s.begin(pair[1], s.name+"-sibling", "").leave()
			outer.stillWaits()
			inner.leave()
			outer.leave()
		}
		require.NoError(s, must(s.client.Locks(s.name, s.name+"/inner").Acquire(s.ctx))(s.scene).Release(s.ctx))
	})
}

// A Mutex that locks again puts the same key, now behind ours.
func TestEtcdKeyComesBack(t *testing.T) {
	onEtcd(t, func(s etcdScene) {
		mutex := concurrency.NewMutex(s.session(), s.prefix+s.name)
		require.NoError(s, mutex.Lock(s.ctx))
		firstID := s.contenders(s.name)[0].ID

		url, proxies := faultproxy.ForURL(s.T, s.url)
		slow := s.open(url)
		require.NoError(s, must(slow.Lock(s.name+"-warm").Acquire(s.ctx))(s.scene).Release(s.ctx))
		proxies[0].HoldReplies()
		ours := s.lineUp(s.ours("lock", func(name, _ string) (coord.Hold, error) { return slow.Lock(name).Acquire(s.ctx) }), s.name, "")
		require.NoError(s, mutex.Unlock(s.ctx))
		again := s.lineUp(rival{label: "mutex", take: func(_, _ string) (func() error, error) {
			return func() error { return mutex.Unlock(s.ctx) }, mutex.Lock(s.ctx)
		}}, s.name, "")
		proxies[0].Heal()

		ours.holds()
		again.stillWaits()
		ours.leave()
		again.holds()
		require.ErrorIs(s, s.client.Admin().Evict(s.ctx, firstID), coord.ErrNotFound, "that is a successor")
		again.leave()
	})
}

func TestEtcdElection(t *testing.T) {
	onEtcd(t, func(s etcdScene) {
		session := s.session()
		s.shareElection(s.name, 3, s.election(), func(name string) string {
			return string(must(concurrency.NewElection(session, s.prefix+name).Leader(s.ctx))(s.scene).Kvs[0].Value)
		})
	})
}

func TestEtcdProclaim(t *testing.T) {
	onEtcd(t, func(s etcdScene) {
		theirs, ours := concurrency.NewElection(s.session(), s.prefix+s.name), s.client.Election(s.name)
		require.NoError(s, theirs.Campaign(s.ctx, "first"))
		waiter := s.lineUp(s.candidate(), s.name, "us")
		next := pull(s.scene, ours.Observe(s.ctx))
		first := next()
		require.Equal(s, coord.Leader{Value: "first", Token: theirs.Rev()}, first)

		require.NoError(s, theirs.Proclaim(s.ctx, "second"))
		require.Equal(s, coord.Leader{Value: "second", Token: first.Token}, must(ours.Leader(s.ctx))(s.scene))
		require.Equal(s, coord.Leader{Value: "second", Token: first.Token}, next())
		waiter.stillWaits()

		require.NoError(s, theirs.Resign(s.ctx))
		waiter.holds()
		require.Equal(s, "us", string(receive(s.scene, "their Observe", theirs.Observe(s.ctx)).Kvs[0].Value))
	})
}

func TestEtcdSeesOurEndpoints(t *testing.T) {
	onEtcd(t, func(s etcdScene) {
		manager := must(endpoints.NewManager(s.etcd, s.prefix+s.name))(s.scene)
		updates, key := must(manager.NewWatchChannel(s.ctx))(s.scene), s.prefix+s.name+"/one"
		instance := coord.Instance{ID: "one", Addr: "h:80", Meta: map[string]string{"zone": "a"}}
		registration := must(s.client.Registry().Register(s.ctx, s.name, instance))(s.scene)
		want := endpoints.Endpoint{Addr: "h:80", Metadata: map[string]any{"zone": "a"}}
		require.Equal(s, endpoints.Key2EndpointMap{key: want}, must(manager.List(s.ctx))(s.scene))
		require.Equal(s, []*endpoints.Update{{Op: endpoints.Add, Key: key, Endpoint: want}}, receive(s.scene, "the addition", updates))

		require.NoError(s, registration.Update(s.ctx, coord.Instance{ID: "one", Addr: "h:81"}))
		require.Equal(s, endpoints.Endpoint{Addr: "h:81"}, receive(s.scene, "the change", updates)[0].Endpoint)
		require.NoError(s, registration.Deregister(s.ctx))
		require.Equal(s, []*endpoints.Update{{Op: endpoints.Delete, Key: key}}, receive(s.scene, "the removal", updates))
	})
}

func TestWeSeeEtcdsEndpoints(t *testing.T) {
	onEtcd(t, func(s etcdScene) {
		registry, folder := s.client.Registry(), s.prefix+s.name+"/"
		manager := must(endpoints.NewManager(s.etcd, s.prefix+s.name))(s.scene)
		next := pull(s.scene, registry.Watch(s.ctx, s.name))
		require.Empty(s, next())
		var want []coord.Instance
		appears := func(inst coord.Instance) {
			s.Helper()
			want = append(want, inst)
			require.Equal(s, want, must(registry.Instances(s.ctx, s.name))(s.scene))
			require.Equal(s, want, next())
		}

		lease := clientv3.WithLease(s.session().Lease())
		require.NoError(s, manager.AddEndpoint(s.ctx, folder+"a", endpoints.Endpoint{Addr: "h:1", Metadata: map[string]any{"weight": 3}}, lease))
		appears(coord.Instance{ID: "a", Addr: "h:1", Meta: map[string]string{"weight": "3"}})
		require.Contains(s, must(registry.Services(s.ctx))(s.scene), s.name)

		require.NoError(s, manager.AddEndpoint(s.ctx, folder+"b/with/slashes", endpoints.Endpoint{Addr: "h:2", Metadata: "text"}))
		appears(coord.Instance{ID: "b/with/slashes", Addr: "h:2", Meta: map[string]string{"value": "text"}})

		must(s.etcd.Put(s.ctx, folder+"README", "their manager passes over this"))(s.scene)
		must(s.etcd.Put(s.ctx, folder+"c", `{"Addr":"h:3"}`))(s.scene)
		appears(coord.Instance{ID: "c", Addr: "h:3"})
		require.Len(s, must(manager.List(s.ctx))(s.scene), len(want))

		require.NoError(s, manager.DeleteEndpoint(s.ctx, folder+"b/with/slashes"))
		require.Equal(s, []coord.Instance{want[0], want[2]}, next())
	})
}

func TestEtcdPlainKeys(t *testing.T) {
	onEtcd(t, func(s etcdScene) {
		parent, child := s.name+"/db", s.name+"/db/max size"
		treeBecomes := s.watchTree(s.name)
		put := must(s.etcd.Put(s.ctx, s.prefix+child, "8"))(s.scene)
		require.Equal(s, coord.Entry{Key: child, Value: []byte("8"), Version: put.Header.Revision}, must(s.client.Config().Get(s.ctx, child))(s.scene))
		s.requireNoKey(parent)

		s.set(parent, "")
		s.set(child, "\x00ckf", coord.IfVersion(put.Header.Revision))
		kvs := must(s.etcd.Get(s.ctx, s.prefix+s.name, clientv3.WithPrefix()))(s.scene).Kvs
		require.Len(s, kvs, 2)
		require.Equal(s, "\x00ckf", string(kvs[1].Value))
		s.begin(s.mutex(), s.name+"/lock", "").holds()
		treeBecomes(map[string]string{parent: "", child: "\x00ckf"})

		require.NoError(s, s.client.Config().Delete(s.ctx, parent))
		require.Equal(s, map[string]string{child: "\x00ckf"}, s.list(s.name))
		treeBecomes(map[string]string{child: "\x00ckf"})

		// A key with a lease is taken for a contender or an instance, for as long as it has one.
		must(s.etcd.Put(s.ctx, s.prefix+child, "leased", clientv3.WithLease(s.session().Lease())))(s.scene)
		require.Equal(s, "leased", s.get(child))
		require.Empty(s, s.list(s.name))
		require.Empty(s, must(s.client.Admin().Status(s.ctx, parent))(s.scene).Lines)
		treeBecomes(map[string]string{})
		must(s.etcd.Put(s.ctx, s.prefix+child, "plain"))(s.scene)
		treeBecomes(map[string]string{child: "plain"})
		must(s.etcd.Delete(s.ctx, s.prefix+child))(s.scene)
		treeBecomes(map[string]string{})
	})
}
