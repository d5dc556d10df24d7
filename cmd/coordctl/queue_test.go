//go:build unix

package main

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
)

func (s shell) put(bodies ...string) coord.Queue {
	queue := s.client().Queue("q")
	_, err := queue.PutAll(s.Context(), mapped(bodies, func(body string) []byte { return []byte(body) }))
	require.NoError(s, err)
	return queue
}

func TestPutAndTake(t *testing.T) {
	onBoth(t, func(s shell) {
		s.ok("queue", "put", "q", "later", "--delay", "1h")
		s.ok("queue", "put", "q", "second")
		s.feed("\xfffirst\n", "queue", "put", "q", "-", "--priority", "-1").exits(0)
		assert.Equal(s, "\xfffirst\n", s.ok("queue", "take", "q"))

		closed, pipe, err := os.Pipe()
		require.NoError(s, err)
		defer pipe.Close()
		closed.Close()
		taker := s.program(binary, "queue", "take", "q")
		taker.Stdout = pipe
		assert.Contains(s, taker.start().exits(1).stderr.String(), "stays in the queue")

		assert.Regexp(s, `"attempt":1,"body":"second"`, s.ok("queue", "take", "q", "--json"))
		s.fails(75, "queue", "take", "q", "--wait", "100ms")
		assert.JSONEq(s, `{"name":"q","ready":0,"taken":0,"delayed":1,"dead":0}`, s.ok("queue", "stats", "q", "--json"))
	})
}

func TestWorkRetriesBuriesAndRedrives(t *testing.T) {
	onBoth(t, func(s shell) {
		s.put("good", "bad")
		s.start("queue", "work", "q", "-n", "3", "--max-attempts", "2", "--retry-after", "1ms", "--",
			"sh", "-c", `body=$(cat); echo $body $COORDKIT_ATTEMPT >> log; [ $body = good ] || exit 6`).exits(6)
		assert.Equal(s, "good 1\nbad 1\nbad 2\n", s.read("log"))
		dead := decoded[[]struct{ ID, Body, Reason string }](s, s.ok("queue", "dead", "q", "--json"))
		require.Len(s, dead, 1)
		assert.Equal(s, "exit code 6 on attempt 2", dead[0].Reason)

		s.ok("queue", "redrive", "q", dead[0].ID)
		assert.Equal(s, "bad", s.ok("queue", "work", "q", "-n", "1", "--", "cat"))
		assert.Empty(s, s.ok("queue", "work", "q", "--idle", "50ms", "--", "cat"))
		assert.Regexp(s, `\nq +0 +0 +0 +0\n`, s.ok("status"))
	})
}

func TestWorkStopsOnASignal(t *testing.T) {
	s := onDev(t)
	queue := s.put("0", "5", "never")
	p := s.start("queue", "work", "q", "--workers", "2", "--", "sh", "-c",
		`code=$(cat); trap "exit $code" TERM; echo $$ > $code; while :; do sleep 0.05; done`)
	s.number("0")
	s.number("5")
	p.signal(syscall.SIGTERM)
	p.exits(5)
	for _, want := range []string{"5", "never"} {
		item, err := queue.Take(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, string(item.Body()))
		assert.Equal(t, 1, item.Attempt())
	}
}

func TestItemOfAKilledWorkerComesBack(t *testing.T) {
	s := onDev(t)
	queue := s.put("item")
	p := s.at(s.url+"?ttl=3s").start("queue", "work", "q", "--", "sh", "-c", stubborn)
	pids := s.stubbornPids()
	p.signal(syscall.SIGKILL)
	item, err := queue.Take(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 2, item.Attempt())
	assert.False(t, alive(pids[0]) || alive(pids[1]))
}
