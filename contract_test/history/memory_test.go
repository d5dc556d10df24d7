package history_test

import (
	"testing"

	"github.com/coordkit/coordkit/internal/history"
)

func TestRandomSchedulesOnMemory(t *testing.T) {
	t.Parallel()
	workloads := history.Workloads()
	var total history.Progress
	for n := range uint64(*scheduleCount) {
		sim := &simulation{seed: *seed + n}
		sched := schedules(workloads[sim.seed%uint64(len(workloads))]).Example(int(sim.seed))
		progress, err := sim.run(t, sched, artifacts)
		if err != nil {
			t.Errorf("%v\nschedule: %v\nagain: go test ./contract_test/history -run Memory -schedules 1 -seed %d -count 100", err, sched, sim.seed)
		}
		total.Add(history.Progress{}, progress)
	}
	t.Logf("%d schedules: %+v", *scheduleCount, total)
}
