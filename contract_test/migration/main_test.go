// Package migration_test moves systems between real ZooKeeper and etcd servers.
// COORDKIT_SOAK=1 makes it thorough, and slow.
package migration_test

import (
	"flag"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/coordkit/coordkit/testserver"
)

var (
	soak = os.Getenv("COORDKIT_SOAK") != ""
	seed = flag.Uint64("seed", 1, "the seed of the faults and the workers")

	zooKeeper = testserver.Share(testserver.ZooKeeper)
	etcd      = testserver.Share(testserver.Etcd)

	scratch       string
	buildCoordctl = sync.OnceValues(func() (string, error) {
		binary := filepath.Join(scratch, "coordctl")
		output, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "../../cmd/coordctl").CombinedOutput()
		if err != nil {
			err = fmt.Errorf("build coordctl: %w\n%s", err, output)
		}
		return binary, err
	})
)

// patience bounds a wait that only a failing test comes near.
const patience = 2 * time.Minute

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "coordkit-migration"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := testserver.Run(m, zooKeeper, etcd)
	os.RemoveAll(scratch)
	os.Exit(code)
}

func migrationURL(from, to string) string {
	return "migrate://?from=" + url.QueryEscape(from) + "&to=" + url.QueryEscape(to)
}
