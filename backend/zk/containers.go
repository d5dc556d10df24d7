package zk

import (
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/coordkit/coordkit/backend"
)

// The server reaps an empty container even if it has data, and does not tell a
// client which znodes are containers. That matters where a key may be a folder too.

func (c *commit) makeFolderFor(op backend.Op, folder string) (made []string, err error) {
	if op.Keep == backend.KeepAbove {
		if made, err = c.makeFolder(backend.Parent(folder), true, c.acl); err != nil {
			return made, err
		}
	}
	below, err := c.makeFolder(folder, op.Nested || op.Kind == backend.Draw || op.Keep == backend.KeepAll, c.acl)
	return append(made, below...), err
}

func mayHitContainer(op backend.Op) bool {
	return op.Kind == backend.Put && op.Nested && op.Keep == backend.KeepAbove
}

// vetFolders keeps values out of the folders of lines and services. An idle one is
// made anew as a lasting znode, and one in use is refused.
func (c *commit) vetFolders() error {
	c.remake = nil
	for i, n := range c.seen {
		var err error
		switch {
		case !mayHitContainer(c.txn.Ops[i]) || n == nil || n.Owner != "" || !n.isBlank():
		case n.stat.NumChildren > 0:
			err = c.refuseIfInUse(i, n.Path)
		case n.stat.Cversion > 0 || n.Data == nil:
			err = c.planRemake(i, n.Path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *commit) refuseIfInUse(op int, folder string) error {
	names, _, err := c.list(folder, false)
	if err != nil {
		return err
	}
	for _, name := range names {
		child, err := c.fetch(folder+"/"+name, false)
		switch {
		case err != nil || child != nil && child.Owner == "":
			return err
		case child != nil:
			return fmt.Errorf("%w: %s is the folder of a lock or a service, and the server may remove it with its value; use another name",
				zk.ErrBadArguments, folder)
		}
	}
	return c.planRemake(op, folder) // its children have just left
}

func (c *commit) planRemake(op int, path string) error {
	acl, _, err := c.zk.GetACL(path)
	if err == nil {
		acl, err = c.inherit(acl)
	}
	if err != nil {
		return unlessMissing(err)
	}
	if c.remake == nil {
		c.remake = map[int][]zk.ACL{}
	}
	c.remake[op] = acl
	return nil
}
