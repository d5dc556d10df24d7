package flow_test

import (
	"bytes"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/coordkit/coordkit/internal/flow"
)

// workers goes by stacks: a count of all goroutines would have those of the last test that are still ending.
func workers() int {
	stacks := make([]byte, 1<<20)
	return bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte("flow.(*Crew).work("))
}

func TestACrewUsesAGoroutineAgainAndLetsItGoWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crew := flow.NewCrew()
		for range 100 {
			crew.Go(func() {})
			synctest.Wait()
		}
		assert.Equal(t, 1, workers())
		time.Sleep(time.Second)
		assert.Zero(t, workers())
	})
}

func TestACrewWaitsForJobsThatRunSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crew, start := flow.NewCrew(), time.Now()
		for range 10 {
			crew.Go(func() { time.Sleep(time.Hour) })
		}
		crew.Wait()
		assert.Equal(t, time.Hour, time.Since(start))

		late := make(chan struct{})
		crew.Go(func() { close(late) })
		<-late
	})
}
