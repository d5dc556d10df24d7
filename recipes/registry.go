package recipes

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// registry keeps each instance in an ephemeral child of its service.
type registry struct{ client *Client }

// Registry implements coord.Client.
func (c *Client) Registry() coord.Registry { return registry{c} }

func (r registry) service(name string) (layout.Service, error) {
	service, err := r.client.layout.Service(name)
	return service, cmp.Or(r.client.err, err)
}

func instanceOf(service layout.Service, n backend.Node) (coord.Instance, error) {
	record, err := service.Decode(n)
	return coord.Instance{ID: record.ID, Addr: record.Addr, Meta: record.Meta}, err
}

func byID(a, b coord.Instance) int { return strings.Compare(a.ID, b.ID) }

func (r registry) Instances(ctx context.Context, name string) ([]coord.Instance, error) {
	instances, err := r.instances(ctx, name)
	return instances, failed("list service", name, err)
}

func (r registry) instances(ctx context.Context, name string) ([]coord.Instance, error) {
	service, err := r.service(name)
	if err != nil {
		return nil, err
	}
	q := service.Query()
	q.Fresh = true
	nodes, _, err := r.client.link.Read(ctx, link.Presence, q)
	if err != nil {
		return nil, err
	}
	nodes = slices.DeleteFunc(nodes, service.Ignores)
	instances := make([]coord.Instance, len(nodes))
	for i, n := range nodes {
		if instances[i], err = instanceOf(service, n); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(instances, byID)
	return instances, nil
}

func (r registry) Services(ctx context.Context) ([]string, error) {
	q, err := r.client.layout.AllServices()
	q.Fresh = true
	var nodes []backend.Node
	if err = cmp.Or(r.client.err, err); err == nil {
		nodes, _, err = r.client.link.Read(ctx, link.Presence, q)
	}
	if err != nil {
		return nil, failed("list the services in", r.client.link.String(), err)
	}
	names := map[string]bool{}
	for _, n := range nodes {
		if name, ok := r.client.layout.ServiceOf(n); ok {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names)), nil
}

func (r registry) Watch(ctx context.Context, name string) iter.Seq2[[]coord.Instance, error] {
	return func(yield func([]coord.Instance, error) bool) {
		service, err := r.service(name)
		if err == nil {
			err = r.watch(ctx, &roster{service: service, missing: map[string]time.Time{}}, yield)
		}
		flow.Finish(yield, failed("watch service", name, err))
	}
}

func (r registry) watch(ctx context.Context, set *roster, yield func([]coord.Instance, error) bool) error {
	l := r.client.link
	sub := l.Subscribe(link.Presence, set.service.Query(), nil)
	defer sub.Close()
	for first := true; ; first = false {
		changes, err := set.await(ctx, sub)
		if err != nil {
			return err
		}
		// What cut us off may have cut off the instances too: let them heal.
		changed, err := set.apply(changes, l.Reconnected().Add(l.TTL))
		if err == nil && (changed || first) {
			err = flow.Emit(yield, append([]coord.Instance{}, set.instances...))
		}
		if err != nil {
			return err
		}
	}
}

// A roster is the set of instances that a watch reports.
type roster struct {
	service   layout.Service
	instances []coord.Instance
	// missing has the IDs whose nodes are gone, and when to report that.
	missing map[string]time.Time
}

// await returns no changes when a removal falls due.
func (r *roster) await(ctx context.Context, sub *link.Subscription) ([]link.Change, error) {
	if len(r.missing) == 0 {
		return sub.Next(ctx)
	}
	until, cancel := context.WithDeadline(ctx, slices.MinFunc(slices.Collect(maps.Values(r.missing)), time.Time.Compare))
	defer cancel()
	changes, err := sub.Next(until)
	if errors.Is(err, context.DeadlineExceeded) {
		err = ctx.Err()
	}
	return changes, err
}

func (r *roster) apply(changes []link.Change, trustRemovals time.Time) (changed bool, err error) {
	var added []coord.Instance
	for _, change := range changes {
		if change.Kind == coord.Deleted || r.service.Ignores(change.Node) {
			id, _ := r.service.IDOf(change.Path)
			r.missing[id] = trustRemovals
			continue
		}
		inst, err := instanceOf(r.service, change.Node)
		if err != nil {
			return false, err
		}
		delete(r.missing, inst.ID)
		at, found := slices.BinarySearchFunc(r.instances, inst, byID)
		if !found {
			added = append(added, inst)
		} else if old := r.instances[at]; old.Addr != inst.Addr || !maps.Equal(old.Meta, inst.Meta) {
			r.instances[at], changed = inst, true
		}
	}
	if len(added) > 0 {
		r.instances, changed = append(r.instances, added...), true
		slices.SortFunc(r.instances, byID)
	}
	if now := time.Now(); len(r.missing) > 0 {
		r.instances = slices.DeleteFunc(r.instances, func(inst coord.Instance) bool {
			due, missing := r.missing[inst.ID]
			gone := missing && !now.Before(due)
			changed = changed || gone
			return gone
		})
		maps.DeleteFunc(r.missing, func(_ string, due time.Time) bool { return !now.Before(due) })
	}
	return changed, nil
}
