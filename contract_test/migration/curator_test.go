package migration_test

import (
	"context"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/foreign"
)

// A contest has several contenders take one lock again and again.
type contest struct {
	*testing.T
	inside atomic.Int32
}

type acquirer func(context.Context) (release func(context.Context) error, err error)

type contender struct {
	contest *contest
	turns   atomic.Int64
	stop    func()
}

func (c *contest) enter(acquire acquirer) *contender {
	var stopping atomic.Bool
	var running sync.WaitGroup
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	entrant := &contender{contest: c, stop: func() {
		stopping.Store(true)
		running.Wait()
		cancel()
	}}
	running.Go(func() {
		for !stopping.Load() {
			release, err := acquire(ctx)
			if !assert.NoError(c, err) {
				return
			}
			assert.EqualValues(c, 1, c.inside.Add(1), "two holders")
			time.Sleep(5 * time.Millisecond) // the work, in which an overlap would show
			c.inside.Add(-1)
			assert.NoError(c, release(ctx))
			entrant.turns.Add(1)
		}
	})
	c.Cleanup(entrant.stop)
	return entrant
}

func (c *contender) requireTurns() {
	c.contest.Helper()
	want := c.turns.Load() + 10
	require.Eventually(c.contest, func() bool { return c.turns.Load() >= want }, patience, 10*time.Millisecond)
}

func ours(c coord.Client) acquirer {
	return func(ctx context.Context) (func(context.Context) error, error) {
		hold, err := c.Lock("locks/orders").Acquire(ctx)
		if err != nil {
			return nil, err
		}
		return hold.Release, nil
	}
}

func TestCuratorContendsUntilTheRunbookShutsItOut(t *testing.T) {
	server, to := zooKeeper.Get(t), etcd.Get(t).URL()
	curator, err := foreign.StartCurator(t.Context(), server.Endpoints()...)
	foreign.Require(t, err)
	t.Cleanup(curator.Close)
	from := server.URL()
	_, root, err := coordkit.StoreOf(from)
	require.NoError(t, err)
	root = path.Join("/", root)
	theirs := func(ctx context.Context) (func(context.Context) error, error) {
		holder, err := curator.Acquire(ctx, foreign.Mutex, root+"/locks/orders", "curator")
		if err != nil {
			return nil, err
		}
		return holder.Release, nil
	}
	c := &contest{T: t}
	java := c.enter(theirs)
	java.requireTurns()

	from = strings.Replace(from, "://", "://coordkit:secret@", 1) + "?layout=curator"
	sh := shell{t, migrationURL(from, to)}
	first := sh.open("first")
	migrating := c.enter(ours(first))
	for _, command := range []string{"status", "advance", "rollback", "advance"} {
		sh.prints("migrate", command)
		java.requireTurns()
		migrating.requireTurns()
	}

	java.stop()
	release, err := theirs(t.Context())
	require.NoError(t, err)
	assert.Contains(t, sh.complains(1, "migrate", "advance", "--no-foreign-clients"), root+"/locks/orders/")
	require.NoError(t, release(t.Context()))
	assert.Contains(t, sh.complains(1, "migrate", "advance"), "--no-foreign-clients")

	sh.url = migrationURL(from+"&acl=auth::cdrwa", to)
	second := c.enter(ours(sh.open("second")))
	migrating.stop()
	require.NoError(t, first.Close())
	closeToOthers(t, server.Endpoints(), root)
	second.requireTurns()
	_, err = theirs(t.Context())
	require.ErrorContains(t, err, "NoAuth")

	sh.prints("migrate", "advance", "--to", "new", "--no-foreign-clients")
	c.enter(ours(shell{t, to}.open("plain"))).requireTurns()
	second.requireTurns()
	_, err = theirs(t.Context())
	require.ErrorContains(t, err, "NoAuth")
}

// closeToOthers does what the runbook's addauth and setAcl -R do.
func closeToOthers(t *testing.T, hosts []string, root string) {
	conn, _, err := zk.Connect(hosts, 30*time.Second, zk.WithLogInfo(false))
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.AddAuth("digest", []byte("coordkit:secret")))
	for paths := []string{root}; len(paths) > 0; paths = paths[1:] {
		children, _, err := conn.Children(paths[0])
		if err == nil {
			_, err = conn.SetACL(paths[0], zk.AuthACL(zk.PermAll), -1)
		}
		if err != nil {
			require.ErrorIs(t, err, zk.ErrNoNode)
		}
		for _, child := range children {
			paths = append(paths, paths[0]+"/"+child)
		}
	}
}
