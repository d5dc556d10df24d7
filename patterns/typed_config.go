package patterns

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/coordkit/coordkit/coord"
)

// ConfigOptions are the settings of a [TypedConfig]. The zero value is usable.
type ConfigOptions[T any] struct {
	// Codec fills a fresh *T from the key's bytes. The default is [JSON].
	Codec Codec
	// Check refuses a value by returning an error.
	Check func(T) error
	// Default is the value while the key does not exist. Without one, a missing key
	// is a bad value: coord.ErrNotFound.
	Default *T
	// OnChange is called with each good value, the first included. OnError is called
	// for each later bad one, and if the watch fails; by default these go to
	// [slog.Default]. Calls come one at a time, and must not call Close.
	OnChange func(T)
	OnError  func(error)
}

// A TypedConfig keeps the last good value of a config key.
type TypedConfig[T any] struct {
	key     string
	options ConfigOptions[T]
	stop    context.CancelFunc
	done    chan struct{}

	mu    sync.RWMutex
	value T
	err   error
}

// WatchConfig follows key until Close, or until the client closes. It returns once it
// has the first value, and fails if that is bad. After that, ctx no longer matters.
func WatchConfig[T any](ctx context.Context, config coord.ConfigWatch, key string, options ConfigOptions[T]) (*TypedConfig[T], error) {
	if options.Codec == nil {
		options.Codec = JSON
	}
	if options.OnError == nil {
		options.OnError = func(err error) { slog.Error("config not applied", "error", err) }
	}
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	c := &TypedConfig[T]{key: key, options: options, stop: stop, done: make(chan struct{})}
	first := make(chan error, 1)
	go c.follow(watching, config, first)

	var err error
	select {
	case err = <-first:
	case <-ctx.Done():
		err = failed("watch config key", key, ctx.Err())
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Value is the last good value. Callers share what it points to, and must not change that.
func (c *TypedConfig[T]) Value() T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.value
}

// Err says why Value is not what the key holds: that is bad, or the watch has ended.
// It is nil otherwise, and also while the client is merely disconnected.
func (c *TypedConfig[T]) Err() error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.err
}

// Close ends the watch and waits for a running callback. Value stays as it is, and
// Err gives coord.ErrClosed.
func (c *TypedConfig[T]) Close() {
	c.stop()
	<-c.done
}

// follow sends the result of the first value to first.
func (c *TypedConfig[T]) follow(ctx context.Context, config coord.ConfigWatch, first chan<- error) {
	defer close(c.done)
	for event, err := range config.Watch(ctx, c.key) {
		var value T
		if ctx.Err() != nil {
			c.record(value, failed("watch config key", c.key, coord.ErrClosed))
			return
		}
		if err == nil {
			value, err = c.parse(event)
		}
		c.record(value, err)
		switch {
		case err == nil && c.options.OnChange != nil:
			c.options.OnChange(value)
		case err != nil && first == nil && !errors.Is(err, coord.ErrClosed):
			c.options.OnError(err)
		}
		if first != nil {
			if first <- err; err != nil {
				return
			}
			first = nil
		}
	}
}

func (c *TypedConfig[T]) record(value T, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err = err; err == nil {
		c.value = value
	}
}

func (c *TypedConfig[T]) parse(event coord.Event) (value T, err error) {
	missing, source := event.Kind == coord.Deleted, fmt.Sprintf("version %d", event.Version)
	if missing && c.options.Default == nil {
		return value, failed("read config key", c.key, coord.ErrNotFound)
	}
	err = guarded(func() (err error) {
		if missing {
			value, source = *c.options.Default, "the default"
		} else {
			err = c.options.Codec(event.Value, &value)
		}
		if err == nil && c.options.Check != nil {
			err = c.options.Check(value)
		}
		return err
	})
	if err != nil {
		err = fmt.Errorf("%s is %w: %w", source, coord.ErrInvalid, err)
	}
	return value, failed("read config key", c.key, err)
}
