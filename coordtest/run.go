package coordtest

import (
	"context"
	"iter"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A Result is how a Case went. It passed if it has neither Err nor LeftOut.
type Result struct {
	Case Case
	// Err says what went wrong. It may have many lines.
	Err error
	// LeftOut says why the case was not run.
	LeftOut string
	// Took includes opening the case's clients and its deliberate waits, but not
	// its clean-up.
	Took time.Duration
}

// Run runs each case as a subtest, side by side whatever -parallel says. It
// skips those that the target cannot run: see [Target.LeftOut].
func Run(t *testing.T, target Target) {
	sideBySide(target, Cases(), func(c Case) {
		t.Run(c.String(), func(t *testing.T) { report(t, runCase(t.Context(), target, c)) })
	})
}

// RunSynctest is [Run] for a target that lives in this process. Each case gets
// a [synctest] bubble and a target made inside it, so waits take no time and a
// goroutine that is left behind fails the test.
func RunSynctest(t *testing.T, newTarget func() Target) {
	for _, c := range Cases() {
		t.Run(c.String(), func(t *testing.T) {
			var result Result
			synctest.Test(t, func(t *testing.T) {
				if result = runCase(t.Context(), newTarget(), c); result.Err != nil {
					t.Fatal(result.Err) // before a stuck goroutine makes the bubble panic
				}
			})
			report(t, result)
		})
	}
}

func report(t *testing.T, result Result) {
	if result.Err != nil {
		t.Fatal(result.Err)
	}
	if result.LeftOut != "" {
		t.Skip(result.LeftOut)
	}
}

// Check runs cases side by side, outside "go test", and yields one Result for
// each as it finishes. If ctx ends, the remaining ones fail. The iteration ends
// only when every case has cleaned up.
func Check(ctx context.Context, target Target, cases []Case) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		ctx, cancel := context.WithCancel(ctx)
		var runner sync.WaitGroup
		defer runner.Wait()
		defer cancel()
		results := make(chan Result, len(cases))
		runner.Go(func() {
			defer close(results)
			sideBySide(target, cases, func(c Case) { results <- runCase(ctx, target, c) })
		})
		for result := range results {
			if !yield(result) {
				return
			}
		}
	}
}

func sideBySide(target Target, cases []Case, run func(Case)) {
	var workers sync.WaitGroup
	width := target.withDefaults().Parallel
	for faults, n := range map[bool]int{false: width, true: 5 * width} {
		todo := make(chan Case, len(cases))
		for _, c := range cases {
			if c.Faults == faults {
				todo <- c
			}
		}
		close(todo)
		for range n {
			workers.Go(func() {
				for c := range todo {
					run(c)
				}
			})
		}
	}
	workers.Wait()
}
