package examples_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMigration(t *testing.T) {
	t.Parallel()
	move := func(t *testing.T, urls ...string) {
		p := shell{T: t}.start("migration", urls...)
		var tokens []string
		for _, phase := range []string{"old", "both", "switched", "new"} {
			tokens = append(tokens, p.expect(phase+` +the count is \d+, written with token (\d+)`)...)
		}
		assert.IsIncreasing(t, numbers(t, tokens...))
		p.expect(`done .* each came through the queue once, and no call failed`)
		assert.Empty(t, p.exits(0))
	}
	t.Run("with no server", func(t *testing.T) { move(t) })
	t.Run("from ZooKeeper to etcd", func(t *testing.T) { move(t, zooKeeper.Get(t).URL(), etcd.Get(t).URL()) })
}
