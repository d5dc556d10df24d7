package migrate

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/recipes"
)

// registry reads both ends as one set.
type registry struct{ client *Client }

// Registry implements coord.Client.
func (c *Client) Registry() coord.Registry { return registry{c} }

func (r registry) on(end *recipes.Client) coord.Registry { return r.client.in(end).Registry() }

// gather asks each end that is in use, and keeps the first of equal answers.
func gather[T any](ctx context.Context, c *Client, compare func(a, b T) int, list func(context.Context, *recipes.Client) ([]T, error)) (all []T, err error) {
	err = c.ask(ctx, func(ctx context.Context, v view) error {
		var lists [][]T
		for _, end := range v.inUse() {
			some, err := list(ctx, end)
			if err != nil {
				return err
			}
			lists = append(lists, some)
		}
		all = union(compare, lists...)
		return nil
	})
	return all, err
}

func union[T any](compare func(a, b T) int, lists ...[]T) []T {
	all := append([]T{}, slices.Concat(lists...)...)
	slices.SortStableFunc(all, compare)
	return slices.CompactFunc(all, func(a, b T) bool { return compare(a, b) == 0 })
}

func byID(a, b coord.Instance) int { return strings.Compare(a.ID, b.ID) }

func (r registry) Instances(ctx context.Context, service string) ([]coord.Instance, error) {
	return gather(ctx, r.client, byID, func(ctx context.Context, end *recipes.Client) ([]coord.Instance, error) {
		return r.on(end).Instances(ctx, service)
	})
}

func (r registry) Services(ctx context.Context) ([]string, error) {
	return gather(ctx, r.client, strings.Compare, func(ctx context.Context, end *recipes.Client) ([]string, error) {
		return r.on(end).Services(ctx)
	})
}

func (r registry) Watch(ctx context.Context, service string) iter.Seq2[[]coord.Instance, error] {
	return func(yield func([]coord.Instance, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		w := &serviceWatch{registry: r, service: service, reports: make(chan report), sets: map[*recipes.Client][]coord.Instance{}}
		defer w.pumps.Wait()
		defer cancel()
		flow.Finish(yield, w.run(ctx, yield))
	}
}

// A serviceWatch merges a watch on each end.
type serviceWatch struct {
	registry
	service string
	pumps   sync.WaitGroup
	reports chan report
	// sets has each watched end's latest, or nil before its first.
	sets map[*recipes.Client][]coord.Instance
	last []coord.Instance
}

type report struct {
	end       *recipes.Client
	instances []coord.Instance
	err       error
}

func (w *serviceWatch) run(ctx context.Context, yield func([]coord.Instance, error) bool) error {
	c := w.client
	for {
		v := c.view()
		if merged, ready := w.merge(ctx, v); ready && (w.last == nil || !slices.EqualFunc(merged, w.last, sameInstance)) {
			if w.last = merged; !yield(slices.Clone(merged), nil) {
				return nil
			}
		}
		select {
		case r := <-w.reports:
			if r.err == nil {
				w.sets[r.end] = r.instances
			} else if r.end != v.from || c.done.Err() == nil {
				return r.err
			}
		case <-v.changed.Done():
		case <-ctx.Done():
		}
		if err := cmp.Or(context.Cause(c.ctx), ctx.Err()); err != nil {
			return err
		}
	}
}

// merge starts the watches that are missing. The end that has every instance must
// have answered, so that a change of phase never reads as a removal.
func (w *serviceWatch) merge(ctx context.Context, v view) (merged []coord.Instance, ready bool) {
	ends := v.inUse()
	var lists [][]coord.Instance
	for _, end := range ends {
		if _, watched := w.sets[end]; !watched {
			w.sets[end] = nil
			w.pumps.Go(func() { w.pump(ctx, end) })
		}
		lists = append(lists, w.sets[end])
	}
	ready = lists[0] != nil && (!v.live || lists[len(lists)-1] != nil)
	if len(lists) == 2 && v.phase != New {
		// Updates reach the source first. The destination may keep an instance listed,
		// but must not take it back to an earlier state.
		kept := slices.DeleteFunc(slices.Clone(w.last), func(inst coord.Instance) bool {
			_, listed := slices.BinarySearchFunc(lists[1], inst, byID)
			return !listed
		})
		lists = slices.Insert(lists, 1, kept)
	}
	return union(byID, lists...), ready
}

func (w *serviceWatch) pump(ctx context.Context, end *recipes.Client) {
	for instances, err := range w.on(end).Watch(ctx, w.service) {
		select {
		case w.reports <- report{end, instances, err}:
		case <-ctx.Done():
			return
		}
	}
}

func sameInstance(a, b coord.Instance) bool {
	return a.ID == b.ID && a.Addr == b.Addr && maps.Equal(a.Meta, b.Meta)
}
