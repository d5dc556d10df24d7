package flow_test

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/coordkit/coordkit/internal/flow"
)

func TestACrewUsesAGoroutineAgainAndLetsItGoWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crew, before := flow.NewCrew(), runtime.NumGoroutine()
		for range 100 {
			crew.Go(func() {})
			synctest.Wait()
		}
		assert.Equal(t, before+1, runtime.NumGoroutine())
		time.Sleep(time.Second)
		assert.Equal(t, before, runtime.NumGoroutine())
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
