package migrate

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/recipes"
)

type config struct{ client *Client }

// Config implements coord.Client.
func (c *Client) Config() coord.ConfigWatch { return config{c} }

func (c config) on(end *recipes.Client) coord.ConfigWatch { return c.client.in(end).Config() }

func (c config) Get(ctx context.Context, key string) (entry coord.Entry, err error) {
	err = c.client.read(ctx, func(ctx context.Context, end *recipes.Client) (err error) {
		entry, err = c.on(end).Get(ctx, key)
		return err
	})
	return entry, err
}

func (c config) List(ctx context.Context, dir string) (entries []coord.Entry, err error) {
	err = c.client.read(ctx, func(ctx context.Context, end *recipes.Client) (err error) {
		entries, err = c.on(end).List(ctx, dir)
		return err
	})
	return entries, err
}

func (c config) Set(ctx context.Context, key string, value []byte, conds ...coord.Condition) (version int64, err error) {
	err = c.client.write(ctx, func(ctx context.Context, end *recipes.Client) (err error) {
		version, err = c.on(end).Set(ctx, key, value, conds...)
		return err
	})
	return version, err
}

func (c config) Delete(ctx context.Context, key string, conds ...coord.Condition) error {
	return c.client.write(ctx, func(ctx context.Context, end *recipes.Client) error { return c.on(end).Delete(ctx, key, conds...) })
}

func (c config) Apply(ctx context.Context, ops ...coord.Op) error {
	return c.client.write(ctx, func(ctx context.Context, end *recipes.Client) error { return c.on(end).Apply(ctx, ops...) })
}

func (c config) Watch(ctx context.Context, key string) iter.Seq2[coord.Event, error] {
	return func(yield func(coord.Event, error) bool) {
		var seen reported
		flow.Finish(yield, c.client.read(ctx, func(ctx context.Context, end *recipes.Client) error {
			return drain(c.on(end).Watch(ctx, key), func(event coord.Event, first bool) bool {
				news, _ := seen.news([]coord.Event{event}, first)
				return len(news) == 0 || yield(news[0], nil)
			})
		}))
	}
}

func (c config) WatchTree(ctx context.Context, dir string) iter.Seq2[[]coord.Event, error] {
	return func(yield func([]coord.Event, error) bool) {
		var seen reported
		flow.Finish(yield, c.client.read(ctx, func(ctx context.Context, end *recipes.Client) error {
			return drain(c.on(end).WatchTree(ctx, dir), func(events []coord.Event, first bool) bool {
				news, ok := seen.news(events, first)
				return !ok || yield(news, nil)
			})
		}))
	}
}

// reported has the versions that a watch has reported, so that it can go on in
// another store without repeating itself.
type reported struct{ versions map[string]int64 }

// news is false if there is nothing to report.
func (r *reported) news(events []coord.Event, restarted bool) (_ []coord.Event, ok bool) {
	if r.versions == nil {
		r.versions = map[string]int64{}
	} else if restarted {
		if events = r.differences(events); len(events) == 0 {
			return nil, false
		}
	}
	for _, event := range events {
		if r.versions[event.Key] = event.Version; event.Kind == coord.Deleted {
			delete(r.versions, event.Key)
		}
	}
	return events, true
}

func (r *reported) differences(present []coord.Event) (events []coord.Event) {
	exists := make(map[string]bool, len(present))
	for _, event := range present {
		version, known := r.versions[event.Key]
		if event.Kind == coord.Deleted {
			continue
		}
		if exists[event.Key] = true; known {
			event.Kind = coord.Changed
		}
		if version != event.Version {
			events = append(events, event)
		}
	}
	for key := range r.versions {
		if !exists[key] {
			events = append(events, coord.Event{Kind: coord.Deleted, Entry: coord.Entry{Key: key}})
		}
	}
	slices.SortFunc(events, func(a, b coord.Event) int { return strings.Compare(a.Key, b.Key) })
	return events
}
