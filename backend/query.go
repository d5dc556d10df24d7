package backend

import (
	"cmp"
	"slices"
	"strings"
)

// A Query asks for a node or for those in a folder. What is missing gives an
// empty answer, not an error. Answers are in the order of [Sort].
type Query struct {
	Path   string
	Depth  Depth
	Detail Detail
	// Fresh requires the answer to show every write, by any session, that
	// finished before the call.
	Fresh bool
	// Whole requires that a Tree never shows part of the ops marked [Op.Whole].
	Whole bool
	// Shape tells what is at each path, so that a store with real folders need
	// not ask. Without it, all in a Tree is Either and all else is a Leaf. Its
	// values are comparable.
	Shape Shape
}

// Depth says how far a Query reaches.
type Depth int

// The depths.
const (
	// One is the node at Path.
	One Depth = iota
	// Children are the nodes directly in the folder Path. A store with real
	// folders may list those as well.
	Children
	// Tree is all nodes below the folder Path.
	Tree
)

// Detail says which fields of a Node must be filled.
type Detail int

// The levels of detail.
const (
	// Full fills all fields.
	Full Detail = iota
	// Stats may leave out Data.
	Stats
	// Names may leave out all but Path and Rank. A watch then need report only
	// creations and deletions. Two that cancel out still give an Update, if an empty one.
	Names
)

// A Shape knows the layout of a tree.
type Shape interface {
	RoleOf(path string) Role
}

// Role is what a path is to a Query.
type Role int

// The roles.
const (
	// Either may be a node, a folder or both. Where folders are real, one that
	// has children and has never been given data is only a folder.
	Either Role = iota
	Leaf
	Folder
	// Skip leaves out the path and all below it.
	Skip
)

// A Node is a value in the store. Callers do not change Data.
type Node struct {
	Path string
	Data []byte
	// Created and Rev are the revisions of its creation and its last change.
	Created, Rev int64
	// Version is 1 at creation and rises by one with each change. It may wrap.
	Version int64
	// Rank orders the nodes made by [Append] in one folder by their creation.
	// Those of one Txn may share a Rank.
	Rank int64
	// Owner is the ID of the session of an ephemeral node.
	Owner string
}

// Name is the last part of the node's path.
func (n Node) Name() string { return n.Path[strings.LastIndexByte(n.Path, '/')+1:] }

// Sort orders nodes by Rank, then by Path.
func Sort(nodes []Node) {
	slices.SortFunc(nodes, func(a, b Node) int {
		if a.Rank != b.Rank {
			return cmp.Compare(a.Rank, b.Rank)
		}
		return strings.Compare(a.Path, b.Path)
	})
}

// Parent is the folder that holds path; "" is the top.
func Parent(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 0)] }

// RoleOf applies q's Shape, or the default.
func (q Query) RoleOf(path string) Role {
	switch {
	case q.Shape != nil:
		return q.Shape.RoleOf(path)
	case q.Depth == Tree:
		return Either
	}
	return Leaf
}

// Matches reports whether a node at path belongs in the answer to q.
func (q Query) Matches(path string) bool {
	if q.Depth == One {
		return path == q.Path
	}
	if len(path) <= len(q.Path) || path[len(q.Path)] != '/' || !strings.HasPrefix(path, q.Path) {
		return false
	}
	if q.Depth == Children {
		return !strings.Contains(path[len(q.Path)+1:], "/")
	}
	return q.RoleOf(path) != Skip
}
