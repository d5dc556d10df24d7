package secure_test

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

func TestPasswordFilesAsPeopleSaveThem(t *testing.T) {
	each(t, clusters, func(t *testing.T, c *cluster) {
		a := c.newAccount(t)
		urlWith := func(content string) string { return a.as(a.user, "").url("password_file=" + file(t, []byte(content))) }
		for _, form := range []string{"%s", "%s\n", "%s\r\n", "%s\r", "%s\n\n", "\ufeff%s\r\n"} {
			assert.NoError(t, open(t, urlWith(fmt.Sprintf(form, a.password))).Close(), "%q", form)
		}
		assert.ErrorIs(t, openError(t, urlWith(a.password+" \n")), coord.ErrDenied, "a space is part of a password")

		// ZooKeeper would take any of these for a password, and make a root that nobody can open.
		for name, content := range map[string]string{
			"empty":               "\n",
			"two lines":           a.password + "\n# a comment\n",
			"Latin-1":             secret + "\xe9",
			"UTF-16":              must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a.password)),
			"UTF-16 with no mark": must(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(secret)),
		} {
			err := openError(t, urlWith(content))
			assert.ErrorIs(t, err, coord.ErrInvalid, name)
			assert.ErrorContains(t, err, "password_file", name)
			assert.NotContains(t, err.Error(), secret, name)
		}
	})
}

func TestAMistypedURLDoesNotShowItsPassword(t *testing.T) {
	for _, form := range []string{
		"zoo://user:%[1]s@127.0.0.1:1/root",
		"user:%[1]s@127.0.0.1:1/root",
		"zk://user:%[1]s/root",
		"zk://:%[1]s@127.0.0.1:1/root",
		"zk://user:%[1]s/%[1]s@127.0.0.1:1/root",
		"zk://user:%[1]s?%[1]s@127.0.0.1:1/root",
		"zk://user:%[1]s?%[1]s=%[1]s@127.0.0.1:1/root",
		"zk://user:%[1]s%%zz%[1]s@127.0.0.1:1/root",
		"zk://user:%[1]s@127.0.0.1:port/root",
		"zk://user@127.0.0.1:1/root?password=%[1]s",
		"zk://user:%[1]s@127.0.0.1:1/root?acl=digest:user:%[1]s",
		"etcd://user:%[1]s%%ff@127.0.0.1:1/root",
		"etcd://user:%[1]s@127.0.0.1:1/root?password_file=missing",
		"etcds://user:%[1]s@127.0.0.1:1/root?ca=missing",
		"mem://user:%[1]s@name/root",
		"migrate://?from=zk://user:%[1]s@127.0.0.1:1/root",
		"migrate://?from=mem://name/root&to=etcd://user:%[1]s&%[1]s@127.0.0.1:1/root",
		"migrate://?from=mem://name/root&too=etcd://user:%[1]s@127.0.0.1:1/root",
	} {
		err := openError(t, fmt.Sprintf(form, secret))
		assert.ErrorIs(t, err, coord.ErrInvalid, form)
		assert.NotContains(t, err.Error(), secret, form)
	}
}

func TestNoPasswordIsStoredOrInStatus(t *testing.T) {
	each(t, clusters, func(t *testing.T, c *cluster) {
		a, ctx := c.newAccount(t), bounded(t)
		client := open(t, a.url())
		makeEveryKindOfNode(t, client)
		status, err := client.Admin().Status(ctx, "")
		require.NoError(t, err)
		require.NotEmpty(t, status.Lines)
		store, _, err := coordkit.StoreOf(a.url())
		require.NoError(t, err)
		assert.NotContains(t, fmt.Sprintf("%+v %v", status, store), secret)

		session, err := store.Connect(ctx, backend.SessionConfig{
			Root: a.root, Private: a.root + "/_coordkit", TTL: time.Minute, Logger: slog.New(slog.DiscardHandler), OnConnection: func(bool) {},
		})
		require.NoError(t, err)
		defer session.Close(ctx)
		answers, err := session.Read(ctx, backend.Query{Path: a.root, Depth: backend.Tree})
		require.NoError(t, err)
		require.NotEmpty(t, answers[0])
		for _, n := range answers[0] {
			assert.NotContains(t, n.Path+string(n.Data), secret)
		}
	})
}
