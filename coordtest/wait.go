package coordtest

import (
	"context"
	"fmt"
	"iter"
	"runtime"
	"time"

	"github.com/stretchr/testify/assert"
)

// quiet is how long a case looks out for what must not happen. A slow store can
// hide a fault from such a check, but never fails it.
const quiet = 100 * time.Millisecond

func (t *trial) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
		t.NoError(t.ctx.Err())
	}
}

// briefly returns a context for a call that is expected to wait until it ends.
func (t *trial) briefly() context.Context {
	ctx, cancel := context.WithTimeout(t.ctx, quiet)
	t.atEnd(cancel)
	return ctx
}

// racing returns a context that ends at about the time that a call is under
// way, at another moment for each round.
func (t *trial) racing(round int) context.Context {
	ctx, cancel := context.WithTimeout(t.ctx, time.Duration(round*round)*10*time.Microsecond)
	t.atEnd(cancel)
	if round%2 == 1 {
		// Under synctest no time passes during a call.
		t.spawn(func() {
			for range round / 2 {
				runtime.Gosched()
			}
			cancel()
		})
	}
	return ctx
}

// within fails if fn takes longer than limit. It tells a call that returns by
// itself from one that waits for a session to run out.
func (t *trial) within(limit time.Duration, what string, fn func()) {
	began := time.Now()
	fn()
	t.LessOrEqual(time.Since(began), limit, "%s took too long", what)
}

type complaint struct{ text string }

func (c *complaint) Errorf(format string, args ...any) { c.text += fmt.Sprintf(format, args...) }

// eventually repeats check until its assertions hold. It gives up a little
// before the trial does, so that the failure shows what check saw.
func (t *trial) eventually(check func(*assert.Assertions)) {
	deadline, _ := t.ctx.Deadline()
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 2*quiet) {
		var c complaint
		if check(assert.New(&c)); c.text == "" {
			return
		}
		if time.Until(deadline) < t.target.Timeout/10 {
			t.Errorf("this never came true:%s", c.text)
			t.FailNow()
		}
		t.sleep(pause)
	}
}

// endsWith waits for ctx to end with the given cause.
func (t *trial) endsWith(ctx context.Context, cause error) {
	select {
	case <-ctx.Done():
		t.hasEnded(ctx, cause)
	case <-t.ctx.Done():
		t.Fail("a context never ended", "want the cause %q", cause)
	}
}

func (t *trial) hasEnded(ctx context.Context, cause error) {
	t.Error(ctx.Err(), "the context should have ended with %q", cause)
	t.ErrorIs(context.Cause(ctx), cause)
}

func (t *trial) isLive(ctx context.Context) {
	t.NoError(ctx.Err(), "the context ended with %v", context.Cause(ctx))
}

// A pending call runs in the background.
type pending[T any] struct {
	t      *trial
	cancel context.CancelFunc
	done   <-chan struct{}
	value  T
	err    error
}

func start[T any](t *trial, call func(context.Context) (T, error)) *pending[T] {
	ctx, cancel := context.WithCancel(t.ctx)
	p := &pending[T]{t: t, cancel: cancel}
	p.done = t.spawn(func() { p.value, p.err = call(ctx) })
	return p
}

func (p *pending[T]) result() (T, error) {
	<-p.done
	p.t.NoError(p.t.ctx.Err(), "a call was still waiting")
	return p.value, p.err
}

func stillWaiting[T any](t *trial, calls ...*pending[T]) {
	t.sleep(quiet)
	for i, p := range calls {
		select {
		case <-p.done:
			t.Fail("a call returned when it should have waited", "call %d of %d, with the error %v", i+1, len(calls), p.err)
		default:
		}
	}
}

// A stream reads a watch eagerly, so that nothing is merged on its account.
type stream[T any] struct {
	*pending[struct{}]
	items chan T
}

func follow[T any](t *trial, watch func(context.Context) iter.Seq2[T, error]) stream[T] {
	items := make(chan T, 4096)
	return stream[T]{items: items, pending: start(t, func(ctx context.Context) (_ struct{}, last error) {
		defer close(items)
		for item, err := range watch(ctx) {
			t.NoError(last, "a watch went on after an error")
			if last = err; err == nil {
				select {
				case items <- item:
				case <-ctx.Done():
				}
			}
		}
		return struct{}{}, last
	})}
}

func (s stream[T]) next() T {
	item, open := <-s.items
	if !open {
		<-s.done
		s.t.Fail("a watch ended before it gave what was expected", "its error: %v", s.err)
	}
	return item
}

// reaches skips items until one equals want.
func (s stream[T]) reaches(want T) {
	var last T
	for last = range s.items {
		if assert.ObjectsAreEqual(want, last) {
			return
		}
	}
	<-s.done
	s.t.Fail("a watch never reached the present state", "want %+v, last got %+v, then the error %v", want, last, s.err)
}

func (s stream[T]) staysQuiet() {
	stillWaiting(s.t, s.pending)
	select {
	case item := <-s.items:
		s.t.Fail("a watch reported something when nothing had changed", "%+v", item)
	default:
	}
}

// firstError returns the error of an iterator's first item.
func firstError[T any](seq iter.Seq2[T, error]) error {
	for _, err := range seq {
		return err
	}
	return nil
}

// lastError reads an iterator to its end.
func lastError[T any](seq iter.Seq2[T, error]) (last error) {
	for _, last = range seq {
	}
	return last
}
