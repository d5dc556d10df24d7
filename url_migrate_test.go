package coordkit

import (
	"crypto/tls"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
)

func TestMigrationURLTakesItsEndsEscapedOrAsTheyAre(t *testing.T) {
	const source, destination = "zk://a,b/old?layout=curator&ttl=3s", "etcd://c/new?layout=etcd"
	for _, text := range []string{
		"migrate://?ttl=5s&from=" + source + "&to=" + destination,
		" MIGRATE:///?ttl=5s&to=" + destination + "&from=" + source,
		"migrate://?from=" + source + "&to=" + url.QueryEscape(destination) + "&ttl=5s",
		"migrate://?" + url.Values{"from": {source}, "to": {destination}, "ttl": {"5s"}}.Encode(),
	} {
		from, to, err := parseMigration(text, Options{Identity: "me", TLS: &tls.Config{}})
		require.NoError(t, err, text)
		assert.Equal(t, []any{"old", "curator", 3 * time.Second, "me"}, []any{from.Config.Root, from.Config.Layout, from.Config.TTL, from.Config.Identity}, text)
		assert.Equal(t, []any{"new", "etcd", 5 * time.Second, "me"}, []any{to.Config.Root, to.Config.Layout, to.Config.TTL, to.Config.Identity}, text)
		assert.Regexp(t, `^zk://a.*,b`, from.Store.String())
		assert.Regexp(t, `^etcd://c`, to.Store.String())
	}
}

func TestBadMigrationURLs(t *testing.T) {
	for _, text := range []string{
		"mem://a/root",
		"migrate://",
		"migrate://host?from=mem://a&to=mem://b",
		"migrate://?from=mem://a&to=",
		"migrate://?from=mem://a&to=mem://b&to=mem://c",
		"migrate://?from=mem://a&to=mem://b&layout=curator",
		"migrate://?from=mem://a&to=mem://b&ttl=soon",
		"migrate://?from=%zz&to=mem://b",
		"migrate://?from=mem://a&to=" + url.QueryEscape("migrate://?from=mem://b&to=mem://c"),
		"migrate://?from=mem://a&to=etcd://127.0.0.1:1?layout=etcd",
	} {
		_, err := Operate(t.Context(), text)
		assert.ErrorIs(t, err, coord.ErrInvalid, text)
	}
}

func TestStoreOfAMigrationIsItsDestination(t *testing.T) {
	store, root, err := StoreOf("migrate://?from=mem://a/old&to=mem://b/new")
	require.NoError(t, err)
	assert.Equal(t, []string{"mem://b", "new"}, []string{store.String(), root})
}
