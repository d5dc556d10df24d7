package foreign

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// ErrNotInstalled means that a library, or what runs it, is missing.
var ErrNotInstalled = errors.New("not installed")

var (
	//go:embed CuratorDriver.java
	curatorDriver []byte
	//go:embed kazoo_driver.py
	kazooDriver string
)

// Debian's Python packages are for this interpreter, whatever is first on PATH.
const python = "/usr/bin/python3"

// jars name the rest of what they need in their manifests.
var jars = []string{"curator-client", "curator-framework", "curator-recipes", "curator-x-discovery", "jackson-databind", "slf4j-nop"}

func notInstalled(what, debianPackages string) error {
	return fmt.Errorf("%s is %w (Debian: %s)", what, ErrNotInstalled, debianPackages)
}

// StartCurator connects Curator to the ZooKeeper at hosts. ctx bounds only the start.
func StartCurator(ctx context.Context, hosts ...string) (*Process, error) {
	_, missing := exec.LookPath("javac")
	classPath := make([]string, len(jars))
	for i, jar := range jars {
		classPath[i] = "/usr/share/java/" + jar + ".jar"
		_, err := os.Stat(classPath[i])
		missing = errors.Join(missing, err)
	}
	if missing != nil {
		return nil, notInstalled("Curator or a JDK", "libcurator-recipes-java libcurator-discovery-java default-jdk-headless")
	}
	dir, err := os.MkdirTemp("", "coordkit-curator")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir) // java compiles the source in memory as it starts
	source := filepath.Join(dir, "CuratorDriver.java")
	if err := os.WriteFile(source, curatorDriver, 0o600); err != nil {
		return nil, err
	}
	return start(ctx, "Curator", exec.Command("java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx256m",
		"-cp", strings.Join(classPath, ":"), source, strings.Join(hosts, ",")))
}

// StartKazoo connects kazoo to the ZooKeeper at hosts. ctx bounds only the start.
func StartKazoo(ctx context.Context, hosts ...string) (*Process, error) {
	if exec.Command(python, "-I", "-c", "import kazoo").Run() != nil {
		return nil, notInstalled("kazoo", "python3-kazoo")
	}
	return start(ctx, "kazoo", exec.Command(python, "-I", "-c", kazooDriver, strings.Join(hosts, ",")))
}

// Etcdctl finds etcd's command line.
func Etcdctl() (string, error) {
	path, err := exec.LookPath("etcdctl")
	if err != nil {
		return "", notInstalled("etcdctl", "etcd-client")
	}
	return path, nil
}

// Require stops the test on an error. [ErrNotInstalled] only skips it, unless the
// environment variable CI is set.
func Require(tb testing.TB, err error) {
	tb.Helper()
	switch {
	case err == nil:
	case !errors.Is(err, ErrNotInstalled):
		tb.Fatal(err)
	case os.Getenv("CI") != "":
		tb.Fatalf("%v (not skipped, because CI is set)", err)
	default:
		tb.Skipf("LEFT OUT: %v", err)
	}
}
