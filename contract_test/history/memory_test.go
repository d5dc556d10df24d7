package history_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/internal/history"
)

func TestRandomSchedulesOnMemory(t *testing.T) {
	t.Parallel()
	// One mix has several recipes share their writes, and each of the others has one.
	mixes := [][]history.Workload{{history.Config, history.Queue, history.UnfairLock, history.IDs}}
	for _, workload := range history.Workloads() {
		mixes = append(mixes, []history.Workload{workload})
	}
	var total history.Progress
	for n := range uint64(*scheduleCount) {
		sim := &simulation{seed: *seed + n}
		sched := schedules(mixes[sim.seed%uint64(len(mixes))]...).Example(int(sim.seed))
		progress, err := sim.run(t, sched, artifacts)
		if err != nil {
			t.Errorf("%v\nschedule: %v\nagain: go test ./contract_test/history -run Memory -schedules 1 -seed %d -count 100", err, sched, sim.seed)
		}
		total.Add(history.Progress{}, progress)
	}
	t.Logf("%d schedules: %+v", *scheduleCount, total)
	if *scheduleCount >= 10*len(mixes) {
		require.Len(t, total.Done, len(history.Workloads()), "every workload got something done")
		require.Positive(t, total.Lost, "the faults took holds away")
		require.Positive(t, total.Unknown, "the faults left writes in doubt")
	}
}
