package migrate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/internal/link"
	"github.com/coordkit/coordkit/recipes"
)

// A seat is one contender, in the line of one end or of both. It takes the source's
// half first, so the source's line decides the order and no two can deadlock. One
// goroutine moves it along as the phase changes.
type seat struct {
	line    *line
	value   string
	patient bool
	tenant  *tenant
	ctx     context.Context
	cancel  context.CancelCauseFunc
	// joined, granted and ended are closed as it comes that far.
	joined, granted, ended chan struct{}
	asked                  chan struct{}
	// released is signalled when its owner has stopped acting on it.
	released chan struct{}
	token    int64
	leaveErr error

	// Only the goroutine writes these, and it does so under mu.
	mu       sync.Mutex
	old, new half
	// last has the halves that it held when it ended.
	last []coord.Hold
}

// A half is the seat's part in one end.
type half struct {
	place coord.Place
	hold  coord.Hold
}

func (l *line) newSeat(value string, patient bool) *seat {
	s := &seat{
		line: l, value: value, patient: patient, tenant: l.client.enrol(),
		joined: make(chan struct{}), granted: make(chan struct{}), ended: make(chan struct{}), asked: make(chan struct{}),
		released: make(chan struct{}, 1),
	}
	s.ctx, s.cancel = l.client.newRight()
	l.client.spawn(s.run)
	return s
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func closeOnce(c chan struct{}) {
	if !isClosed(c) {
		close(c)
	}
}

func (s *seat) run() {
	defer close(s.ended)
	defer s.tenant.leave()
	c := s.line.client
	for s.ctx.Err() == nil {
		v := c.view()
		ctx, stop := flow.Either(s.ctx, v.changed)
		err := s.step(ctx, v)
		if errors.Is(err, link.ErrPaused) {
			<-ctx.Done()
		}
		if err != nil && ctx.Err() == nil && v.changed.Err() == nil {
			s.failed(ctx, err)
		}
		stop()
	}
	last := s.holds()
	s.mu.Lock()
	s.last = last
	s.mu.Unlock()
	s.letOwnerStop()
	// The destination's half goes first, so that the successor does not wait for it.
	err := errors.Join(s.drop(c.ctx, &s.new), s.dropOld())
	if c.ctx.Err() == nil { // Close takes the nodes with it
		s.leaveErr = err
	}
}

// letOwnerStop keeps the source's half of a lost Hold for the margin that a lost
// session gives. A rival that knows only the source waits for nothing else.
func (s *seat) letOwnerStop() {
	c := s.line.client
	if !isClosed(s.granted) || !errors.Is(context.Cause(s.ctx), coord.ErrLost) || s.old.hold == nil || c.live.Err() != nil {
		return
	}
	select {
	case <-time.After(backend.Margin(c.ttl)):
	case <-s.old.hold.Context().Done():
	case <-s.released:
	}
}

// failed keeps a Hold that cannot get its second half. The client then does not
// acknowledge the phase, and the operator can roll back.
func (s *seat) failed(ctx context.Context, err error) {
	c := s.line.client
	switch {
	case c.done.Err() != nil && errors.Is(err, coord.ErrClosed): // the source has just been closed
	case isClosed(s.granted) && s.new.hold == nil && c.done.Err() == nil:
		c.logger.Warn("a Hold could not be taken in the destination", "error", err)
		_ = s.drop(ctx, &s.new)
		link.Sleep(ctx, c.ttl/10)
	default:
		s.cancel(err)
	}
}

// step does the next thing that the view asks for.
func (s *seat) step(ctx context.Context, v view) error {
	granted := isClosed(s.granted)
	switch {
	case v.done && granted && s.new.hold == nil: // its session was not counted
		return coord.ErrLost
	case v.phase == Old && s.new.place != nil:
		_ = s.drop(cancelled, &s.new)
		return nil
	case v.done && s.old.place != nil, v.phase == New && s.old.place != nil && s.new.place != nil && (!granted || s.new.hold != nil):
		// Each waiter thus moves up as the one ahead has a place in the destination,
		// and the line arrives there in its order.
		_ = s.drop(cancelled, &s.old)
		return nil
	}
	if !granted && (v.phase != New || s.new.place != nil) {
		s.tenant.settle(v) // it looks at the phase again before it is granted
	}
	if needsOld := !v.done && (v.phase != New || s.new.place == nil); needsOld && s.old.hold == nil {
		if s.old.place == nil {
			var stop func()
			ctx, stop = s.untilNextStep(v)
			defer stop()
		}
		return s.advance(ctx, &s.old, v.from, s.line.first, 0)
	}
	if v.phase != Old && s.new.hold == nil {
		return s.advanceNew(ctx, v)
	}
	if !granted {
		if s.token = s.holds()[0].Token(); s.new.hold != nil {
			s.token = s.new.hold.Token()
		}
		if s.check(); s.ctx.Err() == nil {
			close(s.granted)
		}
	}
	s.tenant.settle(v)
	s.rest(ctx)
	return nil
}

// untilNextStep outlasts a view that changes only by a new session. A join that is
// cut short loses its place, and leaves a node ahead of the next try for a moment.
func (s *seat) untilNextStep(v view) (context.Context, func()) {
	c := s.line.client
	ctx, cancel := context.WithCancel(s.ctx)
	c.spawn(func() {
		defer cancel()
		for now := v; now.rev == v.rev && now.live == v.live && now.done == v.done; now = c.view() {
			if c.await(ctx, now) != nil {
				return
			}
		}
	})
	return ctx, cancel
}

func (s *seat) advanceNew(ctx context.Context, v view) error {
	switch {
	case v.mismatch != nil:
		return v.mismatch
	case v.to == nil:
		return link.ErrPaused
	case v.phase != Both && v.phase != Sealed && !v.live && s.new.place == nil:
		// The source's token may be above the floor, so it must not be kept.
		return link.ErrPaused
	case s.old.hold == nil:
		return s.advance(ctx, &s.new, v.to, s.line.first, 0)
	}
	return s.advance(ctx, &s.new, v.to, s.line.second, s.old.hold.Token())
}

// advance joins a line, or waits in it.
func (s *seat) advance(ctx context.Context, h *half, end *recipes.Client, recipe *handle[any], oldToken int64) error {
	if h.place == nil {
		place, err := end.Internals().Enter(ctx, recipe.on(end), s.value, s.patient || isClosed(s.granted), oldToken)
		if err == nil {
			s.set(h, half{place: place})
			closeOnce(s.joined)
		}
		return err
	}
	hold, err := h.place.Wait(ctx)
	if err == nil {
		s.set(h, half{h.place, hold})
		context.AfterFunc(hold.Context(), s.check)
	}
	return err
}

func (s *seat) set(h *half, to half) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*h = to
}

var cancelled = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// drop leaves one line. With an ended context it does so in the background.
func (s *seat) drop(ctx context.Context, h *half) error {
	place := h.place
	if place == nil {
		return nil
	}
	s.set(h, half{})
	return place.Leave(ctx)
}

// dropOld does not wait for a source that is out of use.
func (s *seat) dropOld() error {
	c := s.line.client
	ctx, stop := flow.Either(c.ctx, c.done)
	defer stop()
	if err := s.drop(ctx, &s.old); c.done.Err() == nil {
		return err
	}
	return nil
}

// holds lists the halves that have been granted, the source's first.
func (s *seat) holds() (holds []coord.Hold) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last != nil {
		return slices.Clone(s.last)
	}
	for _, h := range []half{s.old, s.new} {
		if h.hold != nil {
			holds = append(holds, h.hold)
		}
	}
	return holds
}

// check loses the seat if it has lost a half that still counts.
func (s *seat) check() {
	s.mu.Lock()
	oldLost := s.old.hold != nil && s.old.hold.Context().Err() != nil
	newLost := s.new.hold != nil && s.new.hold.Context().Err() != nil
	hasNew := s.new.hold != nil
	s.mu.Unlock()
	if newLost || oldLost && (!hasNew || s.line.client.view().phase != New) {
		s.cancel(coord.ErrLost)
	}
}

// rest passes on a request to give up until ctx ends.
func (s *seat) rest(ctx context.Context) {
	var asked [2]<-chan struct{}
	for i, hold := range s.holds() {
		asked[i] = coord.AskedToRelease(hold)
	}
	select {
	case <-asked[0]:
		closeOnce(s.asked)
	case <-asked[1]:
		closeOnce(s.asked)
	case <-ctx.Done():
	}
	<-ctx.Done()
}

// reach waits for one of the seat's milestones, and prefers the seat's end.
func (s *seat) reach(ctx context.Context, milestone <-chan struct{}) error {
	select {
	case <-milestone:
	case <-s.ctx.Done():
	case <-ctx.Done():
		return ctx.Err()
	}
	return context.Cause(s.ctx)
}
