package zk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/coordkit/coordkit/backend"
)

// A commit turns a Txn into a multi. ZooKeeper has no "create or replace", makes
// no folders and cannot compare a zxid, so a commit guesses, and looks only when it
// must. A multi that the server has refused is safe to send again.
type commit struct {
	*session
	conn *connection
	txn  backend.Txn
	// seen has the znodes that have been looked at, by op; nil if there is none.
	seen map[int]*znode
	// checkedStripes has versions from before those looks.
	checkedStripes map[string]int32
	made           []string
	// allAhead and aheadFailed are makeAhead's.
	allAhead, aheadFailed bool
	// remake has the ACL of each op's znode that must be made anew: see vetFolders.
	remake map[int][]zk.ACL
}

func (s *session) Commit(ctx context.Context, txn backend.Txn) (backend.Result, error) {
	conn, err := s.accepted.Await(ctx)
	if err != nil {
		return backend.Result{}, err
	}
	result, err := once(ctx, s, conn, func(conn *connection) (backend.Result, error) {
		return (&commit{session: s, conn: conn, txn: txn}).run(ctx)
	})
	if _, conflict := errors.AsType[*backend.Conflict](err); err == nil || conflict {
		return result, err
	}
	if refusal := refusal(err); refusal != nil {
		return result, refusal
	}
	return result, fmt.Errorf("%w: %w", backend.ErrInDoubt, err)
}

func (c *commit) run(ctx context.Context) (result backend.Result, err error) {
	defer func() {
		if _, conflict := errors.AsType[*backend.Conflict](err); conflict || err != nil && refusal(err) != nil {
			c.unmake(c.made)
		}
	}()
	err = c.look(needsLook, false)
	for err == nil && ctx.Err() == nil {
		p := c.plan()
		if len(p.requests) == 0 { // it only deletes what is not there
			return c.result(p, nil, nil), nil
		}
		responses, reads, failure := c.send(ctx, p)
		if failure == nil {
			return c.result(p, responses, reads), nil
		}
		// The requests before the one at fault report no error.
		at := slices.IndexFunc(responses, func(r zk.MultiResponse) bool { return r.Error != nil })
		if at < 0 || at >= len(p.requests) {
			return result, failure
		}
		err = c.mend(p, at, failure, reads)
	}
	return result, cmp.Or(err, ctx.Err())
}

// send takes one round trip. reads is nil if they failed.
func (c *commit) send(ctx context.Context, p plan) (responses []zk.MultiResponse, reads [][]backend.Node, err error) {
	defer c.makeAhead()()
	if p.bumps {
		defer c.forgetStripes()
	}
	var read func()
	if len(c.txn.Reads) > 0 {
		read = func() {
			if answers, err := c.answerAll(ctx, c.conn, c.txn.Reads); err == nil {
				reads = answers
			}
		}
	}
	responses, err = c.multi(p.requests, read)
	return responses, reads, err
}

func (c *commit) result(p plan, responses []zk.MultiResponse, reads [][]backend.Node) backend.Result {
	result := backend.Result{Reads: reads, Drawn: make([]int64, len(c.txn.Ops))}
	for at, response := range responses {
		if response.Stat != nil {
			result.Rev = response.Stat.Mzxid
		}
		if i := p.opOf[at]; i != noOp && c.txn.Ops[i].Kind == backend.Draw {
			number, litter := c.drawn(c.txn.Ops[i], response.String)
			result.Drawn[i], result.Litter = number, append(result.Litter, litter...)
		}
	}
	return result
}

// mend returns nil if the multi is worth planning again.
func (c *commit) mend(p plan, at int, cause error, reads [][]backend.Node) error {
	missing := errors.Is(cause, zk.ErrNoNode)
	_, creating := p.requests[at].(*zk.CreateRequest)
	switch i := p.opOf[at]; {
	case !missing && !errors.Is(cause, zk.ErrNodeExists) && !errors.Is(cause, zk.ErrBadVersion) && !errors.Is(cause, zk.ErrNotEmpty):
		return cause
	case missing && creating:
		return c.folderMissing(p, at)
	case missing && i == noOp:
		c.forgetStripes()
		return cmp.Or(c.makeOwnNodes(c.acl), c.look(needsLook, true))
	case i == noOp:
		c.forgetStripes()
	case errors.Is(cause, zk.ErrNodeExists) && c.txn.Ops[i].Kind == backend.Draw:
		return c.leaveSpent(c.txn.Ops[i].Path, p.requests[at].(*zk.CreateRequest).Path)
	case errors.Is(cause, zk.ErrNotEmpty) && !c.txn.Ops[i].Nested:
		return fmt.Errorf("%w: %s has children", zk.ErrBadArguments, c.txn.Ops[i].Path)
	case !isGuessed(c.txn.Ops[i]):
		return &backend.Conflict{Ops: []int{i}, Reads: reads}
	case missing && c.isOnlyGuess(i): // the refusal has said all that a look would
		c.seen = map[int]*znode{i: nil}
		return nil
	}
	return c.look(isGuessed, true)
}

// needsLook is for the ops that cannot be planned from their condition alone.
func needsLook(op backend.Op) bool {
	return mayHitContainer(op) || op.If.Test == backend.TestRev || op.Kind == backend.Check && op.If.Test == backend.TestVersion && int32(op.If.Value-1) == anyVersion
}

// isGuessed is for the ops whose failure need not mean that a condition has failed.
func isGuessed(op backend.Op) bool {
	return needsLook(op) || op.Nested || op.If.Test == backend.TestNone && (op.Kind == backend.Put || op.Kind == backend.Delete)
}

func isFence(op backend.Op) bool {
	return op.Kind == backend.Check && op.If.Test == backend.TestCreated
}

func (c *commit) isOnlyGuess(i int) bool {
	op := c.txn.Ops[i]
	return !needsLook(op) && !op.Nested && !slices.ContainsFunc(c.txn.Ops[:i], isGuessed) && !slices.ContainsFunc(c.txn.Ops[i+1:], isGuessed)
}

// look reads the nodes of some ops and tests their conditions. fresh means that a
// write of ours has just been answered, so the server is not behind.
func (c *commit) look(which func(backend.Op) bool, fresh bool) error {
	if !slices.ContainsFunc(c.txn.Ops, which) {
		return nil
	}
	var ops []int
	stripes := map[string]int32{}
	for i, op := range c.txn.Ops {
		if which(op) || isFence(op) {
			ops = append(ops, i)
		}
		if op.If.Test == backend.TestRev {
			stripes[c.stripeOf(op.Path)] = 0
		}
	}
	paths, versions := slices.Collect(maps.Keys(stripes)), make([]int32, len(stripes))
	nodes := make([]*znode, len(ops))
	err := c.pipeline(len(paths), func(i int) (err error) {
		versions[i], err = c.stripeVersion(paths[i])
		return err
	})
	if err == nil {
		err = c.pipeline(len(ops), func(n int) (err error) {
			nodes[n], err = c.fetch(c.txn.Ops[ops[n]].Path, false)
			return err
		})
	}
	if err != nil {
		return err
	}
	for i, path := range paths {
		stripes[path] = versions[i]
	}
	c.checkedStripes, c.seen = stripes, make(map[int]*znode, len(ops))
	var failed []int
	for n, i := range ops {
		op := c.txn.Ops[i]
		if !op.If.Holds(nodeFor(op, nodes[n])) {
			failed = append(failed, i)
		}
		if !isFence(op) { // a holder's node may be written to, so its version must not be pinned
			c.seen[i] = nodes[n]
		}
	}
	switch {
	case failed == nil:
		return c.vetFolders()
	case fresh || c.conn.alone.Load() || c.areNewer(failed):
		return &backend.Conflict{Ops: failed}
	}
	return cmp.Or(c.barrier(nil), c.look(which, true))
}

// areNewer means that catching up could not make these conditions hold.
func (c *commit) areNewer(failed []int) bool {
	return !slices.ContainsFunc(failed, func(i int) bool {
		return c.txn.Ops[i].If.Test != backend.TestRev || c.seen[i] == nil || c.seen[i].Rev < c.txn.Ops[i].If.Value
	})
}

// nodeFor is nil for a znode that is only a folder.
func nodeFor(op backend.Op, n *znode) *backend.Node {
	if n == nil || op.Nested && !n.isNode(backend.Either) {
		return nil
	}
	return &n.Node
}

// makeFolders makes the folder that was missing, and those of the later requests,
// which the server has not come to.
func (c *commit) makeFolders(p plan, from int) error {
	ops := map[string]backend.Op{}
	for at := from; at < len(p.requests); at++ {
		if create, ok := p.requests[at].(*zk.CreateRequest); ok {
			ops[backend.Parent(create.Path)] = c.txn.Ops[p.opOf[at]]
		}
	}
	folders := slices.Collect(maps.Keys(ops))
	var mu sync.Mutex
	return c.pipeline(len(folders), func(i int) error {
		op := ops[folders[i]]
		made, err := c.makeFolderFor(op, folders[i])
		if op.Kind != backend.Draw { // a counter's folder is never deleted: its numbers would repeat
			mu.Lock()
			defer mu.Unlock()
			c.made = append(c.made, made...)
		}
		return err
	})
}
