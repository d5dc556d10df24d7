package migrate

import (
	"iter"

	"github.com/coordkit/coordkit/internal/flow"
)

// drain hands each item to handle, which is told whether it is the first.
func drain[T any](items iter.Seq2[T, error], handle func(item T, first bool) bool) error {
	first := true
	for item, err := range items {
		if err != nil {
			return err
		}
		if !handle(item, first) {
			return flow.ErrStopped
		}
		first = false
	}
	return nil
}
