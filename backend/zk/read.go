package zk

import (
	"context"
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/coordkit/coordkit/backend"
)

func (s *session) Read(ctx context.Context, queries ...backend.Query) ([][]backend.Node, error) {
	return retry(ctx, s, func(c *connection) (answers [][]backend.Node, err error) {
		err = c.read(slices.ContainsFunc(queries, func(q backend.Query) bool { return q.Fresh }), func() (err error) {
			answers, err = s.answerAll(ctx, c, queries)
			return err
		})
		return answers, err
	})
}

func (s *session) answerAll(ctx context.Context, c *connection, queries []backend.Query) ([][]backend.Node, error) {
	answers := make([][]backend.Node, len(queries))
	err := s.pipeline(len(queries), func(i int) (err error) {
		if queries[i].Whole {
			answers[i], err = s.answerWhole(ctx, c, queries[i])
		} else {
			answers[i], err = s.answer(ctx, queries[i])
		}
		backend.Sort(answers[i])
		return err
	})
	return answers, err
}

func (s *session) answer(ctx context.Context, q backend.Query) ([]backend.Node, error) {
	switch {
	case q.Depth == backend.One:
		n, err := s.fetch(q.Path, false)
		if n == nil || !n.isNode(q.RoleOf(q.Path)) {
			return nil, err
		}
		return []backend.Node{n.Node}, nil
	case q.Depth == backend.Children && q.Detail == backend.Names:
		if nodes, done, err := s.answerNames(q.Path); done {
			return nodes, err
		}
	}
	w := newWalker(s, q, nil)
	err := w.refresh(ctx)
	return w.takeUpdate().Nodes, err
}

// answerNames is the short way for lines and buckets, unless the counter is spent.
func (s *session) answerNames(folder string) (nodes []backend.Node, done bool, err error) {
	names, _, err := s.list(folder, false)
	nodes = make([]backend.Node, len(names))
	for i, name := range names {
		number, spent := sequenceOf(name)
		if spent {
			return nil, false, nil
		}
		nodes[i] = backend.Node{Path: folder + "/" + name, Rank: number}
	}
	return nodes, true, err
}

// answerWhole reads the tree between two looks at the edition. If Applies keep
// coming, it watches the tree instead, so that it reads again only what changes.
func (s *session) answerWhole(ctx context.Context, c *connection, q backend.Query) (nodes []backend.Node, err error) {
	_, before, err := s.zk.Exists(s.editionPath())
	if err != nil {
		return nil, err
	}
	if nodes, err = s.answer(ctx, q); err != nil {
		return nil, err
	}
	_, after, err := s.zk.Exists(s.editionPath())
	if err != nil || after.Mzxid == before.Mzxid {
		return nodes, err
	}
	w := newWalker(s, q, s.watches.listen())
	defer w.listener.close()
	err = w.settle(ctx, c)
	return w.takeUpdate().Nodes, err
}

// A znode may be a node of the store, a folder, or both.
type znode struct {
	backend.Node
	stat *zk.Stat
}

func (n *znode) isNode(role backend.Role) bool {
	return role != backend.Either || n.Owner != "" || len(n.Data) > 0 || n.Data != nil && (n.stat.NumChildren == 0 || !n.isBlank())
}

// isBlank is true of a znode as libraries make it for a folder: empty, and never written to.
func (n *znode) isBlank() bool { return len(n.Data) == 0 && n.stat.Version == 0 }

// fetch is nil for a missing node, on which it leaves no watch.
func (s *session) fetch(path string, watch bool) (*znode, error) {
	var data []byte
	var stat *zk.Stat
	err := s.watches.read(watchKey{path, false}, watch, func(arm bool) (err error) {
		if arm {
			data, stat, _, err = s.zk.GetW(path)
		} else {
			data, stat, err = s.zk.Get(path)
		}
		return err
	})
	if err != nil {
		return nil, unlessMissing(err)
	}
	n := &znode{backend.Node{
		Path: path, Data: data, Created: stat.Czxid, Rev: stat.Mzxid,
		Version: int64(uint32(stat.Version)) + 1, Owner: sessionName(stat.EphemeralOwner),
	}, stat}
	n.Rank = rankOf(n.Node)
	return n, nil
}

func (s *session) list(folder string, watch bool) (names []string, exists bool, err error) {
	err = s.watches.read(watchKey{folder, true}, watch, func(arm bool) (err error) {
		if arm {
			names, _, _, err = s.zk.ChildrenW(orTop(folder))
		} else {
			names, _, err = s.zk.Children(orTop(folder))
		}
		return err
	})
	return names, err == nil, unlessMissing(err)
}

func unlessMissing(err error) error {
	if errors.Is(err, zk.ErrNoNode) {
		return nil
	}
	return err
}
