//go:build unix

package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/textlog"
	"github.com/coordkit/coordkit/testserver"
)

// patience bounds every wait. It is long, because no test is about speed.
const patience = time.Minute

var (
	binary    string
	devURL    string
	zooKeeper = testserver.Share(testserver.ZooKeeper)
)

func TestMain(m *testing.M) {
	// Many tests only wait for a lease to end. The command line still overrides this.
	_ = flag.Set("test.parallel", "6")
	code, err := runWithBinary(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func runWithBinary(m *testing.M) (int, error) {
	dir, err := os.MkdirTemp("", "coordctl-test-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "coordctl")
	// With the tests' own flag, all but the link is in the build cache.
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-race="+strconv.FormatBool(race), "-o", binary, ".")
	if output, err := build.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("build: %w\n%s", err, output)
	}
	os.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1")
	os.Setenv("PATH", dir+":"+os.Getenv("PATH"))

	// The server ends when its standard input does, so also if the tests panic.
	dev := exec.Command("sh", "-c", "coordctl dev --listen 127.0.0.1:0 & exec >&-; read line; kill $!; wait")
	dev.Stderr = os.Stderr
	stdin, err := dev.StdinPipe()
	if err != nil {
		return 0, err
	}
	stdout, err := dev.StdoutPipe()
	if err == nil {
		err = dev.Start()
	}
	if err != nil {
		return 0, err
	}
	defer func() {
		stdin.Close()
		_ = dev.Wait()
	}()
	if _, err := fmt.Fscanln(stdout, &devURL); err != nil {
		return 0, fmt.Errorf("read the URL of dev: %w", err)
	}
	return testserver.Run(m, zooKeeper), nil
}

// A shell runs coordctl with one URL, in a folder of its own.
type shell struct {
	testing.TB
	url, dir string
}

func newShell(tb testing.TB, url string) shell { return shell{tb, url, tb.TempDir()} }

func freshDevURL() string { return devURL + "/" + rand.Text() }

func onDev(t *testing.T) shell {
	t.Parallel()
	return newShell(t, freshDevURL())
}

func onBoth(t *testing.T, test func(shell)) {
	t.Parallel()
	t.Run("dev", func(t *testing.T) { test(onDev(t)) })
	t.Run("zookeeper", func(t *testing.T) {
		t.Parallel()
		test(newShell(t, zooKeeper.Get(t).URL()))
	})
}

func (s shell) at(url string) shell { s.url = url; return s }

func (s shell) client() coord.Client {
	client, err := coordkit.Open(s.Context(), s.url+"?ttl=30s")
	require.NoError(s, err)
	s.Cleanup(func() { client.Close() })
	return client
}

type process struct {
	*exec.Cmd
	shell          shell
	stdout, stderr textlog.Log
}

func (s shell) program(name string, args ...string) *process {
	ctx, cancel := context.WithTimeout(s.Context(), 3*patience)
	s.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, name, args...), shell: s}
	p.Dir, p.Env, p.WaitDelay = s.dir, append(os.Environ(), "COORDKIT_URL="+s.url), patience
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	// Without the terminal of whoever runs the tests.
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return p
}

func (p *process) start() *process {
	require.NoError(p.shell, p.Start())
	p.shell.Cleanup(func() {
		_ = p.Wait() // the test's context has killed it
		if p.shell.Failed() {
			p.shell.Logf("%q: %v\n%s", p.Args, p.ProcessState, &p.stderr)
		}
	})
	return p
}

func (s shell) start(args ...string) *process { return s.program(binary, args...).start() }

func (p *process) signal(sig syscall.Signal) { require.NoError(p.shell, p.Process.Signal(sig)) }

// exits waits for the process, checks its exit code, and returns it.
func (p *process) exits(code int) *process {
	p.shell.Helper()
	_ = p.Wait()
	require.Equal(p.shell, code, p.ProcessState.ExitCode(), "%q\n%s%s", p.Args, &p.stdout, &p.stderr)
	return p
}

func (p *process) prints(text string) {
	p.shell.Helper()
	p.shell.eventually(func(c *assert.CollectT) { assert.Contains(c, p.stdout.String()+p.stderr.String(), text) })
}

// ok returns the standard output of a command that must succeed.
func (s shell) ok(args ...string) string {
	s.Helper()
	return s.start(args...).exits(0).stdout.String()
}

// fails returns the standard error of a command that must exit with code.
func (s shell) fails(code int, args ...string) string {
	s.Helper()
	return s.start(args...).exits(code).stderr.String()
}

func (s shell) feed(stdin string, args ...string) *process {
	p := s.program(binary, args...)
	p.Stdin = strings.NewReader(stdin)
	return p.start()
}

func decoded[T any](s shell, text string) (v T) {
	s.Helper()
	require.NoError(s, json.Unmarshal([]byte(text), &v), text)
	return v
}

func (s shell) eventually(check func(*assert.CollectT)) {
	s.Helper()
	require.EventuallyWithT(s, check, patience, 5*time.Millisecond)
}

func (s shell) write(name, content string) {
	require.NoError(s, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
}

func (s shell) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(s.dir, name)) // a missing file is empty
	return string(content)
}

// number waits for a script to write one to a file.
func (s shell) number(name string) int {
	s.Helper()
	s.eventually(func(c *assert.CollectT) { assert.True(c, strings.HasSuffix(s.read(name), "\n"), name) })
	n, err := strconv.Atoi(strings.TrimSpace(s.read(name)))
	require.NoError(s, err)
	return n
}

// alive does not count a zombie, which some containers never reap.
func alive(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !bytes.Contains(stat, []byte(") Z "))
}

func (s shell) dies(pids ...int) {
	s.Helper()
	s.eventually(func(c *assert.CollectT) { assert.False(c, slices.ContainsFunc(pids, alive), "one of %v lives", pids) })
}

func (s shell) contenders(lock coord.Lock, n int) (found []coord.Contender) {
	s.Helper()
	s.eventually(func(c *assert.CollectT) {
		found, _ = lock.Contenders(s.Context())
		assert.Len(c, found, n)
	})
	return found
}
