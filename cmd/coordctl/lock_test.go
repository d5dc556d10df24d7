//go:build unix

package main

import (
	"context"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/faultproxy"
	"github.com/coordkit/coordkit/testserver"
)

// stubborn notes a TERM and goes on, and has a child that ignores it.
const stubborn = `trap 'echo 1 > termed' TERM
sh -c 'trap "" TERM; echo $$ > grandchild; exec sleep 300' &
echo $$ > child
while :; do wait; done`

func (s shell) stubbornPids() []int { return []int{s.number("child"), s.number("grandchild")} }

func TestLockRunsTheCommandAsGiven(t *testing.T) {
	onBoth(t, func(s shell) {
		p := s.feed("input", "lock", "a", "--", "sh", "-c", `cat; echo " $1"; echo $COORDKIT_TOKEN > token; exit 7`, "sh", "$HOME; * \xff").exits(7)
		assert.Equal(s, "input $HOME; * \xff\n", p.stdout.String())
		assert.Empty(s, p.stderr.String())

		hold, err := s.client().Lock("a").TryAcquire(s.Context())
		require.NoError(s, err, "the lock was not released")
		assert.Greater(s, hold.Token(), int64(s.number("token")))
		assert.Positive(s, s.number("token"))
	})
}

func TestLockPassesOnOpenFiles(t *testing.T) {
	s := onDev(t)
	s.program("sh", "-c", `coordctl lock a -- sh -c 'echo 5 >&3' 3> three`).start().exits(0)
	assert.Equal(t, 5, s.number("three"))
}

func TestLockThatIsHeld(t *testing.T) {
	onBoth(t, func(s shell) {
		lock := s.client().Lock("a")
		hold, err := lock.Acquire(s.Context())
		require.NoError(s, err)
		assert.Contains(s, s.fails(75, "lock", "a", "--try", "--", "true"), "held by another")
		assert.Contains(s, s.fails(75, "lock", "a", "--wait", "50ms", "--", "true"), "gave up after 50ms")
		assert.Contains(s, s.fails(1, "lock", "a", "--", "./missing"), "no such file")

		quitter := s.start("lock", "a", "--", "echo", "ran")
		s.contenders(lock, 2)
		quitter.signal(syscall.SIGINT)
		assert.Empty(s, quitter.exits(130).stdout.String())
		left, err := lock.Contenders(s.Context())
		require.NoError(s, err)
		assert.Len(s, left, 1)

		waiter := s.start("lock", "a", "--", "echo", "ran")
		s.contenders(lock, 2)
		assert.Empty(s, waiter.stdout.String())
		require.NoError(s, hold.Release(s.Context()))
		assert.Equal(s, "ran\n", waiter.exits(0).stdout.String())
	})
}

func TestLockWithPermits(t *testing.T) {
	s := onDev(t)
	nest := []string{"lock", "a", "--permits", "2", "--try", "--"}
	s.fails(75, strings.Fields(strings.Repeat(strings.Join(nest, " ")+" coordctl ", 2)+strings.Join(nest, " ")+" true")...)
	s.ok(append(append(append(nest, "coordctl"), nest...), "true")...)
}

func TestLockPassesOnSignals(t *testing.T) {
	onBoth(t, func(s shell) {
		p := s.start("lock", "a", "--", "sh", "-c", `trap 'echo hup' HUP; trap 'echo usr1' USR1; trap 'exit 9' TERM
			echo ready; while :; do sleep 0.05; done 2> /dev/null`)
		p.prints("ready")
		p.signal(syscall.SIGHUP)
		p.prints("hup")
		p.signal(syscall.SIGUSR1)
		p.prints("usr1")
		p.signal(syscall.SIGTERM)
		p.exits(9)

		p = s.start("lock", "a", "--try", "--", "sh", "-c", "echo ready; exec sleep 300")
		p.prints("ready")
		p.signal(syscall.SIGINT)
		p.exits(130)
	})
}

func TestGroupIsGoneBeforeTheRelease(t *testing.T) {
	onBoth(t, func(s shell) {
		p := s.start("lock", "a", "--grace", "300ms", "--", "sh", "-c",
			`sh -c 'trap "" TERM; echo $$ > left; exec sleep 300' & while [ ! -s left ]; do sleep 0.01; done; exit 3`)
		left := s.number("left")
		_, err := s.client().Lock("a").Acquire(s.Context())
		require.NoError(s, err)
		assert.False(s, alive(left))
		p.exits(3)
	})
}

func TestNothingOutlivesAKilledCoordctl(t *testing.T) {
	onBoth(t, func(s shell) {
		p := s.start("lock", "a", "--", "sh", "-c", stubborn)
		pids := s.stubbornPids()
		require.NoError(s, syscall.Kill(-p.Process.Pid, syscall.SIGKILL))
		s.dies(pids...)
	})
}

func TestNothingOutlivesAKilledKeeper(t *testing.T) {
	s := onDev(t)
	p := s.start("lock", "a", "--", "sh", "-c", "echo $PPID > keeper; "+stubborn)
	pids := s.stubbornPids()
	// The keeper has reported the group by the time that it passes on a signal.
	p.signal(syscall.SIGTERM)
	s.number("termed")
	require.NoError(t, syscall.Kill(s.number("keeper"), syscall.SIGKILL))
	assert.Contains(t, p.exits(1).stderr.String(), "keeper died")
	s.dies(pids...)
}

func TestDescendantsOutsideTheGroup(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lets a process adopt its descendants")
	}
	s := onDev(t)
	const escape = `timeout 300 sh -c 'echo $$ > $0.grouped; exec sleep 300' $0 &
		setsid -f sh -c 'echo $$ > $0.daemon; exec sleep 300' $0 > /dev/null 2>&1
		while [ ! -s $0.daemon ] || [ ! -s $0.grouped ]; do sleep 0.01; done; `
	s.ok("lock", "a", "--", "sh", "-c", escape, "ended")
	assert.False(t, alive(s.number("ended.grouped")))
	assert.NoError(t, syscall.Kill(s.number("ended.daemon"), syscall.SIGKILL), "a daemon outlives a normal end")

	p := s.start("lock", "a", "--", "sh", "-c", escape+"wait", "killed")
	pids := []int{s.number("killed.grouped"), s.number("killed.daemon")}
	p.signal(syscall.SIGKILL)
	s.dies(pids...)
}

// goneBeforeARival starts a holder at url, breaks it, and checks its processes
// at the moment when another gets the lock.
func (s shell) goneBeforeARival(url string, fault func(*process)) *process {
	// The rival goes first: a server that has just started may take longer than a short ttl.
	rival := s.client().Lock("a")
	ctx, cancel := context.WithTimeout(s.Context(), 2*patience)
	defer cancel()
	require.NoError(s, coord.WithLock(ctx, rival, func(context.Context, coord.Hold) error { return nil }))

	p := s.at(url).start("lock", "a", "--grace", "1h", "--", "sh", "-c", stubborn)
	pids := s.stubbornPids()
	fault(p)
	_, err := rival.Acquire(ctx)
	require.NoError(s, err)
	for _, pid := range pids {
		assert.False(s, alive(pid), "it runs beside the rival")
	}
	return p
}

func TestLostLockStopsTheCommandFirst(t *testing.T) {
	onBoth(t, func(s shell) {
		url, proxies := faultproxy.ForURL(s, s.url+"?ttl=6s")
		p := s.goneBeforeARival(url, func(*process) { proxies[0].Stall() })
		assert.Contains(s, p.exits(1).stderr.String(), `lock "a": hold lost`)
		assert.Equal(s, "1\n", s.read("termed"), "TERM comes before KILL")
	})
}

func TestMarginFollowsTheGrantedTTL(t *testing.T) {
	t.Parallel()
	s := newShell(t, testserver.New(t, testserver.ZooKeeper, testserver.WithSetting("maxSessionTimeout", "5000")).URL())
	url, proxies := faultproxy.ForURL(t, s.url+"?ttl=10m")
	s.goneBeforeARival(url, func(*process) { proxies[0].Stall() })
}

func TestFrozenCoordctlStopsTheCommandFirst(t *testing.T) {
	onBoth(t, func(s shell) {
		p := s.goneBeforeARival(s.url+"?ttl=5s", func(p *process) { p.signal(syscall.SIGSTOP) })
		p.signal(syscall.SIGCONT)
		assert.Contains(s, p.exits(1).stderr.String(), "hold lost")
	})
}

func TestCommandOutlastsManyLeases(t *testing.T) {
	s := onDev(t)
	s.at(s.url+"?ttl=3s").ok("lock", "a", "--", "sleep", "4")
}

type statusReport struct {
	Locks, Elections []struct {
		Name, Kind string
		Leader     coord.Leader
		Contenders []coord.Contender
	}
	Queues   []coord.QueueStatus
	Services []coord.ServiceStatus
}

func TestStatusAndEvict(t *testing.T) {
	onBoth(t, func(s shell) {
		lock := s.client().Lock("a")
		holder := s.start("lock", "a", "--identity", "first", "--", "sh", "-c", stubborn)
		pids := s.stubbornPids()
		next := s.start("lock", "a", "--identity", "second", "--", "sh", "-c", "echo started; exec sleep 300")
		s.contenders(lock, 2)
		assert.Regexp(s, `a +lock +holding +first +\w+s +\S+\na +lock +waiting +second`, s.ok("status"))
		id := decoded[statusReport](s, s.ok("status", "a", "--json")).Locks[0].Contenders[0].ID

		assert.Contains(s, s.fails(1, "evict", "other", "--id", id), "no contender")
		assert.Equal(s, "Asked first to release a.\n", s.ok("evict", "a", "--id", id, "--ask"))
		assert.Equal(s, "Evicted first from a.\n", s.ok("evict", "a", "--id", id))
		holder.exits(1)
		s.dies(pids...)
		next.prints("started")

		s.fails(1, "evict", "a", "--id", id)
		assert.Equal(s, "second", s.contenders(lock, 1)[0].Identity)
	})
}

func TestLeadCampaignsAgain(t *testing.T) {
	onBoth(t, func(s shell) {
		p := s.start("lead", "e", "--value", "me", "--", "sh", "-c", `[ -s first ] && { echo $COORDKIT_TOKEN > second; exit 4; }
			trap '' HUP; echo $COORDKIT_TOKEN > first; exec sleep 300`)
		first := s.number("first")
		p.signal(syscall.SIGHUP)
		election := decoded[statusReport](s, s.ok("status", "--json")).Elections[0]
		assert.Equal(s, coord.Leader{Value: "me", Token: int64(first)}, election.Leader)
		assert.Regexp(s, `e +`+strconv.Itoa(first)+` +me\n`, s.ok("status"))

		s.ok("evict", "e", "--id", election.Contenders[0].ID)
		assert.Contains(s, p.exits(4).stderr.String(), "campaigning again")
		assert.Greater(s, s.number("second"), first)
	})
}
