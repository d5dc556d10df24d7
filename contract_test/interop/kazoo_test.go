package interop_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/foreign"
)

// kazoo 2.8's ReadLock waits for every writer, even a later one that waits for it.
// So no writer comes after one of its readers here, unless that reader holds.
func TestKazooReadWriteLock(t *testing.T) {
	s := beside(t, kazoo)
	read, write := s.theirs(foreign.ReadLock), s.theirs(foreign.WriteLock)
	everyOrder(2, []rival{s.reader(), s.writer(), read, write}, func(name string, order []rival) { s.takeTurns(name, order, nil) })
	s.takeTurns("long", []rival{read, write, s.reader(), s.writer(), read, s.reader(), read}, nil)
	s.contend("busy", 12, s.reader(), s.reader(), s.writer(), write, write)
}

// A kazoo Lock makes its folder only once, and fails for good if that is reaped.
func TestKazooKeepsItsLockFolder(t *testing.T) {
	s := beside(t, kazoo)
	s.begin(s.lock(), "locks/a", "").leave()
	s.call("use-kept-lock", "locks/a")
	s.awaitReaping()
	s.call("use-kept-lock", "locks/a")
}

func TestKazooSemaphoreIsNotALine(t *testing.T) {
	s := beside(t, kazoo)
	s.call("take-lease", "a")
	s.requireCannotOrder(s.begin(s.lock(), "a", "").result())
}

func TestKazooLockHasOtherChildren(t *testing.T) {
	s := beside(t, kazoo)
	s.set("a/note", "kazoo ignores it")
	s.takeTurns("a", []rival{s.lock(), s.theirs(foreign.Mutex), s.lock()}, nil)
}

func TestKazooDataWatch(t *testing.T) {
	s := beside(t, kazoo)
	sees := func(value ...string) {
		t.Helper()
		for !slices.Equal(value, s.call("next-change", "db/host")) {
		}
	}
	s.call("watch", "db/host")
	sees()
	version := s.set("db/host", "a")
	sees("a")
	s.set("db/host", "b", coord.IfVersion(version))
	sees("b")
	require.NoError(s, s.client.Config().Delete(s.ctx, "db/host"))
	sees()
	s.set("db/host", "")
	sees("")
	s.set("db/host/zone", "z")
	require.NoError(s, s.client.Config().Delete(s.ctx, "db/host"))
	sees()
}
