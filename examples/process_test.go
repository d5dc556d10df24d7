package examples_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/testserver"
)

var (
	zooKeeper = testserver.Share(testserver.ZooKeeper)
	etcd      = testserver.Share(testserver.Etcd)
	// programs is the folder of the built examples.
	programs string
)

func TestMain(m *testing.M) {
	code, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(code)
}

func buildAndRun(m *testing.M) (code int, err error) {
	if programs, err = os.MkdirTemp("", "coordkit-examples"); err != nil {
		return 1, err
	}
	defer os.RemoveAll(programs)
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", programs,
		"./tour", "./config", "./discovery", "./lock", "./election", "./queue", "./ids", "./migration")
	if output, err := build.CombinedOutput(); err != nil {
		return 1, fmt.Errorf("build the examples: %w\n%s", err, output)
	}
	return testserver.Run(m, zooKeeper, etcd), nil
}

// A shell starts examples on one root of a store.
type shell struct {
	*testing.T
	url string
}

// onEachStore runs all tests side by side, whatever -parallel says: several of
// them mostly wait for the session of a killed process to end.
func onEachStore(t *testing.T, tests map[string]func(shell)) {
	var all sync.WaitGroup
	for store, server := range map[string]*testserver.Shared{"ZooKeeper": zooKeeper, "etcd": etcd} {
		for name, test := range tests {
			all.Go(func() { t.Run(name+"/"+store, func(t *testing.T) { test(shell{t, server.Get(t).URL()}) }) })
		}
	}
	all.Wait()
}

type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdout *bufio.Scanner
	stderr bytes.Buffer
}

func (sh shell) start(name string, args ...string) *process {
	ctx, cancel := context.WithTimeout(sh.Context(), 2*time.Minute)
	p := &process{t: sh.T, cmd: exec.CommandContext(ctx, filepath.Join(programs, name), args...)}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), "COORDKIT_URL="+sh.url), &p.stderr
	stdout, err := p.cmd.StdoutPipe()
	require.NoError(sh, err)
	p.stdout = bufio.NewScanner(stdout)
	require.NoError(sh, p.cmd.Start())
	sh.Cleanup(func() {
		cancel()
		_ = p.cmd.Wait()
	})
	return p
}

// expect skips lines until one matches pattern in full, and returns its groups.
func (p *process) expect(pattern string) []string {
	p.t.Helper()
	var skipped []string
	for want := regexp.MustCompile("^" + pattern + "$"); p.stdout.Scan(); skipped = append(skipped, p.stdout.Text()) {
		if match := want.FindStringSubmatch(p.stdout.Text()); match != nil {
			return match[1:]
		}
	}
	err := p.cmd.Wait()
	p.t.Fatalf("%v ended (%v) with no line like %q:\n%s\n%s", p.cmd.Args, err, pattern, strings.Join(skipped, "\n"), &p.stderr)
	return nil
}

// exits waits for the exit code and returns the rest of the output.
func (p *process) exits(code int) (lines []string) {
	p.t.Helper()
	for p.stdout.Scan() {
		lines = append(lines, p.stdout.Text())
	}
	_ = p.cmd.Wait()
	require.Equal(p.t, code, p.cmd.ProcessState.ExitCode(), "%v: %s", p.cmd.Args, &p.stderr)
	return lines
}

func (p *process) signal(signal os.Signal) *process {
	require.NoError(p.t, p.cmd.Process.Signal(signal))
	return p
}
