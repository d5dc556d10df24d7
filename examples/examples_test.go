// These tests run the examples as real processes.
package examples_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func numbers(t require.TestingT, texts ...string) (all []int64) {
	for _, text := range texts {
		n, err := strconv.ParseInt(text, 10, 64)
		require.NoError(t, err)
		all = append(all, n)
	}
	return all
}

func takeTour(sh shell, args ...string) {
	tour := sh.start("tour", args...)
	tour.expect(`config .* from red to green`)
	first := tour.expect(`lock .* token (\d+); bob is refused: true`)
	second := tour.expect(`lock .* bob holds it with token (\d+)`)
	assert.IsIncreasing(sh, numbers(sh, first[0], second[0]))
	tour.expect(`queue .* cat takes "resize photo" on attempt 2 .*`)
	assert.IsIncreasing(sh, numbers(sh, tour.expect(`ids .* draws (\d+); .* draws (\d+)`)...))
	tour.expect(`registry .* \[ann.example:80 bob.example:80\]`)
	tour.expect(`election .* sees ann lead`)
	tour.expect(`election .* sees bob lead`)
	tour.expect(`registry .* \[bob.example:80\]`)
	assert.Empty(sh, tour.exits(0))
}

func TestTourNeedsNoServer(t *testing.T) { takeTour(shell{T: t}) }

func TestOnRealStores(t *testing.T) {
	onEachStore(t, map[string]func(shell){
		"tour":      tourRunsTwiceOnOneRoot,
		"config":    configChangesAsAWhole,
		"discovery": discoveryFollowsServers,
		"lock":      lockGivesEachSeatOnce,
		"election":  electionFailsOver,
		"queue":     queueOutlivesAWorker,
		"ids":       idsRise,
	})
}

func tourRunsTwiceOnOneRoot(sh shell) {
	takeTour(sh, sh.url)
	takeTour(sh, sh.url)
}

func configChangesAsAWhole(sh shell) {
	sh.start("config", "publish", "db/host=one", "db/port=1").exits(0)
	server := sh.start("config", "follow")
	assert.Equal(sh, []string{`map["db/host":"one" "db/port":"1"]`}, server.expect(`settings: (.*)`))
	sh.start("config", "publish", "db/host=two", "db/port=2").exits(0)
	assert.Equal(sh, []string{`map["db/host":"two" "db/port":"2"]`}, server.expect(`settings: (.*)`))
	server.signal(os.Interrupt).exits(0)
}

func discoveryFollowsServers(sh shell) {
	client := sh.start("discovery", "follow")
	first, doomed := sh.start("discovery", "serve", "a"), sh.start("discovery", "serve", "b")
	addr := client.expect(`instances: map\["a":"(127\.0\.0\.1:\d+)" "b":".*"\]`)[0]
	response, err := http.Get("http://" + addr)
	require.NoError(sh, err)
	defer response.Body.Close()
	greeting, err := io.ReadAll(response.Body)
	require.NoError(sh, err)
	assert.Equal(sh, "hello from a\n", string(greeting))

	doomed.signal(os.Kill)
	client.expect(`instances: map\["a":"[^"]*"\]`)
	second := sh.start("discovery", "serve", "a")
	first.exits(1)
	assert.Contains(sh, first.stderr.String(), "superseded")
	second.expect(`serving on .*`)
	second.signal(os.Interrupt).exits(0)
	client.expect(`instances: map\[\]`)
}

func lockGivesEachSeatOnce(sh shell) {
	guests := slices.Repeat([]string{"guest"}, 10)
	var got, want []string
	for _, p := range []*process{sh.start("lock", guests...), sh.start("lock", guests...), sh.start("lock", guests...)} {
		got = append(got, p.exits(0)...)
	}
	for seat := range 3 * len(guests) {
		want = append(want, fmt.Sprintf(`seat %d for "guest"`, seat+1))
	}
	assert.ElementsMatch(sh, want, got)
}

func electionFailsOver(sh shell) {
	master := sh.start("election", "a")
	first := master.expect(`master with token (\d+)`)
	standby := sh.start("election", "b")
	standby.expect(`standing by`)
	master.signal(os.Kill)
	second := standby.expect(`master with token (\d+)`)
	assert.IsIncreasing(sh, numbers(sh, first[0], second[0]))
	standby.signal(os.Interrupt).expect(`stepping down: .*`)
	standby.exits(0)
}

func queueOutlivesAWorker(sh shell) {
	sh.start("queue", "put", "1ms", "nonsense", "1h").exits(0)
	worker := sh.start("queue", "work")
	worker.expect(`finished 1ms`)
	worker.expect(`burying "nonsense"`)
	worker.expect(`started 1h0m0s, attempt 1`)
	worker.signal(os.Kill)
	heir := sh.start("queue", "work")
	heir.expect(`started 1h0m0s, attempt [2-5]`)
	heir.signal(os.Interrupt).exits(0)
}

func idsRise(sh shell) {
	ids := append(sh.start("ids", "3").exits(0), sh.start("ids", "2").exits(0)...)
	assert.Len(sh, ids, 5)
	assert.IsIncreasing(sh, numbers(sh, ids...))
}

func TestMistakesAreExplained(t *testing.T) {
	for _, name := range []string{"config", "discovery", "lock", "election", "queue", "ids"} {
		for _, url := range []string{"", "mem://test/root"} {
			p := shell{t, url}.start(name)
			p.exits(2)
			assert.Contains(t, p.stderr.String(), "usage: "+name)
		}
	}
	for _, p := range []*process{shell{T: t}.start("tour", "localhost"), shell{T: t}.start("ids", "-url", "localhost", "1")} {
		p.exits(1)
		assert.Contains(t, p.stderr.String(), "must begin with zk://")
	}
}
