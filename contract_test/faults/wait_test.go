package faults

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// got(f())(t) is f's value, or the end of the test.
func got[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return value
	}
}

func wantError(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

// bounded turns a call that hangs into a failure.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// each runs a subtest for every item, all at once, and waits for them.
func each[T any](t *testing.T, items []T, fn func(*testing.T, T)) { eachUpTo(t, len(items), items, fn) }

// eachUpTo is each for subtests that keep a processor busy.
func eachUpTo[T any](t *testing.T, limit int, items []T, fn func(*testing.T, T)) {
	var wg sync.WaitGroup
	slots := make(chan struct{}, limit)
	for _, item := range items {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			t.Run(fmt.Sprint(item), func(t *testing.T) { fn(t, item) })
		})
	}
	wg.Wait()
}

// poll calls check until it returns nil or limit has passed, and gives its last result.
func poll(limit time.Duration, check func() error) error {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	must(t, poll(patience, check))
}

// unless is nil if ok.
func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func closedWithin(c <-chan struct{}, limit time.Duration) bool {
	select {
	case <-c:
	case <-time.After(limit):
	}
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// A future is a call in progress. Its other fields are set once done is closed.
type future[T any] struct {
	done  chan struct{}
	value T
	err   error
	at    time.Time
}

// start runs fn, which returns at the latest when the test's context ends.
func start[T any](t *testing.T, fn func() (T, error)) *future[T] {
	f := &future[T]{done: make(chan struct{})}
	go func() {
		defer close(f.done)
		f.value, f.err = fn()
		f.at = time.Now()
	}()
	t.Cleanup(func() { <-f.done })
	return f
}

func startCall(t *testing.T, fn func() error) *future[struct{}] {
	return start(t, func() (struct{}, error) { return struct{}{}, fn() })
}

func (f *future[T]) finished() bool { return closedWithin(f.done, 0) }

func (f *future[T]) succeeds(limit time.Duration) bool {
	return closedWithin(f.done, limit) && f.err == nil
}

func (f *future[T]) await(t *testing.T) (T, error) {
	t.Helper()
	if !closedWithin(f.done, patience) {
		t.Fatalf("a call has not returned after %v", patience)
	}
	return f.value, f.err
}
