// Package koanfcoord loads coordkit's config into koanf, once or at each change.
//
// koanf's Load merges, so a key that is deleted would stay. On each change, load
// into a new Koanf, defaults first, and put that in the place of the old one.
package koanfcoord

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"strings"
	"time"

	"github.com/knadh/koanf/v2"

	"github.com/coordkit/coordkit/coord"
)

// readTimeout bounds Read and ReadBytes, to which koanf gives no context.
const readTimeout = 30 * time.Second

// A TreeProvider gives the keys below a folder, and is loaded with no parser.
// Below "app", the key "app/db/port" is koanf's db.port. Values are strings,
// which koanf's getters and Unmarshal convert.
type TreeProvider struct {
	needsNoParser
	config coord.ConfigWatch
	dir    string
}

// Tree provides all that is below dir; "" is everything.
func Tree(config coord.ConfigWatch, dir string) *TreeProvider {
	return &TreeProvider{config: config, dir: dir}
}

// Read implements koanf.Provider. A key that also has keys below it is coord.ErrInvalid.
func (p *TreeProvider) Read() (map[string]any, error) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	entries, err := p.config.List(ctx, p.dir)
	if err != nil {
		return nil, err
	}
	state := tree{dir: p.dir, values: make(map[string]string, len(entries))}
	for _, entry := range entries {
		state.values[entry.Key] = string(entry.Value)
	}
	return state.Read()
}

// Watch yields a provider of the present state, and one after each change. Loading
// those does not call the store, and none has half an Apply. An error is the last item.
func (p *TreeProvider) Watch(ctx context.Context) iter.Seq2[koanf.Provider, error] {
	return func(yield func(koanf.Provider, error) bool) {
		values := map[string]string{}
		for events, err := range p.config.WatchTree(ctx, p.dir) {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, event := range events {
				if values[event.Key] = string(event.Value); event.Kind == coord.Deleted {
					delete(values, event.Key)
				}
			}
			if !yield(tree{dir: p.dir, values: maps.Clone(values)}, nil) {
				return
			}
		}
	}
}

// A tree is one state of a folder.
type tree struct {
	needsNoParser
	dir    string
	values map[string]string
}

func (t tree) Read() (map[string]any, error) {
	top, prefix := map[string]any{}, strings.Trim(t.dir, "/")+"/"
	for key, value := range t.values {
		level, rest := top, strings.TrimPrefix(key, prefix)
		for name, below, nested := strings.Cut(rest, "/"); nested; name, below, nested = strings.Cut(rest, "/") {
			above := key[:len(key)-len(below)-1]
			if _, isKey := t.values[above]; isKey {
				return nil, fmt.Errorf("%w: koanf cannot have both a value at %q and %q below it", coord.ErrInvalid, above, key)
			}
			next, made := level[name].(map[string]any)
			if !made {
				next = map[string]any{}
				level[name] = next
			}
			level, rest = next, below
		}
		level[rest] = value
	}
	return top, nil
}

type needsNoParser struct{}

// ReadBytes implements koanf.Provider, and always fails.
func (needsNoParser) ReadBytes() ([]byte, error) {
	return nil, errors.New("koanfcoord: load a Tree with a nil parser")
}
