package interop_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/foreign"
)

// A rival is one side's way to wait for the lock or the lead called name.
type rival struct {
	label  string
	reader bool
	take   func(name, id string) (release func() error, err error)
}

func (s *scene) ours(label string, acquire func(name, id string) (coord.Hold, error)) rival {
	return rival{label, label == "read", func(name, id string) (func() error, error) {
		hold, err := acquire(name, id)
		return func() error { return hold.Release(s.ctx) }, err
	}}
}

func (s *scene) lock(opts ...coord.LockOption) rival {
	return s.ours("lock", func(name, _ string) (coord.Hold, error) { return s.client.Lock(name, opts...).Acquire(s.ctx) })
}

func (s *scene) candidate(opts ...coord.LockOption) rival {
	return s.ours("candidate", func(name, id string) (coord.Hold, error) { return s.client.Election(name, opts...).Campaign(s.ctx, id) })
}

func (s *scene) reader() rival {
	return s.ours("read", func(name, _ string) (coord.Hold, error) { return s.client.RWLock(name).Read().Acquire(s.ctx) })
}

func (s *scene) writer() rival {
	return s.ours("write", func(name, _ string) (coord.Hold, error) { return s.client.RWLock(name).Write().Acquire(s.ctx) })
}

// everyLock is each of our ways to take a plain lock.
func (s *scene) everyLock() []rival {
	several := s.ours("locks", func(name, _ string) (coord.Hold, error) { return s.client.Locks(name+"-too", name).Acquire(s.ctx) })
	turn := s.ours("turn", func(name, _ string) (coord.Hold, error) {
		place, err := s.client.TurnQueue(name).Join(s.ctx)
		if err != nil {
			return nil, err
		}
		return place.Wait(s.ctx)
	})
	return []rival{s.lock(), s.lock(coord.Unfair()), s.lock(coord.Unfair()), several, turn}
}

func (s *scene) theirs(class foreign.Class) rival {
	return rival{"their-" + string(class), class == foreign.ReadLock, func(name, id string) (func() error, error) {
		holder, err := s.other.Acquire(s.ctx, class, s.prefix+name, id)
		return func() error { return holder.Release(s.ctx) }, err
	}}
}

// An attempt is a rival's call, which runs in the background.
type attempt struct {
	*scene
	rival
	done    chan struct{}
	release func() error
	err     error
}

func (s *scene) begin(r rival, name, id string) *attempt {
	a := &attempt{scene: s, rival: r, done: make(chan struct{})}
	s.tasks.Go(func() {
		defer close(a.done)
		a.release, a.err = r.take(name, id)
	})
	return a
}

func (s *scene) contenders(name string) []coord.Contender {
	s.Helper()
	return must(s.client.Lock(name).Contenders(s.ctx))(s)
}

// lineUp returns once the rival has its place at the end of the line.
func (s *scene) lineUp(r rival, name, id string) *attempt {
	s.Helper()
	before := len(s.contenders(name))
	a := s.begin(r, name, id)
	s.until(r.label+" is in line", func() bool {
		line := s.contenders(name)
		return len(line) == before+1 && !willLineUpAgain(line)
	})
	return a
}

// willLineUpAgain spots a candidate of ours that has just met a LeaderLatch.
func willLineUpAgain(line []coord.Contender) bool {
	return strings.Contains(line[len(line)-1].ID, "-latch--lock-") &&
		slices.ContainsFunc(line, func(c coord.Contender) bool { return strings.HasSuffix(c.ID[:len(c.ID)-10], "-latch-") })
}

func (a *attempt) result() error {
	a.Helper()
	receive(a.scene, a.label, a.done)
	return a.err
}

func (a *attempt) holds() *attempt {
	a.Helper()
	require.NoError(a, a.result())
	return a
}

func (a *attempt) leave() {
	a.Helper()
	require.NoError(a, a.holds().release())
}

func (a *attempt) stillWaits() {
	a.Helper()
	select {
	case <-a.done:
		a.Fatalf("%s went out of turn (error: %v)", a.label, a.err)
	default:
	}
}

// everyOrder calls test with each sequence of n rivals, and a name for it.
func everyOrder(n int, rivals []rival, test func(name string, order []rival)) {
	var extend func(name string, order []rival)
	extend = func(name string, order []rival) {
		if len(order) == n {
			test(name, order)
			return
		}
		for _, r := range rivals {
			extend(name+"."+r.label, append(slices.Clip(order), r))
		}
	}
	extend("order", nil)
}

// takeTurns lines the rivals up. They must then go in that order, neighbouring
// readers together. look is called at each turn with the IDs of those in line.
func (s *scene) takeTurns(name string, order []rival, look func(ids []string)) {
	s.Helper()
	var line []*attempt
	var ids []string
	for i, r := range order {
		ids = append(ids, fmt.Sprintf("%s-%d", r.label, i))
		line = append(line, s.lineUp(r, name, ids[i]))
		line[0].holds()
	}
	for len(line) > 0 {
		together := 1
		for together < len(line) && line[0].rival.reader && line[together].rival.reader {
			together++
		}
		for _, a := range line[:together] {
			a.holds()
		}
		for i, c := range s.contenders(name) {
			require.Equal(s, i < together, c.Holding, "%s in %s", ids[i], name)
		}
		if look != nil {
			look(ids)
		}
		for _, a := range line[together:] {
			a.stillWaits()
		}
		for _, a := range line[:together] {
			a.leave()
		}
		line, ids = line[together:], ids[together:]
		s.until("the holders have left", func() bool { return len(s.contenders(name)) == len(line) })
	}
}

// contend has all rivals take one lock over and over, and fails on any overlap.
func (s *scene) contend(name string, rounds int, rivals ...rival) {
	const writerWeight = 1000
	var inside atomic.Int64
	var all sync.WaitGroup
	for _, r := range rivals {
		weight := int64(writerWeight)
		if r.reader {
			weight = 1
		}
		all.Go(func() {
			for range rounds {
				release, err := r.take(name, r.label)
				if !assert.NoError(s, err, r.label) {
					return
				}
				others := inside.Add(weight) - weight
				assert.True(s, others == 0 || r.reader && others < writerWeight, "%s holds beside another", r.label)
				time.Sleep(3 * time.Millisecond) // the work under the lock: time for a rival to barge in
				inside.Add(-weight)
				assert.NoError(s, release(), r.label)
			}
		})
	}
	all.Wait()
	s.until("the line is empty", func() bool { return len(s.contenders(name)) == 0 })
}

// shareLock is what must hold between our lock and any library's.
func (s *scene) shareLock(name string, theirs rival) {
	everyOrder(3, []rival{s.lock(), theirs}, func(order string, rivals []rival) { s.takeTurns(name+order, rivals, nil) })

	holder := s.lineUp(theirs, name, "them").holds()
	for _, lock := range []coord.Lock{s.client.Lock(name), s.client.Lock(name, coord.Unfair()), s.client.Locks(name+"-too", name)} {
		_, err := lock.TryAcquire(s.ctx)
		require.ErrorIs(s, err, coord.ErrHeld)
	}
	holder.leave()

	s.contend(name, 12, append(s.everyLock(), theirs, theirs, theirs)...)
}

// shareElection does the same for elections. leader asks the other library.
func (s *scene) shareElection(name string, length int, theirs rival, leader func(name string) string) {
	everyOrder(length, []rival{s.candidate(), theirs}, func(order string, rivals []rival) {
		election := s.client.Election(name + order)
		observed := pull(s, election.Observe(s.ctx))
		s.takeTurns(name+order, rivals, func(ids []string) {
			require.Equal(s, ids[0], must(election.Leader(s.ctx))(s).Value, order)
			require.Equal(s, ids[0], leader(name+order), order)
			for observed().Value != ids[0] {
			}
		})
	})
	s.contend(name, 12, s.candidate(), s.candidate(), s.candidate(coord.Unfair()), theirs, theirs)
}

// shareTwoLocks has the other side take two locks one by one, as its libraries do,
// while our Locks waits for both.
func (s *scene) shareTwoLocks(a, b string, theirs rival) {
	first := s.lineUp(theirs, a, "them").holds()
	both := s.lineUp(s.ours("locks", func(_, _ string) (coord.Hold, error) { return s.client.Locks(a, b).Acquire(s.ctx) }), a, "")
	second := s.begin(theirs, b, "them").holds()
	first.leave()
	both.stillWaits()
	second.leave()
	both.leave()
}

// shareAdmin has an operator look at a mixed line, and evict the other side's holder.
func (s *scene) shareAdmin(name string, theirs rival) {
	admin := s.client.Admin()
	holder := s.lineUp(theirs, name, "them").holds()
	waiter := s.lineUp(s.lock(), name, "")
	lines := must(admin.Status(s.ctx, name))(s).Lines
	require.Equal(s, []coord.LineStatus{{Recipe: "lock", Name: name, Contenders: s.contenders(name)}}, lines)
	them, us := lines[0].Contenders[0], lines[0].Contenders[1]
	require.True(s, them.Holding)
	require.Equal(s, coord.Contender{ID: us.ID, Identity: ourIdentity}, us)

	require.NoError(s, admin.AskToRelease(s.ctx, them.ID))
	require.ErrorIs(s, admin.AskToRelease(s.ctx, us.ID), coord.ErrNotFound)
	require.Equal(s, lines[0].Contenders, s.contenders(name), "asking must change neither the line nor an identity")
	waiter.stillWaits()

	require.NoError(s, admin.Evict(s.ctx, them.ID))
	waiter.leave()
	require.ErrorIs(s, admin.Evict(s.ctx, them.ID), coord.ErrNotFound)
	_ = holder.release() // libraries differ on whether this is an error

	hold := must(s.client.Lock(name).Acquire(s.ctx))(s)
	id := s.contenders(name)[0].ID
	next := s.lineUp(theirs, name, "them")
	require.NoError(s, admin.AskToRelease(s.ctx, id))
	receive(s, "the request to release", coord.AskedToRelease(hold))
	require.NoError(s, hold.Context().Err())
	next.stillWaits()
	require.NoError(s, admin.Evict(s.ctx, id))
	receive(s, "the loss", hold.Context().Done())
	require.ErrorIs(s, hold.Release(s.ctx), coord.ErrLost)
	next.leave()
}

func (s *scene) requireCannotOrder(err error) {
	s.Helper()
	require.ErrorIs(s, err, coord.ErrInvalid)
	require.ErrorContains(s, err, "cannot order")
}
