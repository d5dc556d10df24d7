// Package otelcoord adds OpenTelemetry traces and metrics to any coord.Client.
//
// Each call is a span, with its name in the attribute coordkit.name. Watches and
// other iterators pass through unmeasured. Metrics carry a name only if it was
// given to [LabelNames] or [QueueDepth], so their number of series is bounded.
// docs/adapters.md lists them.
package otelcoord

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/coordkit/coordkit/coord"
)

const scope = "github.com/coordkit/coordkit/contrib/otelcoord"

type options struct {
	tracers        trace.TracerProvider
	meters         metric.MeterProvider
	labels, queues []string
}

// An Option changes what [Wrap] records, or where.
type Option func(*options)

// WithTracerProvider takes the place of the global one.
func WithTracerProvider(p trace.TracerProvider) Option { return func(o *options) { o.tracers = p } }

// WithMeterProvider takes the place of the global one.
func WithMeterProvider(p metric.MeterProvider) Option { return func(o *options) { o.meters = p } }

// LabelNames gives the locks, queues and so on of these names, outside any
// Space, series of their own. All others share series that have no name.
func LabelNames(names ...string) Option {
	return func(o *options) { o.labels = append(o.labels, names...) }
}

// QueueDepth counts the items of these queues at each collection, at the cost of
// a Stats call each. It implies [LabelNames].
func QueueDepth(names ...string) Option {
	return func(o *options) { o.labels, o.queues = append(o.labels, names...), append(o.queues, names...) }
}

// Wrap returns a measured view of inner. Its Close closes inner.
func Wrap(inner coord.Client, opts ...Option) (coord.Client, error) {
	o := options{tracers: otel.GetTracerProvider(), meters: otel.GetMeterProvider()}
	for _, opt := range opts {
		opt(&o)
	}
	meter := o.meters.Meter(scope)
	r, err := newRecorder(o.tracers.Tracer(scope), meter, o.labels)
	if err != nil {
		return nil, fmt.Errorf("otelcoord: make the instruments: %w", err)
	}
	depths, err := observeDepths(meter, inner, o.queues)
	if err != nil {
		return nil, fmt.Errorf("otelcoord: observe queues: %w", err)
	}
	return &client{Client: inner, recorder: r, unregister: sync.OnceValue(depths.Unregister)}, nil
}

type client struct {
	coord.Client
	recorder *recorder
	// space is empty, and unregister is set, outside any Space.
	space      string
	unregister func() error
}

func (c *client) subject(recipe, name string) subject {
	return subject{c.recorder, recipe, c.space, name}
}

func (c *client) Lock(name string, opts ...coord.LockOption) coord.Lock {
	return lock{c.Client.Lock(name, opts...), c.subject("lock", name)}
}

func (c *client) Locks(names ...string) coord.Lock {
	return lock{c.Client.Locks(names...), c.subject("locks", strings.Join(names, ","))}
}

func (c *client) Election(name string, opts ...coord.LockOption) coord.Election {
	return election{c.Client.Election(name, opts...), c.subject("election", name)}
}

func (c *client) RWLock(name string, opts ...coord.LockOption) coord.RWLock {
	return rwLock{c.Client.RWLock(name, opts...), c.subject("read_lock", name), c.subject("write_lock", name)}
}

func (c *client) Semaphore(name string, permits int, opts ...coord.LockOption) coord.Lock {
	return lock{c.Client.Semaphore(name, permits, opts...), c.subject("semaphore", name)}
}

func (c *client) TurnQueue(name string) coord.TurnQueue {
	return turnQueue{c.Client.TurnQueue(name), c.subject("turn", name)}
}

func (c *client) Queue(name string, opts ...coord.QueueOption) coord.Queue {
	return queue{c.Client.Queue(name, opts...), c.subject("queue", name)}
}

func (c *client) IDGen(name string, opts ...coord.IDOption) coord.IDGen {
	return idGen{c.Client.IDGen(name, opts...), c.subject("id", name)}
}

func (c *client) Config() coord.ConfigWatch {
	return config{c.Client.Config(), c.subject("config", "")}
}

func (c *client) Registry() coord.Registry {
	return registry{c.Client.Registry(), c.subject("registry", "")}
}

func (c *client) Admin() coord.Admin { return admin{c.Client.Admin(), c.subject("admin", "")} }

func (c *client) Space(name string) coord.Client {
	return &client{Client: c.Client.Space(name), recorder: c.recorder, space: c.space + "/" + name}
}

func (c *client) Close() error {
	// Closing first frees a collection that is waiting for the store.
	err := c.Client.Close()
	if c.unregister != nil {
		err = errors.Join(err, c.unregister())
	}
	return err
}
