// Package backend says what a store must give for coordkit's recipes to run on
// it. Retries, batching and recovery after a lost reply live above it, once.
//
// A store holds nodes, each at a path such as "/app/locks/a/x". The folders on
// a path come and go by themselves. Every write has a revision, which rises
// across the whole store and is shared by all nodes that the write touches.
//
// Package coordtest checks an implementation.
package backend

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// A Store makes sessions. It holds no resources itself.
type Store interface {
	// Connect tries until it has a session, ctx ends, or the store refuses the
	// credentials (coord.ErrDenied). Its error says what it tried.
	Connect(ctx context.Context, cfg SessionConfig) (Session, error)
	// String names the store in errors and logs. It holds no password.
	String() string
}

// SessionConfig is what a session needs to know.
type SessionConfig struct {
	// Root is the path above all that the session touches; "" is the top.
	Root string
	// Private is a folder below Root for the backend's own nodes.
	Private string
	// Filler is the data of the folders and empty nodes directly in Private, for
	// another library that reads them.
	Filler []byte
	// TTL is how long the store should keep the session without hearing from it.
	TTL    time.Duration
	Logger *slog.Logger
	// OnConnection reports each disconnect and reconnect within the session,
	// before any call sees what follows it. It does not block.
	OnConnection func(up bool)
}

// A Session owns ephemeral nodes, which the store deletes when it ends.
//
// Read, Await and Watch ride out disconnects. All calls return promptly when
// their ctx or the session ends. A session sees its own writes, and never reads
// an older state than it has seen. A missing permission is coord.ErrDenied.
type Session interface {
	// ID is the Owner of this session's ephemeral nodes.
	ID() string
	// Context ends with coord.ErrLost before the store can expire the session.
	// A [Lease] provides one.
	Context() context.Context
	// Read answers each query, all in about one round trip. The answers need not
	// be of one moment.
	Read(ctx context.Context, queries ...Query) ([][]Node, error)
	// Commit applies all of txn or none of it, and never sends it again once it
	// may have been applied. Its error is a [*Conflict], wraps [ErrInDoubt] or
	// [ErrFull], or else means that the store refused it.
	Commit(ctx context.Context, txn Txn) (Result, error)
	// Await returns once one of the nodes in w is gone.
	Await(ctx context.Context, w Wait) (Gone, error)
	// Watch calls update with the answer to q and then with each change to it,
	// one call at a time, until it fails. Changes may be merged.
	Watch(ctx context.Context, q Query, update func(Update)) error
	// Close frees all that the session holds in this process. Unless ctx or the
	// session has ended, it first tries to end the session in the store.
	Close(ctx context.Context) error
}

// ErrInDoubt means that a Txn may have been applied, or may be yet.
var ErrInDoubt = errors.New("no reply from the store")

// ErrFull means that a Txn was refused for lack of room. It will not be applied
// later, but a store that has just filled up may have applied it first.
var ErrFull = errors.New("the store is full")

// A Wait is a contender's view of its line.
type Wait struct {
	// Own is the contender's node, or "" if it has none.
	Own string
	// Ahead are the nodes that it waits for, all in one folder. One that is made
	// again, after Own, is gone.
	Ahead []string
	// HandOff asks for [Gone.HandedOff]. Ahead then has one node.
	HandOff bool
}

// Paths lists Own, if there is one, and then Ahead.
func (w Wait) Paths() []string {
	if w.Own == "" {
		return w.Ahead
	}
	return append([]string{w.Own}, w.Ahead...)
}

// Gone ends a [Wait]. If Own is known to be gone, Path is Own.
type Gone struct {
	Path string
	// HandedOff means that the node was deleted with [Op.HandOff]. A store may
	// always say false, at the cost of a read for each hand-off.
	HandedOff bool
}

// An Update changes the answer to a watched query.
type Update struct {
	// Reset means that Nodes is the whole answer. The first Update has it.
	Reset bool
	// Nodes are new or changed. They may include some that are neither.
	Nodes []Node
	// Deleted may include paths that were never reported.
	Deleted []string
}
