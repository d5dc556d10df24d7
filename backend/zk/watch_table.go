package zk

import (
	"slices"
	"strings"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/coordkit/coordkit/internal/flow"
)

// A watchTable shares the session's watches. Only its one event ever ends a watch,
// so each is set once, however many listen and however often they give up.
type watchTable struct {
	mu        sync.Mutex
	armed     map[watchKey]*arming
	listeners map[string][]*listener
}

type watchKey struct {
	path     string
	children bool
}

// An arming is in the table from before its request until its event, so that an
// event which overtakes the requester is not undone.
type arming struct{ confirmed bool }

// events is a set of what has happened to one path.
type events uint8

const (
	dataChanged events = 1 << iota
	childrenChanged
	deleted
)

// A listener gathers the events of its paths.
type listener struct {
	table  *watchTable
	signal chan struct{}
	// The table's mutex guards these.
	paths map[string]struct{}
	heard map[string]events
}

func (t *watchTable) init() {
	t.armed, t.listeners = map[watchKey]*arming{}, map[string][]*listener{}
}

// read calls request, and tells it to set a watch if one is wanted and not yet set.
func (t *watchTable) read(key watchKey, watch bool, request func(arm bool) error) error {
	if !watch {
		return request(false)
	}
	t.mu.Lock()
	a := t.armed[key]
	if a == nil {
		a = &arming{}
		t.armed[key] = a
	}
	confirmed := a.confirmed
	t.mu.Unlock()
	err := request(!confirmed)
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		a.confirmed = true
	} else if !a.confirmed && t.armed[key] == a {
		delete(t.armed, key)
	}
	return err
}

// isArmed also means that the node existed as of the last event.
func (t *watchTable) isArmed(key watchKey) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.armed[key] != nil && t.armed[key].confirmed
}

// forgetAll is for a disconnect. The client sets its watches again, but can miss
// a change on the way, so listeners start afresh.
func (t *watchTable) forgetAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.armed)
}

func (t *watchTable) fire(event zk.Event) {
	var what events
	switch event.Type {
	case zk.EventNodeDataChanged:
		what = dataChanged
	case zk.EventNodeChildrenChanged:
		what = childrenChanged
	case zk.EventNodeDeleted:
		what = deleted
	default:
		return
	}
	path := strings.TrimSuffix(event.Path, "/")
	t.mu.Lock()
	defer t.mu.Unlock()
	if what != childrenChanged {
		delete(t.armed, watchKey{path, false})
	}
	if what != dataChanged {
		delete(t.armed, watchKey{path, true})
	}
	for _, l := range t.listeners[path] {
		l.heard[path] |= what
		flow.Signal(l.signal)
	}
}

func (t *watchTable) listen() *listener {
	return &listener{table: t, signal: make(chan struct{}, 1), paths: map[string]struct{}{}, heard: map[string]events{}}
}

// add comes before the read that sets the watch. After close it does nothing.
func (l *listener) add(path string) {
	l.table.mu.Lock()
	defer l.table.mu.Unlock()
	if _, listening := l.paths[path]; !listening && l.paths != nil {
		l.paths[path] = struct{}{}
		l.table.listeners[path] = append(l.table.listeners[path], l)
	}
}

func (l *listener) remove(path string) {
	l.table.mu.Lock()
	defer l.table.mu.Unlock()
	l.removeLocked(path)
}

func (l *listener) removeLocked(path string) {
	delete(l.paths, path)
	rest := slices.DeleteFunc(l.table.listeners[path], func(other *listener) bool { return other == l })
	if l.table.listeners[path] = rest; len(rest) == 0 {
		delete(l.table.listeners, path)
	}
}

func (l *listener) close() {
	l.table.mu.Lock()
	defer l.table.mu.Unlock()
	for path := range l.paths {
		l.removeLocked(path)
	}
	l.paths = nil
}

// take returns what has happened since it was last called.
func (l *listener) take() map[string]events {
	l.table.mu.Lock()
	defer l.table.mu.Unlock()
	if len(l.heard) == 0 {
		return nil
	}
	heard := l.heard
	l.heard = map[string]events{}
	return heard
}
