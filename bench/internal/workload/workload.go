// Package workload has the jobs that are timed. Each is written once, over
// [Client], so that coordkit and its peers do the same work and pass the same checks.
package workload

import (
	"context"
	"errors"
	"sync"
	"time"
)

// A Client is one connection of a library. Clients of one [Dial] share their names.
type Client interface {
	// Lock and Election return one contender, for one goroutine.
	Lock(ctx context.Context, name string) (Acquire, error)
	Election(ctx context.Context, name string) (Acquire, error)
	// Contenders counts those who hold or wait for a lock.
	Contenders(ctx context.Context, name string) (int, error)
	// IDs returns a source of IDs, each above all that were returned before its call.
	IDs(ctx context.Context) (func(context.Context) (int64, error), error)
	Queue(ctx context.Context) (Queue, error)
	// Set writes the one config key, and Watch reports its values, the present one first.
	Set(ctx context.Context, value []byte) error
	Watch(ctx context.Context, seen func(value []byte)) error
	// Close also ends the calls that take no notice of their context.
	Close() error
}

// A Bulk client can do the store's work for many locks in one transaction each way,
// which shows the most that grouping callers could reach.
type Bulk interface {
	// Locks takes the locks "0" to n-1, which nobody else wants.
	Locks(ctx context.Context, n int) (Acquire, error)
}

// Acquire waits for a lock or for leadership.
type Acquire func(context.Context) (Release, error)

// Release undoes an [Acquire].
type Release func(context.Context) error

// A Queue is shared by a client's goroutines.
type Queue interface {
	Put(ctx context.Context, body []byte) error
	// Fill puts bodies by the quickest means.
	Fill(ctx context.Context, bodies [][]byte) error
	// Consume removes from 1 to n items for good.
	Consume(ctx context.Context, n int) ([][]byte, error)
	Len(ctx context.Context) (int, error)
}

// Dial opens a connection.
type Dial func(context.Context) (Client, error)

// A Job is a workload with its sizes.
type Job struct {
	Kind Kind
	// Workers are spread over Clients.
	Clients, Workers int
	// Batch is the most items or locks that a worker deals with at once.
	Batch int
	// Gated has a client's workers wait in the process, so that only one of them
	// at a time contends for the lock in the store.
	Gated bool
}

// Kind says what a Job's workers do.
type Kind string

// The kinds of Job.
const (
	OwnLocks   Kind = "own-locks"   // each takes and releases a lock that nobody else wants
	HandOffs   Kind = "hand-offs"   // all want one lock
	SharedLock Kind = "shared-lock" // all want one lock, and so does a rival on one more client
	IDs        Kind = "ids"
	Puts       Kind = "puts"
	Takes      Kind = "takes"
	Watch      Kind = "watch"    // one client writes a key that another watches
	Failover   Kind = "failover" // one client resigns while another waits
)

// IsLatency reports whether a turn's rate is the inverse of its median delay.
func (k Kind) IsLatency() bool { return k == Watch || k == Failover }

// A Trial is a Job that is set up and rests between its turns.
type Trial interface {
	// Turn works for about d, and returns the operations a second.
	Turn(ctx context.Context, d time.Duration) (float64, error)
	// Verify checks the outcome of all turns.
	Verify(ctx context.Context) error
	Close() error
}

// A trial's functions are filled in by its Kind's setup.
type trial struct {
	Job
	*crew
	clients []Client
	turn    func(context.Context, time.Duration) (float64, error)
	verify  func(context.Context) error
}

var setups = map[Kind]func(context.Context, *trial) error{
	OwnLocks: ownLocks, HandOffs: oneLock, SharedLock: oneLock, IDs: ids,
	Puts: puts, Takes: takes, Watch: watch, Failover: failover,
}

// Start connects and sets the job up.
func Start(ctx context.Context, job Job, dial Dial) (Trial, error) {
	t := &trial{Job: job, crew: newCrew(ctx), clients: make([]Client, job.Clients)}
	t.turn, t.verify = t.work, func(context.Context) error { return nil }
	if job.Kind == SharedLock {
		t.clients = append(t.clients, nil)
	}
	err := Each(len(t.clients), func(i int) error {
		client, err := dial(ctx)
		if err == nil {
			t.clients[i] = client
		}
		return err
	})
	if err == nil {
		err = setups[job.Kind](ctx, t)
	}
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (t *trial) clientOf(worker int) Client { return t.clients[worker%t.Clients] }

func (t *trial) Turn(ctx context.Context, d time.Duration) (float64, error) { return t.turn(ctx, d) }

func (t *trial) Verify(ctx context.Context) error {
	if err := context.Cause(t.ctx); err != nil {
		return err
	}
	return t.verify(ctx)
}

func (t *trial) Close() error {
	t.stop(nil)
	err := Each(len(t.clients), func(i int) error {
		if t.clients[i] == nil {
			return nil
		}
		return t.clients[i].Close()
	})
	ended := make(chan struct{})
	go func() {
		t.goroutines.Wait()
		close(ended)
	}()
	select {
	case <-ended:
		return err
	case <-time.After(5 * time.Second):
		return ErrStuck
	}
}

// ErrStuck means that some workers were still in a call after their clients were closed.
var ErrStuck = errors.New("workers are stuck after Close")

// Each calls fn with 0 to n-1, all at once, and returns the first error.
func Each(n int, fn func(i int) error) (first error) {
	var wg sync.WaitGroup
	var once sync.Once
	for i := range n {
		wg.Go(func() {
			if err := fn(i); err != nil {
				once.Do(func() { first = err })
			}
		})
	}
	wg.Wait()
	return first
}
