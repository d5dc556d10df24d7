package interop_test

import (
	"io"
	"log"
	"slices"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/foreign"
)

// What holds for Curator and kazoo alike, and for go-zookeeper.

func TestLock(t *testing.T) {
	besideEach(t, func(s *scene) { s.shareLock("locks/a", s.theirs(foreign.Mutex)) })
}

func TestLocksTakenOneByOne(t *testing.T) {
	besideEach(t, func(s *scene) { s.shareTwoLocks("a", "b", s.theirs(foreign.Mutex)) })
}

func TestAdmin(t *testing.T) {
	besideEach(t, func(s *scene) {
		s.set("jobs/config", "not a contender")
		s.shareAdmin("jobs/nightly", s.theirs(foreign.Mutex))
	})
}

func TestElection(t *testing.T) {
	besideEach(t, func(s *scene) { s.shareElectionWith(foreign.Election) })
}

func (s *scene) shareElectionWith(class foreign.Class) {
	s.shareElection("leader", 3, s.theirs(class), func(name string) string { return s.call("contenders", name, string(class))[0] })
}

func TestTheySeeOurIdentity(t *testing.T) {
	besideEach(t, func(s *scene) {
		s.lineUp(s.lock(coord.Unfair()), "a", "").holds()
		s.lineUp(s.theirs(foreign.Mutex), "a", "thém")
		require.Equal(s, []string{ourIdentity, "thém"}, s.call("contenders", "a", "mutex"))
		require.Equal(s, "thém", s.contenders("a")[1].Identity)
		require.Len(s, s.call("children", "a"), 2, "the gate of an unfair lock must not be in the line")
	})
}

func (s *scene) goZooKeeperLock() rival {
	conn, _, err := zk.Connect(s.server.Endpoints(), patience, zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(s, err)
	s.tasks.Go(func() { // its calls take no context
		<-s.ctx.Done()
		conn.Close()
	})
	return rival{label: "go-zookeeper", take: func(name, id string) (func() error, error) {
		lock := zk.NewLock(conn, s.prefix+name, zk.WorldACL(zk.PermAll))
		return lock.Unlock, lock.LockWithData([]byte(id))
	}}
}

func TestGoZooKeeperLock(t *testing.T) {
	t.Parallel()
	for _, layout := range []string{"curator", "kazoo"} {
		t.Run(layout, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, zooKeeper.Get(t), layout, freshRoot())
			theirs := s.goZooKeeperLock()
			s.shareLock("locks/a", theirs)
			s.shareTwoLocks("a", "b", theirs)
			s.shareAdmin("jobs/nightly", theirs)
			s.contend("leader", 10, s.candidate(), s.candidate(), theirs, theirs)
		})
	}
}

func TestZooKeeperWithNoRoot(t *testing.T) {
	t.Parallel()
	other := curator.get(t)
	s := newScene(t, zooKeeper.Get(t), "curator", "")
	s.other = other
	top := freshRoot()
	s.takeTurns(top+"/lock", []rival{s.theirs(foreign.Mutex), s.lock(), s.theirs(foreign.Mutex)}, nil)
	s.set(top+"/key", "v")
	require.Equal(s, []string{"v"}, s.call("get", top+"/key"))
}

// Each layout waits for the other's holder. But that library does not wait for us,
// so one that comes later may be holding by the time our turn comes.
func TestTheOtherZooKeeperLayout(t *testing.T) {
	t.Parallel()
	for layout, l := range map[string]*library{"kazoo": curator, "curator": kazoo} {
		t.Run(layout, func(t *testing.T) {
			t.Parallel()
			other := l.get(t)
			s := newScene(t, zooKeeper.Get(t), layout, freshRoot())
			s.other = other
			s.takeTurns("ahead", []rival{s.theirs(foreign.Mutex), s.lock()}, nil)

			holder := s.lineUp(s.lock(), "behind", "").holds()
			waiter := s.lineUp(s.lock(), "behind", "")
			s.lineUp(s.theirs(foreign.Mutex), "behind", "them")
			holder.leave()
			s.requireCannotOrder(waiter.result())
		})
	}
}

func TestPlainNodes(t *testing.T) {
	besideEach(t, func(s *scene) {
		s.call("create", "db/host", "thére")
		entry := must(s.client.Config().Get(s.ctx, "db/host"))(s)
		require.Equal(s, "thére", string(entry.Value))

		s.call("set", "db/host", "elsewhere")
		_, err := s.client.Config().Set(s.ctx, "db/host", nil, coord.IfVersion(entry.Version))
		require.ErrorIs(s, err, coord.ErrConflict)

		// Neither a floor nor a value that looks like our header may change the bytes.
		require.NoError(s, s.client.Admin().RaiseFloor(s.ctx, 1<<40))
		s.set("db/host", "\x00ckf", coord.IfVersion(must(s.client.Config().Get(s.ctx, "db/host"))(s).Version))
		require.Equal(s, []string{"\x00ckf"}, s.call("get", "db/host"))

		require.NoError(s, s.client.Config().Apply(s.ctx, coord.DeleteOp("db/host"), coord.SetOp("db/pool/max size", []byte("8"))))
		require.Equal(s, []string{"pool"}, s.call("children", "db"))
		require.Equal(s, []string{"8"}, s.call("get", "db/pool/max size"))

		s.lineUp(s.theirs(foreign.Mutex), "lock", "them").holds()
		require.Equal(s, map[string]string{"db/pool/max size": "8"}, s.list(""))
	})
}

func TestKeysThatAreParents(t *testing.T) {
	besideEach(t, func(s *scene) {
		config := s.client.Config()
		s.call("create", "a/b/c", "leaf")
		s.call("create", "a/empty", "")
		s.call("create", "a/null")
		require.Equal(s, map[string]string{"a/b/c": "leaf", "a/empty": ""}, s.list(""))
		s.requireNoKey("a/b")
		s.requireNoKey("a/null")

		s.set("a/b", "parent", coord.IfAbsent())
		s.set("a/null", "filled", coord.IfAbsent())
		require.Equal(s, []string{"parent"}, s.call("get", "a/b"))
		require.Equal(s, map[string]string{"a/b/c": "leaf"}, s.list("a/b"))

		require.NoError(s, config.Delete(s.ctx, "a/b"))
		s.requireNoKey("a/b")
		require.Equal(s, []string{"leaf"}, s.call("get", "a/b/c"))
		require.NoError(s, config.Delete(s.ctx, "a/b/c"))
		require.Equal(s, map[string]string{"a/empty": "", "a/null": "filled"}, s.list("a"))

		require.NoError(s, config.Apply(s.ctx, coord.SetOp("x/y/z", []byte("3")), coord.SetOp("x", []byte("1")), coord.SetOp("x/y", []byte("2"))))
		require.Equal(s, map[string]string{"x/y": "2", "x/y/z": "3"}, s.list("x"))
		require.NoError(s, config.Apply(s.ctx, coord.DeleteOp("x"), coord.DeleteOp("x/y/z"), coord.DeleteOp("x/y")))
		require.Empty(s, s.list("x"))
		s.requireNoKey("x")

		require.NoError(s, config.Apply(s.ctx, coord.SetOp("p", []byte("1")), coord.SetOp("p/q", []byte("2"))))
		require.NoError(s, config.Apply(s.ctx, coord.DeleteOp("p/q"), coord.SetOp("p/q/r", []byte("3"))))
		require.Equal(s, map[string]string{"p/q/r": "3"}, s.list("p"))
	})
}

func TestAnEmptyValueIsAValueInAParent(t *testing.T) {
	besideEach(t, func(s *scene) {
		s.set("first", "")
		s.set("first/child", "1")
		s.set("second/child", "2")
		s.set("second", "")
		require.Equal(s, map[string]string{"first": "", "first/child": "1", "second": "", "second/child": "2"}, s.list(""))
		require.Equal(s, []string{""}, s.call("get", "first"))
	})
}

func TestWatchingTheirNodes(t *testing.T) {
	besideEach(t, func(s *scene) {
		treeBecomes, next := s.watchTree("app"), pull(s, s.client.Config().Watch(s.ctx, "app/db/host"))
		require.Equal(s, coord.Deleted, next().Kind)

		s.call("create", "app/db/host", "a")
		require.Equal(s, coord.Created, next().Kind)
		treeBecomes(map[string]string{"app/db/host": "a"})

		s.lineUp(s.theirs(foreign.Mutex), "app/lock", "them").holds()
		s.call("create", "app/db/host/zone", "z")
		s.call("set", "app/db/host", "b")
		s.call("set", "app/db", "parent")
		require.Equal(s, "b", string(next().Value))
		treeBecomes(map[string]string{"app/db": "parent", "app/db/host": "b", "app/db/host/zone": "z"})

		require.NoError(s, s.client.Config().Delete(s.ctx, "app/db/host"))
		require.Equal(s, coord.Deleted, next().Kind)
		treeBecomes(map[string]string{"app/db": "parent", "app/db/host/zone": "z"})

		s.call("delete", "app/db/host/zone")
		s.call("delete", "app/db/host")
		treeBecomes(map[string]string{"app/db": "parent"})
	})
}

// awaitReaping returns once the server has reaped containers three deep.
func (s *scene) awaitReaping() {
	require.NoError(s, must(s.client.Space("bait").Lock("a").Acquire(s.ctx))(s).Release(s.ctx))
	s.until("containers are reaped", func() bool { return !slices.Contains(s.call("children", "_coordkit"), "spaces") })
}

func TestNoKeyIsReaped(t *testing.T) {
	besideEach(t, func(s *scene) {
		s.set("parent/child", "gone")
		s.set("parent", "kept")
		require.NoError(s, s.client.Config().Delete(s.ctx, "parent/child"))

		above := s.lineUp(s.lock(), "above/lock", "").holds()
		s.set("above", "kept")
		above.leave()

		for name, r := range map[string]rival{"our-idle-lock": s.lock(), "their-idle-lock": s.theirs(foreign.Mutex)} {
			s.begin(r, name, "id").leave()
			s.set(name, "kept")
		}

		s.set("key-then-lock", "old")
		hold := must(s.client.Lock("key-then-lock").Acquire(s.ctx))(s)
		s.set("key-then-lock", "kept", coord.While(hold))
		require.NoError(s, hold.Release(s.ctx))

		s.awaitReaping()
		for _, key := range []string{"parent", "above", "our-idle-lock", "their-idle-lock", "key-then-lock"} {
			require.Equal(s, "kept", s.get(key), key)
		}
	})
}
