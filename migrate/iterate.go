package migrate

import (
	"errors"
	"iter"
)

// errStopped means that the reader of a watch has left its loop.
var errStopped = errors.New("the reader stopped")

// drain hands each item to handle, which is told whether it is the first.
func drain[T any](items iter.Seq2[T, error], handle func(item T, first bool) bool) error {
	first := true
	for item, err := range items {
		if err != nil {
			return err
		}
		if !handle(item, first) {
			return errStopped
		}
		first = false
	}
	return nil
}

// finish makes err the last item, if there is one and somebody still reads.
func finish[T any](yield func(T, error) bool, err error) {
	if err != nil && !errors.Is(err, errStopped) {
		var zero T
		yield(zero, err)
	}
}
