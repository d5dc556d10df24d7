// Package migrate moves a running system from one store to another, with no
// downtime and never two holders of one lock.
//
// Programs use a [Client], which coordkit.Open returns for a migrate:// URL. It
// works on one store or both, as the migration's phase says. An [Operator], which
// coordctl migrate wraps, takes the steps. docs/migration.md has the runbook and
// says why the steps are safe.
package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
	"github.com/coordkit/coordkit/recipes"
)

// Phase is how far a migration has come.
type Phase = link.Phase

// The phases, in order. Sealed lasts only a moment.
const (
	Old      = link.Old
	Both     = link.Both
	Sealed   = link.Sealed
	Switched = link.Switched
	New      = link.New
)

// An End is the source or the destination of a migration.
type End struct {
	Store  backend.Store
	Config recipes.Config
}

// A side is an End, and its client once it has been reached.
type side struct {
	End
	layout layout.Layout
	// The pair's mutex guards these. err is that of the last attempt.
	client *recipes.Client
	err    error
}

func (s *side) String() string { return s.Store.String() + s.layout.Root }

// A pair keeps both ends open and tells when the phase may have changed.
type pair struct {
	from, to   side
	ttl        time.Duration
	logger     *slog.Logger
	isOperator bool
	ctx        context.Context
	cancel     context.CancelCauseFunc
	// live ends when the data has moved, and done when the source is out of use.
	// Neither is ever taken back.
	live, done           context.Context
	markLive, markDone   context.CancelFunc
	mu                   sync.Mutex
	changed              context.Context
	announceChangeLocked context.CancelFunc
	crew                 *flow.Crew
}

func openPair(ctx context.Context, from, to End, isOperator bool) (*pair, error) {
	p := &pair{from: side{End: from}, to: side{End: to}, isOperator: isOperator, crew: flow.NewCrew()}
	p.ttl = cmp.Or(from.Config.TTL, recipes.DefaultTTL)
	p.logger = cmp.Or(from.Config.Logger, slog.New(slog.DiscardHandler))
	for _, s := range []*side{&p.from, &p.to} {
		var err error
		if s.layout, err = layout.New(s.Config.Root, layout.Dialect(s.Config.Layout)); err != nil {
			return nil, err
		}
	}
	if p.from.layout.Dialect == layout.Own && p.to.layout.Dialect != layout.Own {
		return nil, fmt.Errorf("%w: layout=%s has no room for all that the default layout stores", coord.ErrInvalid, to.Config.Layout)
	}
	p.ctx, p.cancel = context.WithCancelCause(context.Background())
	p.live, p.markLive = context.WithCancel(context.Background())
	p.done, p.markDone = context.WithCancel(context.Background())
	p.changed, p.announceChangeLocked = context.WithCancel(p.ctx)
	p.spawn(func() { p.keep(&p.from, p.admitToSource) })
	p.spawn(func() { p.keep(&p.to, p.admitToDestination) })
	if err := p.awaitOpen(ctx); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// spawn starts a goroutine that close waits for.
func (p *pair) spawn(fn func()) { p.crew.Go(fn) }

// newRight is the context of a Hold, a delivery or a registration. A half can end of
// Close before this context does, and must not give it another cause.
func (p *pair) newRight() (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(p.ctx)
	return ctx, func(cause error) { cancel(cmp.Or(context.Cause(p.ctx), cause)) }
}

func (p *pair) close() {
	p.mu.Lock()
	p.cancel(coord.ErrClosed)
	p.mu.Unlock()
	p.crew.Wait()
}

func (p *pair) announce(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.announceChangeLocked()
	p.changed, p.announceChangeLocked = context.WithCancel(p.ctx)
}

// keep opens one side, announces each of its sessions and guards, and closes it.
func (p *pair) keep(s *side, policy link.Policy) {
	ctx := p.ctx
	if s == &p.from {
		var stop func()
		ctx, stop = flow.Either(ctx, p.done)
		defer stop()
	}
	var client *recipes.Client
	for client == nil {
		var err error
		client, err = recipes.NewMigrating(ctx, s.Store, s.Config, p.untilClosed(policy), p.isOperator)
		p.announce(func() { s.client, s.err = client, err })
		if err != nil && !link.Sleep(ctx, p.ttl/10) {
			return
		}
	}
	defer client.Close()
	for ctx.Err() == nil {
		_ = client.Internals().Link.Do(ctx, link.Presence, func(session *link.Session, g *link.Guard) error {
			p.announce(func() {})
			p.view() // it notices live and done
			select {
			case <-g.Stale():
			case <-session.Context().Done():
			case <-ctx.Done():
			}
			return link.ErrAgain
		})
		link.Sleep(ctx, p.ttl/10) // the calls themselves report why it was refused
	}
}

// untilClosed covers the moment between Close and each side's own. A caller who has
// seen a Hold end of Close must not get another call through.
func (p *pair) untilClosed(policy link.Policy) link.Policy {
	return func(m link.Migration, access link.Access) error {
		return cmp.Or(context.Cause(p.ctx), policy(m, access))
	}
}

// phaseOf takes a root whose last migration brought it here for a fresh source.
func phaseOf(source link.Migration) Phase {
	if source.PeerID == "" || source.Destination {
		return Old
	}
	return source.Phase
}

func isLive(destination link.Migration) bool {
	return destination.Destination && (destination.Phase == Switched || destination.Phase == New)
}

// admitToSource runs inside each write, by way of the guard that the write checks,
// so no client acts on a phase that it merely remembers.
func (p *pair) admitToSource(m link.Migration, access link.Access) error {
	switch phase := phaseOf(m); {
	case m.Destination:
		return link.AdmitPlain(m)
	case p.isOperator:
	case access == link.Data && phase != Old && phase != Both, access == link.Joining && phase == Sealed:
		return link.ErrPaused
	}
	return nil
}

func (p *pair) admitToDestination(m link.Migration, _ link.Access) error {
	if m.Destination {
		return nil
	}
	return link.AdmitPlain(m) // it may have become the source of a later migration
}

// destinationGrace is how long Open waits for a destination that is not needed yet.
const destinationGrace = 2 * time.Second

// awaitOpen returns once the ends that the phase needs have been reached. An
// operator needs only the source, to be able to roll back.
func (p *pair) awaitOpen(ctx context.Context) error {
	grace, graceOver := time.After(min(destinationGrace, p.ttl)), false
	for {
		v := p.view()
		p.mu.Lock()
		fromErr, toErr := p.from.err, p.to.err
		p.mu.Unlock()
		needed := v.phase != Old && !p.isOperator
		toSettled := v.to != nil || v.mismatch != nil || toErr != nil
		switch {
		case v.changed.Err() != nil:
			continue
		case v.done:
			return nil
		case fromErr != nil && toSettled:
			return fromErr
		case v.from == nil:
		case v.mismatch != nil && (needed || v.phase == Old):
			return v.mismatch
		case toErr != nil && (needed || errors.Is(toErr, coord.ErrInvalid)):
			return toErr
		case toSettled || graceOver && !needed:
			return nil
		}
		select {
		case <-v.changed.Done():
		case <-grace:
			graceOver = true
		case <-ctx.Done():
			return fmt.Errorf("open the migration from %s to %s: %w", &p.from, &p.to, errors.Join(ctx.Err(), fromErr, toErr))
		}
	}
}

// await waits for a later view than v.
func (p *pair) await(ctx context.Context, v view) error {
	select {
	case <-v.changed.Done():
	case <-ctx.Done():
	}
	return cmp.Or(context.Cause(p.ctx), ctx.Err())
}

// destination waits until the destination has been reached.
func (p *pair) destination(ctx context.Context) (*recipes.Client, error) {
	for {
		v := p.view()
		if v.to != nil || v.mismatch != nil {
			return v.to, v.mismatch
		}
		p.mu.Lock()
		lastErr := p.to.err
		p.mu.Unlock()
		if lastErr != nil && p.isOperator {
			return nil, lastErr
		}
		if err := p.await(ctx, v); err != nil {
			return nil, err
		}
	}
}
