package zk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/dial"
)

type outcome[T any] struct {
	value T
	err   error
}

// once runs fn, whose calls take no context, so that the caller can walk away.
func once[T any](ctx context.Context, s *session, c *connection, fn func(*connection) (T, error)) (value T, err error) {
	done := make(chan outcome[T], 1)
	s.crew.Go(func() {
		value, err := fn(c)
		done <- outcome[T]{value, err}
	})
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		return value, ctx.Err()
	case <-s.Context().Done():
		return value, dial.ErrSessionEnded
	}
}

// retry runs fn, which is safe to repeat, until the server has answered it.
func retry[T any](ctx context.Context, s *session, fn func(*connection) (T, error)) (T, error) {
	return dial.Retry(ctx, s.accepted, refusal, func(c *connection) (T, error) { return once(ctx, s, c, fn) })
}

// refusal is nil unless err says for certain that the request had no effect, and
// that sending it again would not help.
func refusal(err error) error {
	for _, denied := range []error{zk.ErrNoAuth, zk.ErrAuthFailed, zk.ErrInvalidACL} {
		if errors.Is(err, denied) {
			return fmt.Errorf("%w: %w", coord.ErrDenied, err)
		}
	}
	for _, invalid := range []error{zk.ErrInvalidPath, zk.ErrBadArguments, zk.ErrNoChildrenForEphemerals, zk.ErrShortBuffer} {
		if errors.Is(err, invalid) {
			return fmt.Errorf("%w: %w", coord.ErrInvalid, err)
		}
	}
	switch {
	case errors.Is(err, coord.ErrDenied):
		return err
	case err.Error() == "unknown error: -125": // the client has no name for these two
		return errors.New("the ZooKeeper quota is used up")
	case err.Error() == "unknown error: -119":
		return errors.New("the ZooKeeper server is read-only")
	}
	return nil
}

// window is how many requests one call has in flight.
const window = 128

// pipeline calls fn for 0 to n-1, and stops early at an error.
func (s *session) pipeline(n int, fn func(i int) error) error {
	switch n {
	case 0:
		return nil
	case 1:
		return fn(0)
	}
	var next atomic.Int64
	var workers sync.WaitGroup
	errs := make([]error, min(n, window))
	work := func(w int) {
		defer workers.Done()
		for i := int(next.Add(1) - 1); i < n; i = int(next.Add(1) - 1) {
			if errs[w] = fn(i); errs[w] != nil {
				next.Store(int64(n))
			}
		}
	}
	workers.Add(len(errs))
	for w := 1; w < len(errs); w++ {
		s.crew.Go(func() { work(w) })
	}
	work(0)
	workers.Wait()
	return cmp.Or(errs...)
}
