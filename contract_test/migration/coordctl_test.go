package migration_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
)

// A shell runs the real coordctl on one URL.
type shell struct {
	*testing.T
	url string
}

// A process is killed when its context ends.
type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func (sh shell) start(ctx context.Context, args ...string) *process {
	binary, err := buildCoordctl()
	require.NoError(sh, err)
	p := &process{Cmd: exec.CommandContext(ctx, binary, args...)}
	p.Env, p.Stdout, p.Stderr = append(os.Environ(), "COORDKIT_URL="+sh.url), &p.stdout, &p.stderr
	require.NoError(sh, p.Start())
	return p
}

func (sh shell) exits(code int, args ...string) (stdout, stderr string) {
	sh.Helper()
	_, _ = buildCoordctl() // before the clock starts
	ctx, cancel := context.WithTimeout(sh.Context(), patience)
	defer cancel()
	p := sh.start(ctx, args...)
	_ = p.Wait()
	require.Equal(sh, code, p.ProcessState.ExitCode(), "%v: %s%s", args, &p.stdout, &p.stderr)
	return p.stdout.String(), p.stderr.String()
}

func (sh shell) prints(args ...string) string {
	sh.Helper()
	stdout, _ := sh.exits(0, args...)
	return stdout
}

func (sh shell) complains(code int, args ...string) string {
	sh.Helper()
	_, stderr := sh.exits(code, args...)
	return stderr
}

func (sh shell) json(args ...string) (result map[string]any) {
	sh.Helper()
	require.NoError(sh, json.Unmarshal([]byte(sh.prints(append(args, "--json")...)), &result))
	return result
}

func (sh shell) open(identity string) coord.Client {
	c, err := coordkit.Open(sh.Context(), sh.url, coordkit.WithIdentity(identity))
	require.NoError(sh, err)
	sh.Cleanup(func() { c.Close() })
	return c
}

func TestRunbookWithCoordctl(t *testing.T) {
	old, fresh := shell{t, zooKeeper.Get(t).URL()}, shell{t, etcd.Get(t).URL()}
	sh := shell{t, migrationURL(old.url, fresh.url)}
	old.prints("config", "set", "colour", "red")
	legacy := old.open("legacy")
	status := sh.json("migrate", "status")
	assert.Equal(t, []any{"old", 1.0, []any{"legacy"}}, []any{status["phase"], status["left_to_copy"], status["plain"]})

	stray := shell{t, migrationURL(old.url, etcd.Get(t).URL())}.open("stray")
	assert.Equal(t, []any{"stray"}, sh.json("migrate", "status", "--quick")["waiting"])
	assert.Regexp(t, `stray +has not acknowledged`, sh.prints("migrate", "status"))
	assert.Contains(t, sh.complains(75, "migrate", "advance", "--wait", "1s"), "gave up after 1s")
	require.NoError(t, stray.Close())

	assert.Contains(t, sh.prints("migrate", "advance"), "point of no return")
	assert.Contains(t, sh.prints("migrate", "verify"), "Compared: 1. Different: 0.")
	assert.Equal(t, "old", sh.json("migrate", "rollback")["phase"])
	assert.Equal(t, "both", sh.json("migrate", "advance", "--to", "both")["phase"])
	sh.prints("config", "set", "colour", "green")
	sh.prints("queue", "put", "jobs", "paint")
	findings, _ := sh.exits(1, "migrate", "verify")
	assert.Regexp(t, `different +/.*/config/colour`, findings)

	assert.Contains(t, sh.complains(1, "migrate", "advance"), `"legacy"`)
	require.NoError(t, legacy.Close())
	assert.Regexp(t, `(?s)point of no return.*switched, after a pause of`, sh.complains(0, "migrate", "advance"))
	assert.Contains(t, sh.complains(1, "migrate", "rollback"), "point of no return")
	assert.Contains(t, old.complains(1, "config", "get", "colour"), fresh.url)
	assert.Contains(t, fresh.complains(1, "config", "get", "colour"), "unfinished migration")
	assert.Equal(t, "green", sh.prints("config", "get", "colour"))
	assert.Regexp(t, `^\d+\n$`, sh.prints("lock", "l", "--", "printenv", "COORDKIT_TOKEN"))
	assert.Contains(t, sh.prints("status"), "jobs")
	sh.prints("check", "--run", "^Admin/")

	assert.Equal(t, "new", sh.json("migrate", "advance")["phase"])
	assert.Equal(t, "new", sh.json("migrate", "status")["phase"])
	assert.Equal(t, "paint", fresh.prints("queue", "take", "jobs"))
}

func TestCoordctlExplainsMistakes(t *testing.T) {
	plain := shell{t, "mem://a/root"}
	assert.Contains(t, plain.complains(2, "migrate", "status"), "migrate://?from=URL&to=URL")
	sh := shell{t, migrationURL(zooKeeper.Get(t).URL()+"?layout=curator", etcd.Get(t).URL())}
	assert.Contains(t, sh.complains(2, "migrate", "advance", "--to", "sealed"), "both, switched, new")
	assert.Contains(t, sh.complains(1, "migrate", "advance", "--to", "new"), "--no-foreign-clients")
	assert.Equal(t, "new", sh.json("migrate", "advance", "--to", "new", "--no-foreign-clients")["phase"])
}
