// Election is master election. Run several: one does the master's work, and when
// it stops or dies the next in line takes over.
//
//	go run ./examples/election node-1
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/examples/internal/program"
)

func main() { program.Main("election NAME", run) }

func run(ctx context.Context, c coord.Client, args []string) error {
	if len(args) != 1 {
		return program.ErrUsage
	}
	fmt.Println("standing by")
	// Lead campaigns again after a lost term.
	return coord.Lead(ctx, c.Election("master"), args[0], work)
}

// work's context ends before a rival can be elected.
func work(ctx context.Context, term coord.Hold) error {
	fmt.Println("master with token", term.Token())
	for tick := time.Tick(time.Second); ; {
		select {
		case <-tick:
			fmt.Println("scheduling jobs")
		case <-ctx.Done():
			fmt.Println("stepping down:", context.Cause(ctx))
			return nil
		}
	}
}
