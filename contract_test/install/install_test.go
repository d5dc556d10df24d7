//go:build linux

package install_test

import (
	"bufio"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/testserver"
)

// The flags here are chosen to find the dependencies in the build cache: coordctl's
// are those of the etcd image, and the consumer's those of `make test`.

func TestGoInstallFromAGitURL(t *testing.T) {
	t.Parallel()
	s, commit := inClone(t)
	s = s.in(t.TempDir())
	s.with("CGO_ENABLED=0", "GOBIN="+s.dir).run("go", "install", "-ldflags=-s -w", module+"/cmd/coordctl@"+commit)
	useCoordctl(s, filepath.Join(s.dir, "coordctl"))
}

func TestAReleaseArchive(t *testing.T) {
	t.Parallel()
	s, _ := inClone(t)
	dist := filepath.Join(t.TempDir(), "my downloads")
	archive := s.with("DIST="+dist, "BUILDFLAGS=").run("make", "--silent", "--no-print-directory", "release", "TARGETS=linux/"+runtime.GOARCH)
	require.NoError(t, os.RemoveAll(s.dir))
	s = s.in(dist)
	s.run("sha256sum", "--check", "SHA256SUMS")
	s.run("tar", "-xzf", archive)
	useCoordctl(s, filepath.Join(strings.TrimSuffix(archive, ".tar.gz"), "coordctl"))
}

func useCoordctl(s shell, coordctl string) {
	t := s.t
	assert.Regexp(t, `v\d+\.\d+\.\d+`, s.run(coordctl, "--version"))

	dev := s.command(coordctl, "dev", "--listen", "127.0.0.1:0", "--data", "data")
	output, err := dev.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, dev.Start())
	defer func() {
		_ = dev.Process.Signal(os.Interrupt)
		_ = dev.Wait()
	}()
	url, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)

	s = s.with("COORDKIT_URL=" + strings.TrimSpace(url) + "/app?ttl=60s")
	s.run(coordctl, "lock", "deploy", "--", coordctl, "config", "set", "greeting", "hello")
	assert.Equal(t, "hello", s.run(coordctl, "config", "get", "greeting"))
}

// consumer is a copy of examples/ci beside the clone.
func consumer(clone shell) shell {
	dir := filepath.Join(clone.dir, "../app")
	require.NoError(clone.t, os.CopyFS(dir, os.DirFS(filepath.Join(clone.dir, "examples/ci"))))
	return clone.in(dir)
}

func TestAConsumerWithAReplaceLine(t *testing.T) {
	t.Parallel()
	s, _ := inClone(t)
	s = consumer(s)
	s.run("go", "mod", "edit", "-require", module+"@v0.0.0", "-replace", module+"=../coordkit")
	s.run("go", "get", "-t", "./...")
	s.run("go", "build", "-race")
	assert.Regexp(t, `^[1-9]\d*$`, s.with("COORDKIT_URL=mem://app").run("./invoices"))
}

func TestAConsumerFromAGitURLRunsItsTests(t *testing.T) {
	t.Parallel()
	server := testserver.New(t, testserver.Etcd)
	s, commit := inClone(t)
	s = consumer(s).with(testserver.Etcd.EnvVar() + "=" + strings.Join(server.Endpoints(), ","))
	s.run("go", "get", module+"@"+commit, module+"/coordtest@"+commit, module+"/testserver@"+commit)
	// The whole suite runs in contract_test.
	output := s.run("go", "test", "-race", "-vet=off", "-v", "-run", "TestInvoice|TestContract/IDGen")
	assert.Contains(t, output, "--- PASS: TestInvoiceNumbersRise")
	assert.Contains(t, output, "--- PASS: TestContract/IDGen")
}
