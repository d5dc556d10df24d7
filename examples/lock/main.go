// Lock books seats under a lock. Run many at once: no seat is given out twice.
//
//	go run ./examples/lock ann bob & go run ./examples/lock cat dan
package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/examples/internal/program"
)

func main() { program.Main("lock GUEST...", run) }

func run(ctx context.Context, c coord.Client, guests []string) error {
	if len(guests) == 0 {
		return program.ErrUsage
	}
	for _, guest := range guests {
		err := coord.WithLock(ctx, c.Lock("seats"), func(ctx context.Context, hold coord.Hold) error {
			return book(ctx, c.Config(), hold, guest)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// book reads and then writes, which is safe only under the lock.
func book(ctx context.Context, config coord.ConfigWatch, hold coord.Hold, guest string) error {
	taken := 0
	entry, err := config.Get(ctx, "seats/taken")
	if err == nil {
		taken, err = strconv.Atoi(string(entry.Value))
	}
	if err != nil && !errors.Is(err, coord.ErrNotFound) {
		return err
	}
	// While makes the store refuse the write if this process was paused for so
	// long that another has the lock by now.
	if _, err := config.Set(ctx, "seats/taken", []byte(strconv.Itoa(taken+1)), coord.While(hold)); err != nil {
		return err
	}
	fmt.Printf("seat %d for %q\n", taken+1, guest)
	return nil
}
