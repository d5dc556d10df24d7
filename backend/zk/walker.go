package zk

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/coordkit/coordkit/backend"
)

// A walker answers a query node by node, a wave of pipelined requests at a time.
// With a listener it leaves a watch on all that it reads, and can then bring its
// answer up to date by reading only what has changed.
type walker struct {
	session  *session
	query    backend.Query
	listener *listener

	// folders has the names in each folder that has been listed.
	folders          map[string]map[string]struct{}
	toList, toFetch  map[string]struct{}
	changes          map[string]*backend.Node // nil for a deletion
	ancestor         string                   // watched while the query's path is missing
	waiting, updated bool
	// editionWatched means that no whole write has come since its watch was set.
	editionWatched bool
}

func newWalker(s *session, q backend.Query, l *listener) *walker {
	w := &walker{
		session: s, query: q, listener: l, folders: map[string]map[string]struct{}{},
		toList: map[string]struct{}{}, toFetch: map[string]struct{}{}, changes: map[string]*backend.Node{},
	}
	w.visitTop()
	return w
}

func (w *walker) visitTop() {
	if w.query.Depth == backend.One {
		w.toFetch[w.query.Path] = struct{}{}
	} else {
		w.toList[w.query.Path] = struct{}{}
	}
}

// refresh lists before it fetches. The other way round, an old listing could
// vouch for a node that a later fetch has found missing.
func (w *walker) refresh(ctx context.Context) (err error) {
	for err == nil && len(w.toList)+len(w.toFetch) > 0 {
		if len(w.toList) > 0 {
			err = w.listWave(ctx)
		} else {
			err = w.fetchWave(ctx)
		}
	}
	return err
}

// wave empties a set of paths into requests, and returns the paths in their order.
func (w *walker) wave(ctx context.Context, set *map[string]struct{}, request func(i int, path string) error) ([]string, error) {
	paths := slices.Collect(maps.Keys(*set))
	*set = map[string]struct{}{}
	return paths, w.session.pipeline(len(paths), func(i int) error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if w.listener != nil {
			w.listener.add(paths[i])
		}
		return request(i, paths[i])
	})
}

func (w *walker) listWave(ctx context.Context) error {
	names, exists := make([][]string, len(w.toList)), make([]bool, len(w.toList))
	paths, err := w.wave(ctx, &w.toList, func(i int, path string) (err error) {
		names[i], exists[i], err = w.session.list(path, w.listener != nil)
		return err
	})
	if err != nil {
		return err
	}
	// For the same reason, what is missing is forgotten before its folder's listing counts.
	for i, path := range paths {
		if !exists[i] {
			if err := w.missing(path); err != nil {
				return err
			}
		}
	}
	for i, path := range paths {
		if exists[i] && w.knows(path) {
			w.listed(path, names[i])
		}
	}
	return nil
}

func (w *walker) knows(path string) bool {
	_, listed := w.folders[backend.Parent(path)][backend.Node{Path: path}.Name()]
	return listed || path == w.query.Path
}

func (w *walker) listed(folder string, names []string) {
	before, now := w.folders[folder], make(map[string]struct{}, len(names))
	for _, name := range names {
		now[name] = struct{}{}
		if _, known := before[name]; known {
			delete(before, name)
		} else {
			w.discover(folder + "/" + name)
		}
	}
	for name := range before {
		w.forget(folder + "/" + name)
	}
	w.folders[folder] = now
}

func (w *walker) discover(path string) {
	number, spent := sequenceOf(path)
	switch role := w.query.RoleOf(path); {
	case role == backend.Skip || w.query.Depth == backend.One:
	case role == backend.Folder:
		w.toList[path] = struct{}{}
	case role == backend.Leaf && w.query.Detail == backend.Names && !spent:
		w.changes[path] = &backend.Node{Path: path, Rank: number}
	default:
		w.toFetch[path] = struct{}{}
	}
}

func (w *walker) fetchWave(ctx context.Context) error {
	nodes := make([]*znode, len(w.toFetch))
	paths, err := w.wave(ctx, &w.toFetch, func(i int, path string) (err error) {
		if nodes[i], err = w.session.fetch(path, w.listener != nil); nodes[i] != nil && w.query.Detail != backend.Full && len(nodes[i].Data) > 0 {
			nodes[i].Data = []byte{0} // enough for isNode, without keeping every value
		}
		return err
	})
	for i := 0; err == nil && i < len(paths); i++ {
		if nodes[i] == nil {
			err = w.missing(paths[i])
		} else if w.knows(paths[i]) {
			w.fetched(nodes[i])
		}
	}
	return err
}

func (w *walker) fetched(n *znode) {
	role, blank := w.query.RoleOf(n.Path), n.isBlank()
	if w.changes[n.Path] = nil; n.isNode(role) {
		if w.changes[n.Path] = &n.Node; w.query.Detail != backend.Full {
			n.Data = nil
		}
	}
	if _, listed := w.folders[n.Path]; listed || role != backend.Either || n.Owner != "" {
		return
	}
	if w.query.Depth == backend.Tree && (w.listener != nil || n.stat.NumChildren > 0) {
		w.toList[n.Path] = struct{}{}
	}
	// Its children decide whether it is a node, so it is fetched again once they are watched.
	if blank && w.listener != nil {
		w.toList[n.Path], w.toFetch[n.Path] = struct{}{}, struct{}{}
	}
}

func (w *walker) missing(path string) error {
	w.forget(path)
	if path != w.query.Path {
		delete(w.folders[backend.Parent(path)], backend.Node{Path: path}.Name())
		return nil
	}
	if w.listener == nil {
		return nil
	}
	return w.awaitTop()
}

func (w *walker) forget(path string) {
	for name := range w.folders[path] {
		w.forget(path + "/" + name)
	}
	delete(w.folders, path)
	delete(w.toList, path)
	delete(w.toFetch, path)
	if w.query.Matches(path) && w.query.RoleOf(path) != backend.Folder {
		w.changes[path] = nil
	}
	if w.listener != nil {
		w.listener.remove(path)
	}
}

// awaitTop watches the nearest folder above the missing path. A watch on the
// missing path itself would stay on the server until the session ends.
func (w *walker) awaitTop() error {
	for below := w.query.Path; ; below = w.ancestor {
		w.stopWaiting()
		w.ancestor, w.waiting = backend.Parent(below), true
		w.listener.add(w.ancestor)
		names, exists, err := w.session.list(w.ancestor, true)
		if slices.Contains(names, strings.TrimPrefix(below, w.ancestor+"/")) {
			w.stopWaiting()
			w.visitTop()
		}
		if exists || err != nil {
			return err
		}
	}
}

func (w *walker) stopWaiting() {
	if w.waiting {
		w.waiting = false
		w.listener.remove(w.ancestor)
	}
}

// note turns events into reads.
func (w *walker) note(heard map[string]events) {
	for path, what := range heard {
		if path == w.session.editionPath() {
			w.editionWatched = false
		}
		if w.waiting && path == w.ancestor {
			w.stopWaiting()
			w.visitTop()
			continue
		}
		if !w.knows(path) {
			continue
		}
		_, isListed := w.folders[path]
		if isListed && what != dataChanged {
			w.toList[path] = struct{}{}
		}
		// Children decide whether an empty znode that can be either is a node.
		role := w.query.RoleOf(path)
		if w.query.Matches(path) && role != backend.Folder && (what != childrenChanged || role == backend.Either) {
			w.toFetch[path] = struct{}{}
		}
	}
}

// takeUpdate returns the changes since it was last called.
func (w *walker) takeUpdate() backend.Update {
	u := backend.Update{Reset: !w.updated}
	for path, n := range w.changes {
		if n != nil {
			u.Nodes = append(u.Nodes, *n)
		} else if w.updated {
			u.Deleted = append(u.Deleted, path)
		}
	}
	w.changes, w.updated = map[string]*backend.Node{}, true
	return u
}
