package recipes

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// config keeps each key in a persistent node.
type config struct{ client *Client }

// Config implements coord.Client.
func (c *Client) Config() coord.ConfigWatch { return config{c} }

func (c config) keyQuery(key string) (backend.Query, error) {
	q, err := c.client.layout.Key(layout.CleanKey(key))
	q.Fresh = true
	return q, cmp.Or(c.client.err, err)
}

func (c config) dirQuery(dir string) (backend.Query, error) {
	q, err := c.client.layout.Dir(layout.CleanKey(dir))
	q.Fresh = true
	return q, cmp.Or(c.client.err, err)
}

func (c config) Get(ctx context.Context, key string) (coord.Entry, error) {
	q, err := c.keyQuery(key)
	entries, err := c.read(ctx, q, err)
	if err == nil && len(entries) == 0 {
		err = coord.ErrNotFound
	}
	if err != nil {
		return coord.Entry{}, failed("get config key", key, err)
	}
	return entries[0], nil
}

func (c config) List(ctx context.Context, dir string) ([]coord.Entry, error) {
	q, err := c.dirQuery(dir)
	entries, err := c.read(ctx, q, err)
	slices.SortFunc(entries, func(a, b coord.Entry) int { return strings.Compare(a.Key, b.Key) })
	return entries, failed("list config below", dir, err)
}

func (c config) read(ctx context.Context, q backend.Query, invalid error) ([]coord.Entry, error) {
	if invalid != nil {
		return nil, invalid
	}
	nodes, guard, err := c.client.link.Read(ctx, link.Data, q)
	if err != nil {
		return nil, err
	}
	entries := make([]coord.Entry, 0, len(nodes))
	for _, n := range nodes {
		if q.Depth == backend.Tree && !c.client.layout.IsKey(n) {
			continue
		}
		entry, err := c.client.layout.Entry(n, guard.Floor)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (c config) Watch(ctx context.Context, key string) iter.Seq2[coord.Event, error] {
	return func(yield func(coord.Event, error) bool) {
		q, err := c.keyQuery(key)
		err = c.client.follow(ctx, err, link.Data, q, func(changes []link.Change) error {
			if len(changes) == 0 { // only the first batch can be empty
				return flow.Emit(yield, coord.Event{Kind: coord.Deleted, Entry: coord.Entry{Key: layout.CleanKey(key)}})
			}
			event, err := c.event(changes[0])
			if err != nil {
				return err
			}
			return flow.Emit(yield, event)
		})
		flow.Finish(yield, failed("watch config key", key, err))
	}
}

func (c config) WatchTree(ctx context.Context, dir string) iter.Seq2[[]coord.Event, error] {
	return func(yield func([]coord.Event, error) bool) {
		q, err := c.dirQuery(dir)
		first, notKeys := true, map[string]bool{}
		err = c.client.follow(ctx, err, link.Data, q, func(changes []link.Change) error {
			events := make([]coord.Event, 0, len(changes))
			for _, change := range changes {
				if !c.asKeyChange(&change, notKeys) {
					continue
				}
				event, err := c.event(change)
				if err != nil {
					return err
				}
				events = append(events, event)
			}
			if len(events) == 0 && !first {
				return nil
			}
			first = false
			slices.SortFunc(events, func(a, b coord.Event) int { return strings.Compare(a.Key, b.Key) })
			return flow.Emit(yield, events)
		})
		flow.Finish(yield, failed("watch config below", dir, err))
	}
}

// asKeyChange is false for a change to another library's contender or instance,
// which it keeps in notKeys. A node that changes sides is created or deleted.
func (c config) asKeyChange(change *link.Change, notKeys map[string]bool) bool {
	exists := change.Kind != coord.Deleted
	was, is := change.Kind != coord.Created && !notKeys[change.Path], exists && c.client.layout.IsKey(change.Node)
	if delete(notKeys, change.Path); exists && !is {
		notKeys[change.Path] = true
	}
	switch {
	case !is:
		change.Kind = coord.Deleted
	case !was:
		change.Kind = coord.Created
	}
	return was || is
}

func (c config) event(change link.Change) (event coord.Event, err error) {
	if event.Kind = change.Kind; change.Kind == coord.Deleted {
		event.Key, err = c.client.layout.KeyOf(change.Path)
	} else {
		event.Entry, err = c.client.layout.Entry(change.Node, c.client.link.Guard().Floor)
	}
	return event, err
}
