package otelcoord

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/coordkit/coordkit/coord"
)

// A hold keeps the inner Hold's context, through which While finds it.
type hold struct {
	coord.Hold
	tenure tenure
}

func (s subject) newHold(ctx context.Context, inner coord.Hold) coord.Hold {
	trace.SpanFromContext(ctx).SetAttributes(tokenKey.Int64(inner.Token()))
	h := &hold{inner, tenure{subject: s, right: inner, began: time.Now()}}
	h.tenure.follow()
	return h
}

func (s subject) acquire(ctx context.Context, in metric.Float64Histogram, operation string, fn func(context.Context) (coord.Hold, error)) (coord.Hold, error) {
	return measure(ctx, s, in, operation, func(ctx context.Context) (coord.Hold, error) {
		inner, err := fn(ctx)
		if err != nil {
			return nil, err
		}
		return s.newHold(ctx, inner), nil
	})
}

func (h *hold) Release(ctx context.Context) error {
	return h.tenure.settle(ctx, "Release", h.Hold.Release)
}

type lock struct {
	coord.Lock
	subject
}

func (l lock) Acquire(ctx context.Context) (coord.Hold, error) {
	return l.acquire(ctx, l.waits, "Acquire", l.Lock.Acquire)
}

func (l lock) TryAcquire(ctx context.Context) (coord.Hold, error) {
	return l.acquire(ctx, l.calls, "TryAcquire", l.Lock.TryAcquire)
}

func (l lock) Contenders(ctx context.Context) ([]coord.Contender, error) {
	return call(ctx, l.subject, "Contenders", l.Lock.Contenders)
}

type rwLock struct {
	coord.RWLock
	read, write subject
}

func (l rwLock) Read() coord.Lock  { return lock{l.RWLock.Read(), l.read} }
func (l rwLock) Write() coord.Lock { return lock{l.RWLock.Write(), l.write} }

type election struct {
	coord.Election
	subject
}

func (e election) Campaign(ctx context.Context, value string) (coord.Hold, error) {
	return e.acquire(ctx, e.waits, "Campaign", func(ctx context.Context) (coord.Hold, error) { return e.Election.Campaign(ctx, value) })
}

func (e election) Leader(ctx context.Context) (coord.Leader, error) {
	return call(ctx, e.subject, "Leader", e.Election.Leader)
}

type turnQueue struct {
	coord.TurnQueue
	subject
}

func (q turnQueue) Join(ctx context.Context) (coord.Place, error) {
	inner, err := call(ctx, q.subject, "Join", q.TurnQueue.Join)
	if err != nil {
		return nil, err
	}
	return &place{Place: inner, subject: q.subject}, nil
}

type place struct {
	coord.Place
	subject
	granted sync.Once
	turn    coord.Hold
}

func (p *place) Ahead(ctx context.Context) (int, error) {
	return call(ctx, p.subject, "Ahead", p.Place.Ahead)
}

func (p *place) Wait(ctx context.Context) (coord.Hold, error) {
	return measure(ctx, p.subject, p.waits, "Wait", func(ctx context.Context) (coord.Hold, error) {
		inner, err := p.Place.Wait(ctx)
		if err != nil {
			return nil, err
		}
		p.granted.Do(func() { p.turn = p.newHold(ctx, inner) })
		return p.turn, nil
	})
}

func (p *place) Leave(ctx context.Context) error { return p.do(ctx, "Leave", p.Place.Leave) }
