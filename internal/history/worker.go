package history

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/link"
)

// A scope is a trial's part of a round.
type scope struct {
	round    *Round
	workload Workload
	// name is what the trial's lock, queue or the like is called.
	name string
}

func (s scope) failf(kind error, format string, args ...any) {
	s.round.failf(kind, s.name+": "+format, args...)
}

func (s scope) succeeded() { s.round.count(func(p *Progress) { p.Done[s.workload]++ }) }

// A worker is one goroutine of one client.
type worker struct {
	scope
	*rand.Rand
	client *member
	id     string
	values int
	// awake ends when the worker should stop. Its calls do not end with its
	// client's life, so that it is Close that has to end them.
	awake context.Context
}

// work repeats step until the faults or the client end.
func (s scope) work(m *member, role string, step func(*worker)) {
	w := &worker{scope: s, client: m, id: fmt.Sprintf("%s%d", role, m.serial)}
	w.Rand = rand.New(rand.NewPCG(s.round.fleet.options.Seed, uint64(crc32.ChecksumIEEE([]byte(s.name+w.id)))))
	s.round.workers.Go(func() {
		var stop context.CancelFunc
		w.awake, stop = context.WithCancel(s.round.working)
		defer stop()
		defer context.AfterFunc(m.life, stop)()
		for w.rest() {
			step(w)
		}
	})
}

func (w *worker) oneIn(n int) bool { return w.IntN(n) == 0 }

func (w *worker) upTo(d time.Duration) time.Duration { return time.Duration(1 + w.Int64N(int64(d))) }

func (w *worker) rest() bool { return link.Sleep(w.awake, w.upTo(2*w.round.fleet.options.Pause)) }

// linger is the time spent on a hold or an item. Now and then it outlasts a session.
func (w *worker) linger() {
	longest := w.round.fleet.options.Pause
	if w.oneIn(40) {
		longest = 3 * w.round.fleet.options.TTL / 2
	}
	link.Sleep(w.awake, w.upTo(longest))
}

// fresh returns a value that no other call in the trial does.
func (w *worker) fresh() string {
	w.values++
	return fmt.Sprintf("%s.%d", w.id, w.values)
}

// A span is when a call began and returned, by the round's clock.
type span struct{ call, ret int64 }

// call runs fn under a deadline that usually outlasts a lost session, and sometimes
// ends with the request in flight. An error that no fault explains fails the
// round, unless it is one of expected.
func (w *worker) call(fn func(context.Context) error, expected ...error) (span, error) {
	options := w.round.fleet.options
	timeout := 3 * options.TTL
	switch w.IntN(12) {
	case 0:
		timeout = w.upTo(3 * time.Millisecond)
	case 1:
		timeout = w.upTo(options.TTL / 4)
	}
	ctx, cancel := context.WithTimeout(w.round.working, timeout)
	defer cancel()
	when := span{call: w.round.tick()}
	err := fn(ctx)
	when.ret = w.round.tick()

	if ctx.Err() != nil {
		expected = append(expected, ctx.Err())
	}
	if w.client.life.Err() != nil {
		expected = append(expected, coord.ErrClosed)
	}
	if isUnknown(err) {
		expected = append(expected, coord.ErrLost)
	}
	if err != nil && !slices.ContainsFunc(expected, func(target error) bool { return errors.Is(err, target) }) {
		w.failf(ErrUnexpected, "%s: %v", w.client, err)
	}
	w.round.count(func(p *Progress) {
		if p.Calls++; isUnknown(err) {
			p.Unknown++
		}
	})
	return when, err
}

func isUnknown(err error) bool { return errors.Is(err, coord.ErrUnknownOutcome) }

// refused reports whether a write's error promises that it was not applied.
func refused(err error) bool { return err != nil && !isUnknown(err) }

// watch hands each item to see, until the round or the client ends.
func watch[T any](s scope, m *member, open func(context.Context) iter.Seq2[T, error], see func(T)) {
	r := s.round
	r.watchers.Go(func() {
		var last error
		for item, err := range open(r.watching) {
			if last = err; err == nil {
				see(item)
			}
		}
		if r.watching.Err() == nil && (m.life.Err() == nil || !errors.Is(last, coord.ErrClosed)) {
			s.failf(ErrUnexpected, "a watch of %s ended with: %v", m, last)
		}
	})
}
