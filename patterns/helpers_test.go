// The contract and fault cases are in coordtest, where every backend runs them. These
// tests need exact control of time and of the order of events.
package patterns_test

import (
	"context"
	"iter"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func simulate(t *testing.T, test func(*testing.T, *coordtest.Sim)) {
	synctest.Test(t, func(t *testing.T) {
		sim := coordtest.NewSim()
		defer sim.Close()
		test(t, sim)
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

// begin returns once the call has ended or waits.
func begin(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	synctest.Wait()
	return result
}

// A spy sees the Sets, watches and terms of a client and of its spaces.
type spy struct {
	coord.Client
	// onSet is called in place of each Set.
	onSet func(set func() error) error
	// Watches stand still until thawed is closed, and then give the present state.
	thawed chan struct{}
	// onTerm may replace each Hold that Campaign gives.
	onTerm func(coord.Hold) coord.Hold
}

// thaw first lets all changes reach the client, so that they are merged.
func (s spy) thaw() {
	synctest.Wait()
	close(s.thawed)
}

func (s spy) Space(name string) coord.Client {
	s.Client = s.Client.Space(name)
	return s
}

func (s spy) Config() coord.ConfigWatch { return spiedConfig{s.Client.Config(), s} }

func (s spy) Election(name string, opts ...coord.LockOption) coord.Election {
	return spiedElection{s.Client.Election(name, opts...), s}
}

type spiedConfig struct {
	coord.ConfigWatch
	spy spy
}

func (c spiedConfig) Set(ctx context.Context, key string, value []byte, conds ...coord.Condition) (version int64, err error) {
	set := func() (err error) {
		version, err = c.ConfigWatch.Set(ctx, key, value, conds...)
		return err
	}
	if c.spy.onSet == nil {
		err = set()
	} else {
		err = c.spy.onSet(set)
	}
	return version, err
}

// Watch yields the first state at once, and merges all changes before the thaw.
func (c spiedConfig) Watch(ctx context.Context, key string) iter.Seq2[coord.Event, error] {
	return func(yield func(coord.Event, error) bool) {
		for event, err := range c.ConfigWatch.Watch(ctx, key) {
			if !yield(event, err) {
				return
			}
			if c.spy.thawed != nil {
				select {
				case <-c.spy.thawed:
				case <-ctx.Done():
				}
			}
		}
	}
}

type spiedElection struct {
	coord.Election
	spy spy
}

func (e spiedElection) Campaign(ctx context.Context, value string) (coord.Hold, error) {
	hold, err := e.Election.Campaign(ctx, value)
	if err == nil && e.spy.onTerm != nil {
		hold = e.spy.onTerm(hold)
	}
	return hold, err
}
