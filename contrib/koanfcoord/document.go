package koanfcoord

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/knadh/koanf/v2"

	"github.com/coordkit/coordkit/coord"
)

// A DocumentProvider gives one key's value, such as a whole YAML file, and is
// loaded with that format's parser.
type DocumentProvider struct {
	needsParser
	config coord.ConfigWatch
	key    string
}

// Document provides the value of key.
func Document(config coord.ConfigWatch, key string) *DocumentProvider {
	return &DocumentProvider{config: config, key: key}
}

// ReadBytes implements koanf.Provider. A missing key is coord.ErrNotFound.
func (p *DocumentProvider) ReadBytes() ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	entry, err := p.config.Get(ctx, p.key)
	return entry.Value, err
}

// Watch is like [TreeProvider.Watch]. While the key is missing, loading what it
// yields is coord.ErrNotFound.
func (p *DocumentProvider) Watch(ctx context.Context) iter.Seq2[koanf.Provider, error] {
	return func(yield func(koanf.Provider, error) bool) {
		for event, err := range p.config.Watch(ctx, p.key) {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(document{event: event}, nil) {
				return
			}
		}
	}
}

// A document is one state of a key.
type document struct {
	needsParser
	event coord.Event
}

func (d document) ReadBytes() ([]byte, error) {
	if d.event.Kind == coord.Deleted {
		return nil, fmt.Errorf("load key %q: %w", d.event.Key, coord.ErrNotFound)
	}
	return bytes.Clone(d.event.Value), nil
}

type needsParser struct{}

// Read implements koanf.Provider, and always fails.
func (needsParser) Read() (map[string]any, error) {
	return nil, errors.New("koanfcoord: load a Document with a parser")
}
