// Package history_test runs the checked history: on the memory store under
// random fault schedules, and on real clusters. docs/soak.md describes it.
package history_test

import (
	"flag"
	"time"
)

var (
	seed          = flag.Uint64("seed", 1, "the seed of the cluster runs, and of the first schedule")
	scheduleCount = flag.Int("schedules", 480, "how many fault schedules to play on the memory store")
	duration      = flag.Duration("duration", 0, "how long to go on with new rounds on the clusters; 0 is one short round")
	pause         = flag.Duration("pause", 300*time.Millisecond, "the mean rest of a worker on the clusters")
)

// artifacts is where failures leave their pictures.
const artifacts = "../../artifacts"
