//go:build unix

package main

import (
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coordtest"
	"github.com/coordkit/coordkit/internal/faultproxy"
)

func TestWrongUsage(t *testing.T) {
	s := onDev(t)
	for args, want := range map[string]string{
		"config gte a":                    "did you mean get",
		"config set a":                    "VALUE is missing",
		"config set a -5":                 "put -- before",
		"lock a true":                     "after --",
		"lock a --wait 0 -- true":         "above zero",
		"lock a --try --wait 1s -- true":  "none of the others",
		"evict a":                         `"id" not set`,
		"status --url nonsense":           "must begin with",
		"queue put q x --priority 5000":   "1000",
		"config import settings.ini":      "--format",
		"dev --listen 127.0.0.1":          "loopback address with a port",
		"service register a b --meta bad": "key=value",
	} {
		assert.Contains(t, s.fails(2, strings.Fields(args)...), want)
	}
	assert.Contains(t, s.at("").fails(2, "status"), "COORDKIT_URL")
	assert.JSONEq(t, `{"error":"unknown flag: --nope","exit_code":2}`, s.fails(2, "status", "--nope", "--json"))
}

func TestNoPasswordIsPrinted(t *testing.T) {
	s := onDev(t)
	dead := faultproxy.New(t, strings.TrimPrefix(devURL, "etcd://"))
	dead.Refuse()
	s.url = "etcd://user:hunter2@" + dead.Addr() + "/a?ttl=300ms"
	for _, try := range []struct {
		code int
		args []string
	}{
		{0, []string{"--help"}},
		{1, []string{"lock", "a", "--try", "--verbose", "--", "true"}},
		{1, []string{"check", "--timeout", "300ms", "--json"}},
		{2, []string{s.url}},
		{2, []string{"status", "-url=" + s.url}},
		{2, []string{"id", "a", s.url, "--json"}},
	} {
		p := s.start(try.args...).exits(try.code)
		printed := p.stdout.String() + p.stderr.String()
		assert.NotEmpty(t, printed)
		assert.NotContains(t, printed, "hunter2")
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		assert.Contains(t, cmd.Example, cmd.CommandPath())
		for _, member := range cmd.Commands() {
			visit(member)
		}
	}
	visit(newApp().rootCommand())
}

func TestCompletion(t *testing.T) {
	s := onDev(t)
	s.ok("config", "set", "db/host", "h")
	assert.Equal(t, "db/host\n:4\n", s.ok("__complete", "config", "get", "db/h"))
	assert.Contains(t, s.ok("completion", "bash"), "__start_coordctl")
}

func TestIDsAndFloor(t *testing.T) {
	onBoth(t, func(s shell) {
		printed := s.ok("id", "a", "-n", "500") + s.ok("id", "a")
		s.ok("floor", "--at-least", "0900000000000000")
		ids := mapped(strings.Fields(printed+s.ok("id", "a")), func(id string) int64 {
			n, err := strconv.ParseInt(id, 10, 64)
			require.NoError(s, err)
			return n
		})
		require.Len(s, ids, 502)
		assert.IsIncreasing(s, ids)
		assert.Greater(s, ids[501], int64(900000000000000))
	})
}

func TestDevKeepsItsData(t *testing.T) {
	s := onDev(t)
	start := func() (*process, shell) {
		p := s.start("dev", "--listen", "127.0.0.1:0", "--data", "data", "--json")
		p.prints("\n")
		return p, s.at(decoded[struct{ URL string }](s, p.stdout.String()).URL)
	}
	dev, first := start()
	first.ok("config", "set", "a", "kept")
	assert.Contains(t, s.fails(1, "dev", "--listen", "127.0.0.1:0", "--data", "data"), "another server")
	assert.Contains(t, s.fails(1, "dev", "--listen", strings.TrimPrefix(first.url, "etcd://")), "in use")
	dev.signal(syscall.SIGINT)
	assert.Empty(t, dev.exits(0).stderr.String())

	_, second := start()
	assert.Equal(t, "kept", second.ok("config", "get", "a"))
}

// scratchNodes lists what check has stored below the shell's root.
func (s shell) scratchNodes() (paths []string) {
	store, root, err := coordkit.StoreOf(s.url)
	require.NoError(s, err)
	session, err := store.Connect(s.Context(), backend.SessionConfig{
		Root: "/" + root, Private: "/" + root + "/_coordkit", TTL: 30 * time.Second, Logger: slog.New(slog.DiscardHandler), OnConnection: func(bool) {},
	})
	require.NoError(s, err)
	defer session.Close(s.Context())
	nodes, err := session.Read(s.Context(), backend.Query{Path: "/" + root, Depth: backend.Tree, Fresh: true})
	require.NoError(s, err)
	for _, n := range nodes[0] {
		if strings.Contains(n.Path, "coordtest-") {
			paths = append(paths, n.Path)
		}
	}
	return paths
}

func TestCheck(t *testing.T) {
	onBoth(t, func(s shell) {
		s.ok("config", "set", "mine", "stays")
		report := s.ok("check", "--run", "^(Admin|IDGen)/")
		assert.Regexp(s, `\nIDGen +[1-9]\d* +0 +[1-9]`, report)
		assert.Regexp(s, `\nlock acquire +\d+\.\d\dms`, report)
		assert.Empty(s, s.scratchNodes())

		p := s.start("check")
		s.eventually(func(c *assert.CollectT) { assert.NotEmpty(c, s.scratchNodes()) })
		p.signal(syscall.SIGINT)
		p.exits(130)
		assert.Empty(s, s.scratchNodes())
		assert.Equal(s, map[string]string{"mine": "stays"}, s.stored())
	})
}

func TestCheckFailsWithACase(t *testing.T) {
	var printed strings.Builder
	a := newApp()
	a.out.Reset(&printed)
	err := a.printCheck("store", []coordtest.Result{{Case: coordtest.Cases()[0], Err: errors.New("two holders")}}, nil)
	require.Error(t, err)
	code, _ := exitCode(err)
	assert.Equal(t, exitFailed, code)
	require.NoError(t, a.out.Flush())
	assert.Contains(t, printed.String(), "two holders")
}
