//go:build unix

package main

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestServiceIsSuperseded(t *testing.T) {
	onBoth(t, func(s shell) {
		watch := s.start("service", "watch", "web")
		watch.prints("web has 0:\n")
		old := s.start("service", "register", "web", "h:1", "--id", "one", "--meta", "zone=a,b", "--grace", "10ms", "--", "sh", "-c", stubborn)
		pids := s.stubbornPids()
		watch.prints("web has 1: h:1\n")
		assert.JSONEq(s, `[{"name":"web","instances":[{"id":"one","addr":"h:1","meta":{"zone":"a,b"}}]}]`, s.ok("service", "list", "--json"))

		newer := s.start("service", "register", "web", "h:2", "--id", "one")
		assert.Contains(s, old.exits(1).stderr.String(), "superseded")
		assert.False(s, alive(pids[0]) || alive(pids[1]))
		newer.prints("one\n")
		assert.Regexp(s, `web +h:2 +one +-\n`, s.ok("service", "list", "web"))
		newer.signal(syscall.SIGTERM)
		newer.exits(0)
		assert.Empty(s, s.ok("service", "list", "web"))
	})
}

func TestServiceIsUnlistedWhileItDrains(t *testing.T) {
	s := onDev(t)
	registry := s.client().Registry()
	p := s.start("service", "register", "web", "h:1", "--id", "one", "--", "sh", "-c",
		`trap '' TERM; echo $COORDKIT_INSTANCE_ID; while [ ! -e drained ]; do sleep 0.02; done; exit 8`)
	p.prints("one\n")
	p.signal(syscall.SIGTERM)
	s.eventually(func(c *assert.CollectT) {
		instances, err := registry.Instances(t.Context(), "web")
		assert.NoError(c, err)
		assert.Empty(c, instances)
	})
	s.write("drained", "")
	p.exits(8)
}
