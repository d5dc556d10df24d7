package interop_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/foreign"
)

func TestCuratorReadWriteLock(t *testing.T) {
	s := beside(t, curator)
	read, write := s.theirs(foreign.ReadLock), s.theirs(foreign.WriteLock)
	rivals := []rival{s.reader(), s.writer(), read, write}
	everyOrder(2, rivals, func(name string, order []rival) { s.takeTurns(name, order, nil) })
	s.takeTurns("long", []rival{s.reader(), read, s.writer(), read, s.reader(), write, s.reader(), read, write}, nil)
	s.contend("busy", 12, append(rivals, rivals...)...)
}

func TestCuratorLeaderLatch(t *testing.T) { beside(t, curator).shareElectionWith(foreign.Latch) }

// Our candidates are named by whom they find, so a longer line has both kinds.
func TestCuratorLongerElections(t *testing.T) {
	s := beside(t, curator)
	for _, class := range []foreign.Class{foreign.Latch, foreign.Election} {
		us, them := s.candidate(), s.theirs(class)
		s.takeTurns(string(class), []rival{us, us, them, us, them, them, us, us}, func(ids []string) {
			require.Equal(s, ids, s.call("contenders", string(class), string(class)))
		})
	}
}

// A service may move from one of Curator's classes to the other while ours stay.
func TestCuratorElectionChangesClass(t *testing.T) {
	s := beside(t, curator)
	for old, now := range map[foreign.Class]foreign.Class{foreign.Latch: foreign.Election, foreign.Election: foreign.Latch} {
		name := string(old)
		leaving := s.lineUp(s.theirs(old), name, "old").holds()
		line := []*attempt{s.lineUp(s.candidate(), name, "first")}
		leaving.leave()
		line[0].holds()
		line = append(line, s.lineUp(s.theirs(now), name, "second"), s.begin(s.candidate(), name, "third"))
		s.until("all are in line", func() bool { return len(s.contenders(name)) == 3 })
		for i, a := range line {
			a.holds()
			for _, later := range line[i+1:] {
				later.stillWaits()
			}
			a.leave()
		}
	}
}

func TestCuratorMixedLines(t *testing.T) {
	s := beside(t, curator)
	for name, mix := range map[string]struct {
		ours   rival
		theirs foreign.Class
	}{
		"lock-latch":     {s.lock(), foreign.Latch},
		"lock-read":      {s.lock(), foreign.ReadLock},
		"lock-write":     {s.lock(), foreign.WriteLock},
		"write-mutex":    {s.writer(), foreign.Mutex},
		"write-latch":    {s.writer(), foreign.Latch},
		"election-write": {s.candidate(), foreign.WriteLock},
	} {
		s.lineUp(s.theirs(mix.theirs), name, "them").holds()
		s.requireCannotOrder(s.begin(mix.ours, name, "us").result())
		s.until("our node is gone", func() bool { return len(s.contenders(name)) == 1 })

		// Coming later, that class sorts itself ahead of a waiter of ours.
		name += "-later"
		holder := s.lineUp(mix.ours, name, "us").holds()
		waiter := s.lineUp(mix.ours, name, "us")
		s.lineUp(s.theirs(mix.theirs), name, "them")
		holder.leave()
		s.requireCannotOrder(waiter.result())
	}

	// These two both lead, whatever we do.
	s.lineUp(s.theirs(foreign.Latch), "both", "latch").holds()
	s.lineUp(s.theirs(foreign.Election), "both", "selector").holds()
	s.requireCannotOrder(s.begin(s.candidate(), "both", "us").result())

	s.call("create", "stranger/leases", "")
	s.requireCannotOrder(s.begin(s.lock(), "stranger", "us").result())
}

func TestCuratorRevokesOurs(t *testing.T) {
	s := beside(t, curator)
	hold := must(s.client.Lock("a").Acquire(s.ctx))(s)
	ours, theirs := s.lineUp(s.lock(), "a", ""), s.lineUp(s.theirs(foreign.Mutex), "a", "them")
	s.call("revoke", s.contenders("a")[0].ID)
	receive(s, "the request to release", coord.AskedToRelease(hold))
	s.set("fenced", "still held", coord.While(hold))
	ours.stillWaits()

	// A waiter that is written to and then leaves has not handed the lock on.
	last := s.lineUp(s.lock(), "a", "")
	waiter := s.contenders("a")[2].ID
	s.call("revoke", waiter)
	s.call("delete", waiter)
	require.NoError(s, hold.Release(s.ctx))
	ours.holds()
	last.stillWaits()
	theirs.stillWaits()
	ours.leave()
	last.leave()
}

func TestWeRevokeCurators(t *testing.T) {
	s := beside(t, curator)
	holder := must(s.other.Acquire(s.ctx, foreign.RevocableMutex, s.prefix+"a", ""))(s)
	waiter := s.lineUp(s.lock(), "a", "")
	require.NoError(s, s.client.Admin().AskToRelease(s.ctx, s.contenders("a")[0].ID))
	require.NoError(s, holder.AwaitRevocation(s.ctx))
	require.Len(s, s.contenders("a"), 2)
	waiter.stillWaits()
	require.NoError(s, holder.Release(s.ctx))
	waiter.leave()
}

// A LeaderLatch never wakes again once the node that it watches is written to.
func TestAskingALeaderDoesNotStrandALatch(t *testing.T) {
	s := beside(t, curator)
	for name, r := range map[string]rival{"ours": s.candidate(), "theirs": s.theirs(foreign.Latch)} {
		leader := s.lineUp(r, name, "leader").holds()
		latch := s.lineUp(s.theirs(foreign.Latch), name, "next")
		s.call("contenders", name, "latch")
		err := s.client.Admin().AskToRelease(s.ctx, s.contenders(name)[0].ID)
		leader.leave()
		latch.leave()
		require.ErrorIs(s, err, coord.ErrInvalid)
		require.ErrorContains(s, err, "LeaderLatch")
	}
}

func TestCuratorStatusNamesTheRecipe(t *testing.T) {
	s := beside(t, curator)
	s.lineUp(s.theirs(foreign.Latch), "a", "latch").holds()
	s.lineUp(s.theirs(foreign.ReadLock), "b", "reader").holds()
	s.call("register", "", `{"name":"web","id":"0123456789","address":"h","port":1}`)
	status := must(s.client.Admin().Status(s.ctx, ""))(s)
	require.Equal(s, []coord.LineStatus{
		{Recipe: "election", Name: "a", Contenders: s.contenders("a"), Leader: must(s.client.Election("a").Leader(s.ctx))(s)},
		{Recipe: "rwlock", Name: "b", Contenders: s.contenders("b")},
	}, status.Lines)
	require.Equal(s, []coord.ServiceStatus{{Name: "web", Instances: []coord.Instance{{ID: "0123456789", Addr: "h:1"}}}}, status.Services)
}

func TestCuratorSeesOurInstances(t *testing.T) {
	s := beside(t, curator)
	for base, service := range map[string]string{"": "web", "services": "services/web"} {
		registry := s.client.Registry()
		one := must(registry.Register(s.ctx, service, coord.Instance{ID: "one", Addr: "[::1]:80", Meta: map[string]string{"zone": "a"}}))(s)
		must(registry.Register(s.ctx, service, coord.Instance{ID: "two", Addr: "portless"}))(s)
		require.Equal(s, []string{"web one ::1 80 DYNAMIC true", "web two portless null DYNAMIC true"}, s.call("instances", base, "web"))

		require.NoError(s, one.Update(s.ctx, coord.Instance{ID: "one", Addr: "moved:81"}))
		require.Equal(s, "web one moved 81 DYNAMIC true", s.call("instances", base, "web")[0])
		require.NoError(s, one.Deregister(s.ctx))
		require.Len(s, s.call("instances", base, "web"), 1)
	}
	require.Equal(s, []string{"web"}, s.call("services", "services"))

	// With the root as the base path, a program that walks all services meets our own nodes.
	require.NoError(s, s.client.Config().Apply(s.ctx, coord.SetOp("conf/a", nil), coord.SetOp("conf/b", nil)))
	require.Contains(s, s.call("services", ""), "_coordkit")
	require.NotEmpty(s, s.call("instances", "", "_coordkit"))
}

func TestWeSeeCuratorsInstances(t *testing.T) {
	s := beside(t, curator)
	registry := s.client.Registry()
	next := pull(s, registry.Watch(s.ctx, "services/web"))
	require.Empty(s, next())

	s.call("register", "services", `{"name":"web","id":"j","address":"::1","port":80,"payload":{"zone":"a","weight":3}}`)
	want := []coord.Instance{{ID: "j", Addr: "[::1]:80", Meta: map[string]string{"zone": "a", "weight": "3"}}}
	require.Equal(s, want, next())
	require.Equal(s, want, must(registry.Instances(s.ctx, "services/web"))(s))
	require.Equal(s, []string{"services/web"}, must(registry.Services(s.ctx))(s))
	require.Empty(s, s.list(""))

	s.call("update", "services", `{"name":"web","id":"j","address":"::1","port":80,"disabled":true}`)
	require.Empty(s, must(registry.Instances(s.ctx, "services/web"))(s))
	require.Empty(s, next())

	moved := `{"name":"web","id":"j","address":"moved","port":81}`
	s.call("update", "services", moved)
	require.Equal(s, []coord.Instance{{ID: "j", Addr: "moved:81"}}, next())
	s.call("unregister", "services", moved)
	require.Empty(s, next())
}

func TestCuratorsFoldersAreReaped(t *testing.T) {
	s := beside(t, curator)
	hold := must(s.client.Lock("locks/a").Acquire(s.ctx))(s)
	_, err := s.client.Config().Set(s.ctx, "locks/a", []byte("would go with the folder"))
	require.ErrorIs(s, err, coord.ErrInvalid)
	require.NoError(s, hold.Release(s.ctx))
	s.until("the folder is reaped", func() bool { return !slices.Contains(s.call("children", "locks"), "a") })
}

func TestCuratorNodeNames(t *testing.T) {
	s := beside(t, curator)
	for suffix, r := range map[string]rival{"lock-": s.lock(), "__READ__": s.reader(), "__WRIT__": s.writer()} {
		name := strings.Trim(suffix, "_-")
		s.begin(r, name, "").holds()
		require.Regexp(s, `^_c_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}-`+suffix+`\d{10}$`, s.call("children", name)[0])
	}
}
