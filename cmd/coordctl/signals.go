package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// An interruption is the signal that ended a command.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string { return i.signal.String() }

func (interruption) Unwrap() error { return context.Canceled }

func wasCancelled(err error) bool { return errors.Is(err, context.Canceled) }

// interruptible ends fn's context at the first signal, so that it can give up
// what it holds. A second one is not caught here.
func (a *app) interruptible(ctx context.Context, fn func(context.Context) error) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	// With this, writing to a closed pipe is an error and not sudden death.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	ctx, cancel := context.WithCancelCause(ctx)
	var listener sync.WaitGroup
	defer listener.Wait()
	defer cancel(nil)
	listener.Go(func() {
		defer signal.Stop(signals)
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case sig := <-signals:
				if sig != syscall.SIGHUP || !a.serving.Load() {
					cancel(interruption{sig.(syscall.Signal)})
				}
			}
		}
	})
	err := fn(ctx)
	if ctx.Err() != nil && wasCancelled(err) {
		return interrupted{err, context.Cause(ctx)}
	}
	return err
}

// interrupted is an error that a signal caused.
type interrupted struct{ err, cause error }

func (i interrupted) Error() string { return i.err.Error() }

func (i interrupted) Unwrap() []error { return []error{i.err, i.cause} }
