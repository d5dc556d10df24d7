package secure_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
)

// makeEveryKindOfNode leaves them all standing.
func makeEveryKindOfNode(t *testing.T, client coord.Client) {
	ctx := bounded(t)
	require.NoError(t, errors.Join(
		failure(client.Config().Set(ctx, "a/b/c", nil)),
		client.Config().Apply(ctx, coord.SetOp("d/e", nil), coord.SetOp("f", nil)),
		failure(client.Lock("fair").Acquire(ctx)),
		failure(client.Lock("unfair", coord.Unfair()).Acquire(ctx)),
		failure(client.Space("space").Semaphore("s", 2).Acquire(ctx)),
		failure(client.Election("e").Campaign(ctx, "me")),
		failure(client.TurnQueue("t").Join(ctx)),
		failure(client.Queue("q").PutAll(ctx, make([][]byte, 3))),
		failure(client.Queue("q").Take(ctx)),
		failure(client.Registry().Register(ctx, "s", coord.Instance{Addr: "a:1"})),
		failure(client.IDGen("i").Next(ctx)),
	))
	buried, err := client.Queue("q").Take(ctx)
	require.NoError(t, err)
	require.NoError(t, buried.Nack(ctx, coord.Bury("reason")))
}

// assertACLs looks at the root and all below it with viewer's rights.
func assertACLs(t *testing.T, viewer account, root, below []zk.ACL) {
	t.Helper()
	seen := 0
	require.NoError(t, zooKeeper.admin.(*zkAdmin).walk(viewer, func(conn *zk.Conn, path string) error {
		acl, _, err := conn.GetACL(path)
		want := below
		if path == viewer.root {
			want = root
		}
		if err == nil {
			seen++
			assert.ElementsMatch(t, want, acl, path)
		}
		return err
	}))
	assert.Greater(t, seen, 50)
}

func TestZooKeeperACLs(t *testing.T) {
	t.Parallel()
	c := zooKeeper.start(t)
	admin := c.admin.(*zkAdmin)
	const allButAdmin = zk.PermAll &^ zk.PermAdmin
	newcomer := func() account {
		a := c.stranger()
		return a.at(openFolder + a.root + "/nested")
	}

	t.Run("a new root is its creator's alone", func(t *testing.T) {
		a := newcomer()
		makeEveryKindOfNode(t, open(t, a.url()))
		assertACLs(t, a.at(openFolder+"/"+a.user), a.digest(zk.PermAll), a.digest(zk.PermAll))
		assert.ErrorIs(t, openError(t, a.as("", "").url()), coord.ErrDenied)
		assert.ErrorIs(t, openError(t, a.as(a.user, "wrong").url()), coord.ErrDenied)
	})
	t.Run("without credentials it is open", func(t *testing.T) {
		a := newcomer()
		makeEveryKindOfNode(t, open(t, a.as("", "").url()))
		assertACLs(t, a, zk.WorldACL(zk.PermAll), zk.WorldACL(zk.PermAll))
	})
	t.Run("new nodes take the root's", func(t *testing.T) {
		a, partner := c.stranger(), c.stranger()
		acl := slices.Concat(a.digest(zk.PermAll), partner.digest(zk.PermAll), zk.WorldACL(zk.PermRead))
		require.NoError(t, admin.create(a.root, acl))
		makeEveryKindOfNode(t, open(t, a.url()))
		assertACLs(t, a, acl, acl)
		set(t, open(t, partner.at(a.root).url()), "a/b/c", "the partner's")
	})
	t.Run("acl= goes on a new root", func(t *testing.T) {
		a := newcomer()
		acl := append(a.digest(zk.PermAll), zk.WorldACL(zk.PermRead)...)
		makeEveryKindOfNode(t, open(t, a.url(fmt.Sprintf("acl=digest:%s:cdrwa,world:anyone:r", acl[0].ID))))
		assertACLs(t, a, acl, acl)
	})
	t.Run("acl= leaves an existing root as it is", func(t *testing.T) {
		a := c.newAccount(t)
		makeEveryKindOfNode(t, open(t, a.url("acl=auth::cdrwa,world:anyone:r")))
		assertACLs(t, a, a.digest(zk.PermAll), append(a.digest(zk.PermAll), zk.WorldACL(zk.PermRead)...))
	})
	t.Run("a sole user needs no admin permission", func(t *testing.T) {
		a := c.stranger()
		require.NoError(t, admin.create(a.root, a.digest(allButAdmin)))
		makeEveryKindOfNode(t, open(t, a.url()))
		assert.ErrorIs(t, openError(t, a.as("", "").url()), coord.ErrDenied)
	})
	t.Run("digests that are hidden cannot be copied", func(t *testing.T) {
		a := c.stranger()
		require.NoError(t, admin.create(a.root, append(a.digest(allButAdmin), c.stranger().digest(zk.PermAll)...)))
		err := openError(t, a.url())
		assert.ErrorIs(t, err, coord.ErrDenied)
		assert.ErrorContains(t, err, "acl=")
		makeEveryKindOfNode(t, open(t, a.url("acl=auth::cdrw")))
	})
	t.Run("an ACL that the server refuses", func(t *testing.T) {
		assert.ErrorIs(t, openError(t, newcomer().url("acl=nonsense:x:cdrwa")), coord.ErrDenied)
	})
}
