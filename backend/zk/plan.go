package zk

import (
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/coordkit/coordkit/backend"
)

// anyVersion turns a version check off. A node's version wraps, and passes
// through this value too: see target.wraps.
const anyVersion = -1

// noOp owns the requests on this backend's own nodes.
const noOp = -1

// A plan is the requests of one multi, and the op that each is for.
type plan struct {
	requests []any
	opOf     []int
	acl      []zk.ACL
	bumps    bool
}

// A target is what an op takes its znode to be.
type target struct {
	op     int
	path   string
	exists bool
	// pinned means that version must match.
	pinned  bool
	version int32
}

func (c *commit) plan() plan {
	p := plan{acl: c.acl, requests: make([]any, 0, len(c.txn.Ops)), opOf: make([]int, 0, len(c.txn.Ops))}
	for stripe, version := range c.checkedStripes {
		p.check(target{noOp, stripe, true, true, version}, nil)
	}
	for i, acl := range c.remake { // first, while they still have no children
		t := c.target(i)
		p.add(t, &zk.DeleteRequest{Path: t.path, Version: 0})
		p.add(t, &zk.CreateRequest{Path: t.path, Acl: acl})
	}
	var toBump map[string]bool
	bump := func(path string) {
		if toBump == nil {
			toBump = map[string]bool{}
		}
		toBump[path] = true
	}
	for i, op := range c.txn.Ops {
		t := c.target(i)
		c.planOp(&p, op, t)
		if t.exists && (op.Reusable || op.Kind == backend.Put && op.Ephemeral) {
			p.bumps = true
			bump(c.stripeOf(op.Path))
		}
		if op.Whole {
			bump(c.editionPath())
		}
	}
	for path := range toBump {
		p.set(target{op: noOp, path: path}, c.filler(path))
	}
	return p
}

func (c *commit) target(i int) target {
	op := c.txn.Ops[i]
	t := target{op: i, path: op.Path, exists: op.If.Test != backend.TestAbsent}
	if n, looked := c.seen[i]; looked {
		if t.exists = n != nil; t.exists {
			t.pinned, t.version = op.If.Test != backend.TestNone || op.Nested && op.Kind == backend.Delete, n.stat.Version
		}
	} else if op.If.Test == backend.TestVersion {
		t.pinned, t.version = true, int32(op.If.Value-1)
	}
	return t
}

func (c *commit) planOp(p *plan, op backend.Op, t target) {
	seen := c.seen[t.op]
	var flags int32
	if op.Ephemeral {
		flags = zk.FlagEphemeral
	}
	switch {
	case op.Kind == backend.Append:
		p.create(t, op.Data, flags|zk.FlagSequence)
	case op.Kind == backend.Draw:
		t.path = c.drawFolder(op.Path) + "/" + c.id + "-"
		p.create(t, nil, zk.FlagEphemeralSequential)
	case op.Kind == backend.Check && seen != nil:
		p.check(t, seen.Data)
	case op.Kind == backend.Check:
		p.check(t, nil)
	case op.Kind == backend.Put && !t.exists:
		if p.create(t, op.Data, flags); op.Nested && len(op.Data) == 0 {
			p.set(t, op.Data) // so that it is not blank
		}
	case op.Kind == backend.Put && op.Ephemeral: // an owner cannot be changed
		p.delete(t)
		p.create(t, op.Data, flags)
	case op.Kind == backend.Put:
		p.set(t, op.Data)
	case !t.exists && (op.Whole || op.If.Test == backend.TestAbsent): // this is how to require that there is no node
		p.create(t, nil, 0)
		p.delete(t)
	case !t.exists:
	case op.Nested && (seen != nil && seen.stat.NumChildren > 0 || c.putsBelow(op.Path)): // it stays as a folder
		p.set(t, nil)
	case op.HandOff:
		p.set(t, nil)
		p.delete(target{op: t.op, path: t.path})
	default:
		p.delete(t)
	}
}

func (c *commit) putsBelow(folder string) bool {
	return slices.ContainsFunc(c.txn.Ops, func(op backend.Op) bool {
		return op.Kind == backend.Put && strings.HasPrefix(op.Path, folder+"/")
	})
}

func (p *plan) add(t target, request any) {
	p.requests, p.opOf = append(p.requests, request), append(p.opOf, t.op)
}

func (p *plan) create(t target, data []byte, flags int32) {
	p.add(t, &zk.CreateRequest{Path: t.path, Data: data, Acl: p.acl, Flags: flags})
}

func (t target) expected() int32 {
	if t.pinned {
		return t.version
	}
	return anyVersion
}

// wraps means that the one version that cannot be checked is the one expected. A
// write takes it to 0, which can be checked, and takes no other version there.
func (t target) wraps() bool { return t.pinned && t.version == anyVersion }

func (p *plan) set(t target, data []byte) {
	p.add(t, &zk.SetDataRequest{Path: t.path, Data: data, Version: t.expected()})
	if t.wraps() {
		p.add(t, &zk.CheckVersionRequest{Path: t.path, Version: 0})
	}
}

// check needs the node's data only if its version wraps.
func (p *plan) check(t target, data []byte) {
	if t.wraps() {
		p.set(t, data)
		return
	}
	p.add(t, &zk.CheckVersionRequest{Path: t.path, Version: t.expected()})
}

func (p *plan) delete(t target) {
	if t.wraps() {
		p.set(t, nil)
		t.version = 0
	}
	p.add(t, &zk.DeleteRequest{Path: t.path, Version: t.expected()})
}
