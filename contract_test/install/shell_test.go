//go:build linux

// Package install_test uses coordkit from outside its checkout, in the ways that
// docs/install.md gives. It works on a clone, so it tests what is committed.
package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/coordkit/coordkit"

// A shell is a folder and some variables.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func (s shell) with(env ...string) shell {
	s.env = slices.Concat(s.env, env)
	return s
}

func (s shell) in(dir string) shell {
	s.dir = dir
	return s
}

func (s shell) command(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), name, args...)
	cmd.Dir, cmd.Stderr = s.dir, s.t.Output()
	cmd.Env = append(cmd.Environ(), s.env...)
	return cmd
}

func (s shell) run(name string, args ...string) string {
	s.t.Helper()
	output, err := s.command(name, args...).Output()
	require.NoError(s.t, err, "%s %q: %s", name, args, output)
	return strings.TrimSpace(string(output))
}

// inClone can fetch from no network: coordkit comes from the clone, and all other
// modules from the cache. That is the usual one, because the build cache knows
// packages by their folders.
func inClone(t *testing.T) (s shell, commit string) {
	checkout := shell{t: t, dir: "../.."}
	if _, err := os.Stat("../../.git"); err != nil && os.Getenv("CI") == "" {
		t.Skip("this is not a git checkout")
	}
	clone := filepath.Join(t.TempDir(), "coordkit")
	checkout.run("git", "clone", "--quiet", ".", clone)
	s = shell{t: t, dir: clone}.with("GOWORK=off")
	s.run("go", "mod", "download")
	return s.with(
		"GOPROXY=off", "GOSUMDB=off", "GOPRIVATE="+module, "GONOPROXY="+module, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+clone+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
	), s.run("git", "rev-parse", "HEAD")
}
