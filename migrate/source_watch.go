package migrate

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/flow"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// A sourceWatch knows which of the source's nodes have changed.
type sourceWatch struct {
	source *link.Session
	places layout.Layout
	marker string
	cancel context.CancelFunc
	signal chan struct{}
	ended  chan struct{}
	err    error

	mu sync.Mutex
	// revs has each lasting node. It is nil until the first answer.
	revs      map[string]int64
	changed   map[string]struct{}
	ephemeral map[string]backend.Node
	markerRev int64
}

func watchSource(ctx context.Context, s *link.Session, places layout.Layout) *sourceWatch {
	w := &sourceWatch{
		source: s, places: places, marker: places.Marker(s.ID()), signal: make(chan struct{}, 1), ended: make(chan struct{}),
		changed: map[string]struct{}{}, ephemeral: map[string]backend.Node{},
	}
	ctx, w.cancel = context.WithCancel(ctx)
	go func() {
		defer close(w.ended)
		w.err = s.Watch(ctx, places.Everything(backend.Stats), w.update)
	}()
	return w
}

func (w *sourceWatch) stop() {
	w.cancel()
	<-w.ended
	w.source.Submit(link.Write{Ops: []backend.Op{{Kind: backend.Delete, Path: w.marker}}})
}

func (w *sourceWatch) update(u backend.Update) {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer flow.Signal(w.signal)
	before := w.revs
	if u.Reset {
		w.revs = make(map[string]int64, len(u.Nodes))
		clear(w.ephemeral)
	}
	for _, path := range u.Deleted {
		w.forget(path)
	}
	for _, n := range u.Nodes {
		if w.places.ClassOf(n).Lasting() {
			if before[n.Path] != n.Rev {
				w.changed[n.Path] = struct{}{}
			}
			w.revs[n.Path] = n.Rev
			delete(w.ephemeral, n.Path)
			continue
		}
		if w.forget(n.Path); n.Path == w.marker {
			w.markerRev = n.Rev
		} else if w.places.IsStranger(n) {
			w.ephemeral[n.Path] = n
		}
	}
	if u.Reset {
		for path := range before {
			if _, exists := w.revs[path]; !exists {
				w.changed[path] = struct{}{}
			}
		}
	}
}

func (w *sourceWatch) forget(path string) {
	if _, lasting := w.revs[path]; lasting {
		w.changed[path] = struct{}{}
		delete(w.revs, path)
	}
	delete(w.ephemeral, path)
}

func (w *sourceWatch) until(ctx context.Context, reached func() bool) error {
	for {
		w.mu.Lock()
		done := reached()
		w.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-w.signal:
		case <-w.ended:
			return w.err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *sourceWatch) awaitFirst(ctx context.Context) error {
	return w.until(ctx, func() bool { return w.revs != nil })
}

// catchUp returns when the watch has reported every write that finished before the
// call. It takes two markers: an update need not be of one moment, so the one with
// the first marker may lack an earlier change, but the next has it.
func (w *sourceWatch) catchUp(ctx context.Context) error {
	for range 2 {
		result, err := w.source.Write(ctx, link.Write{Ops: []backend.Op{{Kind: backend.Put, Path: w.marker, Ephemeral: true}}})
		if err == nil {
			err = w.until(ctx, func() bool { return w.markerRev >= result.Rev })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *sourceWatch) takeChanged() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	paths := slices.Sorted(maps.Keys(w.changed))
	w.changed = map[string]struct{}{}
	return paths
}

func (w *sourceWatch) markChanged(paths []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, path := range paths {
		w.changed[path] = struct{}{}
	}
}

func (w *sourceWatch) ephemeralNodes() []backend.Node {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.ephemeral))
}
