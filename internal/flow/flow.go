// Package flow has what goroutines share here: an owner, a signal, a context with
// two ends, and the items of a watch.
package flow

import (
	"context"
	"errors"
)

// Signal fills a channel that has room for one, unless it is full.
func Signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Either ends when ctx does, or with context.Canceled when other does.
func Either(ctx, other context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(other, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// ErrStopped means that the reader of a watch has left its loop.
var ErrStopped = errors.New("the reader stopped")

// Emit yields an item, and returns ErrStopped if the reader wants no more.
func Emit[T any](yield func(T, error) bool, item T) error {
	if !yield(item, nil) {
		return ErrStopped
	}
	return nil
}

// Finish makes err the last item, if there is one and somebody still reads.
func Finish[T any](yield func(T, error) bool, err error) {
	if err != nil && !errors.Is(err, ErrStopped) {
		var zero T
		yield(zero, err)
	}
}
