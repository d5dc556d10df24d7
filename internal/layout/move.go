package layout

import (
	"strings"

	"github.com/coordkit/coordkit/backend"
)

// A Class says what a migration does with a node.
type Class int

// The classes.
const (
	// Passing nodes are not copied: their owners make them again, or they are the
	// store's own business.
	Passing Class = iota
	// Stray nodes are not coordkit's, and are left behind.
	Stray
	ConfigKey
	QueueIndex
	QueueItem
	// QueuePart is an item's state, an index's twin or a dead item.
	QueuePart
)

// Lasting reports whether nodes of the class are copied.
func (c Class) Lasting() bool { return c >= ConfigKey }

// Marker is a node that the copier writes to learn how far its watch has come.
func (l Layout) Marker(operator string) string { return l.markers() + "/" + operator }

func (l Layout) markers() string { return l.Private() + "/markers" }

// Everything asks for all that lasts, all that is not coordkit's, and the markers.
func (l Layout) Everything(detail backend.Detail) backend.Query {
	return backend.Query{Path: l.Root, Depth: backend.Tree, Detail: detail, Fresh: true, Shape: lasting{l}}
}

type lasting struct{ layout Layout }

func (s lasting) RoleOf(path string) backend.Role {
	role, _ := s.layout.survey(path)
	return role
}

// ClassOf sorts the answer to Everything.
func (l Layout) ClassOf(n backend.Node) Class {
	role, class := l.survey(n.Path)
	switch {
	case n.Owner != "":
		return Passing
	case role == backend.Folder:
		return Stray
	}
	return class
}

// IsStranger reports whether a node in the answer to Everything may belong to a
// live client of another library.
func (l Layout) IsStranger(n backend.Node) bool { return n.Owner != "" && !within(n.Path, l.Private()) }

func (l Layout) survey(path string) (backend.Role, Class) {
	spaces := l.Spaces()
	switch {
	case path == l.Private() || path == spaces.base || path == l.markers():
		return backend.Folder, Passing
	case within(path, l.markers()):
		return backend.Leaf, Passing
	case within(path, spaces.base):
		return spaces.surveyOwn(path)
	case within(path, l.Private()) || within(path, "/zookeeper"):
		return backend.Skip, Passing
	case l.Dialect != Own:
		return backend.Either, ConfigKey
	}
	return l.surveyOwn(path)
}

func (l Layout) surveyOwn(path string) (backend.Role, Class) {
	rest := strings.TrimPrefix(path, l.base+"/")
	top, _, _ := strings.Cut(rest, "/")
	depth := strings.Count(rest, "/")
	leafAt := func(leafDepth int, class Class) (backend.Role, Class) {
		if depth < leafDepth {
			return backend.Folder, Passing
		}
		return backend.Leaf, class
	}
	switch top {
	case "config":
		if depth == 0 {
			return backend.Folder, Passing
		}
		return markedFolders{}.RoleOf(path), ConfigKey
	case "queues":
		return leafAt(1, QueueIndex)
	case "dead":
		return leafAt(3, QueuePart)
	case "items":
		if _, inBucket := BucketOf(path); strings.HasSuffix(path, claimSuffix) {
			return backend.Skip, Passing
		} else if inBucket && !strings.HasSuffix(path, stateSuffix) {
			return leafAt(3, QueueItem)
		}
		return leafAt(3, QueuePart)
	case "services", "ids":
		return backend.Skip, Passing
	}
	for _, recipe := range LineRecipes {
		if top == recipe.folder() {
			return backend.Skip, Passing
		}
	}
	return backend.Either, Stray
}

func movedPath(path string, from, to Layout) string { return to.Root + path[len(from.Root):] }

// Moved is where q is in the root that from is copied to.
func (q Queue) Moved(from, to Layout) Queue {
	return Queue{movedPath(q.Index, from, to), movedPath(q.items, from, to), movedPath(q.dead, from, to)}
}

// CopyOf gives the op that puts a lasting node of from into to. Versions, item IDs,
// the order of items and their attempts are the same in the copy. floor is
// from's. An error means that the node is left behind.
func CopyOf(n backend.Node, from, to Layout, floor int64) (op backend.Op, err error) {
	op = backend.Op{Kind: backend.Put, Path: movedPath(n.Path, from, to), Data: n.Data}
	switch from.ClassOf(n) {
	case ConfigKey:
		return copyOfKey(op, n, from, to, floor)
	case QueueIndex:
		// Copies carry their rank and new items get the store's, so they must not
		// share a bucket.
		x, err := DecodeIndex(n)
		for _, lane := range x.Lanes {
			x.Seal(lane.Priority)
		}
		op.Data = x.Encode()
		return op, err
	case QueueItem:
		b, _ := BucketOf(n.Path)
		item, ok := ParseItem(b, n)
		if !ok {
			return op, Corrupt(n.Path, "a queue item")
		}
		op.Path = Queue{items: backend.Parent(backend.Parent(op.Path))}.Copy(item).Path
	case QueuePart:
	case Passing, Stray:
		return op, Corrupt(n.Path, "coordkit's")
	}
	return op, nil
}

func copyOfKey(op backend.Op, n backend.Node, from, to Layout, floor int64) (backend.Op, error) {
	if within(n.Path, from.Private()) {
		entry, err := from.Spaces().keyless(n, floor)
		op.Data = to.Spaces().EncodeCopy(entry)
		return op, err
	}
	entry, err := from.Entry(n, floor)
	if err != nil {
		return op, err
	}
	key, err := to.Key(entry.Key)
	op.Path, op.Data, op.Nested = key.Path, to.EncodeCopy(entry), to.Dialect != Own
	return op, err
}

// IDFolders are where the generators of the root and its spaces draw.
func (l Layout) IDFolders() []string {
	if l.Dialect != Own {
		return []string{l.Spaces().folder("ids")}
	}
	return []string{l.folder("ids"), l.Spaces().folder("ids")}
}

// SpareIDs is a place to draw at that no generator has.
func (l Layout) SpareIDs() string { return l.Spaces().folder("ids") + "/" + spaceMark }
