// IDs prints order numbers. No two runs, anywhere, print the same one, and each
// number is greater than all that were printed before it was asked for.
//
//	go run ./examples/ids 3
package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/examples/internal/program"
)

func main() { program.Main("ids COUNT", run) }

func run(ctx context.Context, c coord.Client, args []string) error {
	if len(args) != 1 {
		return program.ErrUsage
	}
	count, err := strconv.Atoi(args[0])
	if err != nil || count < 1 {
		return program.ErrUsage
	}
	orders := c.IDGen("orders") // coord.Block(n) would trade the order for speed
	for range count {
		id, err := orders.Next(ctx)
		if err != nil {
			return err
		}
		fmt.Println(id)
	}
	return nil
}
