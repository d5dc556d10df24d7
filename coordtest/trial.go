package coordtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
)

// A trial is one run of one case. It stands in for testing.T, so that cases
// also run outside "go test". Any of its goroutines may fail it.
type trial struct {
	*require.Assertions
	// ctx ends at the first failure, and when the case is over or out of time.
	ctx    context.Context
	cancel context.CancelFunc
	target Target
	root   string

	goroutines sync.WaitGroup

	mu       sync.Mutex
	failure  error
	roots    []string
	cleanups []func()
}

func runCase(ctx context.Context, target Target, c Case) Result {
	result := Result{Case: c, LeftOut: target.lacks(c)}
	switch {
	case result.LeftOut != "":
	case c.run == nil:
		result.Err = errors.New("the case did not come from Cases")
	case target.Open == nil:
		result.Err = errors.New("the target has no Open function")
	case ctx.Err() != nil:
		result.Err = fmt.Errorf("not started: %w", context.Cause(ctx))
	default:
		t := &trial{target: target.withDefaults()}
		result.Took = t.run(ctx, c.run)
		t.mu.Lock()
		defer t.mu.Unlock()
		result.Err = t.failure
	}
	return result
}

func (t *trial) run(ctx context.Context, body func(*trial)) (took time.Duration) {
	t.Assertions = require.New(t)
	t.ctx, t.cancel = context.WithTimeout(ctx, t.target.Timeout)
	t.root = t.newRoot()

	began := time.Now()
	finished := t.spawn(func() { body(t) })
	select {
	case <-finished:
	case <-t.ctx.Done():
		t.allow(finished, "a call did not return when its context ended")
	}
	took = time.Since(began)
	t.cancel()

	cleaned := make(chan struct{})
	go func() {
		defer close(cleaned)
		t.cleanUp(context.WithoutCancel(ctx))
	}()
	t.allow(cleaned, "the clients did not close, or calls outlived them")
	return took
}

// allow waits for done, but not for ever: a broken target must give a result.
func (t *trial) allow(done <-chan struct{}, otherwise string) {
	select {
	case <-done:
	case <-time.After(t.target.Timeout):
		t.Errorf("%s", otherwise)
	}
}

func (t *trial) cleanUp(ctx context.Context) {
	t.mu.Lock()
	cleanups, roots := t.cleanups, t.roots
	t.mu.Unlock()
	for _, fn := range slices.Backward(cleanups) {
		fn()
	}
	t.goroutines.Wait()
	if t.target.Remove == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, t.target.Timeout/2)
	defer cancel()
	for _, root := range roots {
		if err := t.target.Remove(ctx, root); err != nil {
			t.Errorf("remove the scratch root %s: %v", root, err)
		}
	}
}

func (t *trial) atEnd(fn func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, fn)
}

func (t *trial) newRoot() string {
	root := "coordtest-" + strings.ToLower(rand.Text()[:16])
	t.mu.Lock()
	defer t.mu.Unlock()
	t.roots = append(t.roots, root)
	return root
}

// Errorf keeps the first failure, of which later ones are mostly echoes.
func (t *trial) Errorf(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failure == nil {
		t.failure = errors.New(strings.Trim(fmt.Sprintf(format, args...), "\n"))
	}
	t.cancel()
}

// FailNow ends the calling goroutine.
func (t *trial) FailNow() { runtime.Goexit() }

// spawn runs fn in a goroutine that the trial waits for, and turns a panic into
// a failure. The channel is closed when fn has ended.
func (t *trial) spawn(fn func()) <-chan struct{} {
	done := make(chan struct{})
	t.goroutines.Go(func() {
		defer close(done)
		defer func() {
			switch v := recover().(type) {
			case nil:
			case unexpected:
				t.Errorf("%s", v)
			default:
				t.Errorf("panic: %v\n%s", v, debug.Stack())
			}
		}()
		fn()
	})
	return done
}

// together runs fn(0) to fn(n-1) at once and waits for them.
func (t *trial) together(n int, fn func(i int)) {
	dones := make([]<-chan struct{}, n)
	for i := range n {
		dones[i] = t.spawn(func() { fn(i) })
	}
	for _, done := range dones {
		<-done
	}
	t.NoError(t.ctx.Err())
}

type unexpected string

// must fails the trial on an error. It panics to do so, because Go lets a call
// with two results be the only argument.
func must[T any](v T, err error) T {
	if err != nil {
		_, file, line, _ := runtime.Caller(1)
		panic(unexpected(fmt.Sprintf("%s:%d: unexpected error: %v", filepath.Base(file), line, err)))
	}
	return v
}

func errOf[T any](_ T, err error) error { return err }
