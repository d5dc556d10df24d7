package coordtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/recipes"
)

// privateFolder is where a root keeps its own records and those of its sessions.
const privateFolder = "/_coordkit"

// A Dialer returns a new way to a store, and the Network that it goes through.
type Dialer func() (backend.Store, Network, error)

// ForStore returns the Target for coordkit's recipes on store. Each case makes
// its scratch roots in the folder parent, which may be "", touches nothing
// else, and removes them. If dial is nil the fault cases are left out.
func ForStore(store backend.Store, parent string, dial Dialer) Target {
	s := scratch{store, parent}
	target := Target{
		Open: func(ctx context.Context, spec ClientSpec) (coord.Client, error) {
			return s.open(ctx, store, spec)
		},
		Nodes:  s.nodes,
		Remove: s.remove,
	}
	if dial == nil {
		return target
	}
	target.OpenFaulty = func(ctx context.Context, spec ClientSpec) (coord.Client, Network, error) {
		way, network, err := dial()
		if err != nil {
			return nil, nil, err
		}
		client, err := s.open(ctx, way, spec)
		if err != nil {
			return nil, nil, errors.Join(err, closeNetwork(network))
		}
		return client, network, nil
	}
	return target
}

func closeNetwork(network Network) error {
	if closer, ok := network.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// scratch is the part of a store that the suite may use.
type scratch struct {
	store  backend.Store
	parent string
}

func (s scratch) path(root string) string { return path.Join("/", s.parent, root) }

var silent = slog.New(slog.DiscardHandler)

func (s scratch) open(ctx context.Context, way backend.Store, spec ClientSpec) (coord.Client, error) {
	client, err := recipes.New(ctx, way, recipes.Config{Root: s.path(spec.Root), TTL: spec.TTL, Identity: spec.Identity, Logger: silent})
	if err != nil {
		return nil, err
	}
	return client, nil
}

// inspect gives fn a session of its own and all that others have below root.
func (s scratch) inspect(ctx context.Context, root string, fn func(backend.Session, []backend.Node) error) error {
	if root == "" || strings.ContainsAny(root, "/.") {
		return fmt.Errorf("%w: %q is not the name of a scratch root", coord.ErrInvalid, root)
	}
	dir := s.path(root)
	session, err := s.store.Connect(ctx, backend.SessionConfig{
		Root: dir, Private: dir + privateFolder, TTL: 20 * time.Second, Logger: silent, OnConnection: func(bool) {},
	})
	if err != nil {
		return err
	}
	answers, err := session.Read(ctx, backend.Query{Path: dir, Depth: backend.Tree, Fresh: true})
	if err == nil {
		err = fn(session, slices.DeleteFunc(answers[0], func(n backend.Node) bool { return n.Owner == session.ID() }))
	}
	return errors.Join(err, session.Close(ctx))
}

func (s scratch) nodes(ctx context.Context, root string) (nodes []backend.Node, err error) {
	err = s.inspect(ctx, root, func(_ backend.Session, found []backend.Node) error {
		for _, n := range found {
			n.Path = strings.TrimPrefix(n.Path, s.path(root))
			nodes = append(nodes, n)
		}
		return nil
	})
	return nodes, err
}

func (s scratch) remove(ctx context.Context, root string) error {
	return s.inspect(ctx, root, func(session backend.Session, nodes []backend.Node) error {
		levels, err := walk(ctx, session, s.path(root))
		if err != nil {
			return err
		}
		// Where folders are real the walk has found everything. Elsewhere order does not matter.
		walked := map[string]bool{}
		for _, at := range slices.Concat(levels...) {
			walked[at] = true
		}
		for _, n := range nodes {
			if !walked[n.Path] {
				levels[len(levels)-1] = append(levels[len(levels)-1], n.Path)
			}
		}
		for _, level := range slices.Backward(levels) {
			if err := deleteAll(ctx, session, level); err != nil {
				return err
			}
		}
		return nil
	})
}

// walk lists dir and what is below it, level by level. Unlike a Tree query it
// finds the empty folders of a store that has real ones.
func walk(ctx context.Context, session backend.Session, dir string) (levels [][]string, err error) {
	for level := []string{dir}; len(level) > 0; {
		levels = append(levels, level)
		queries := make([]backend.Query, len(level))
		for i, at := range level {
			queries[i] = backend.Query{Path: at, Depth: backend.Children, Detail: backend.Names}
		}
		answers, err := session.Read(ctx, queries...)
		if err != nil {
			return nil, err
		}
		level = nil
		for _, n := range slices.Concat(answers...) {
			level = append(level, n.Path)
		}
	}
	return levels, nil
}

func deleteAll(ctx context.Context, session backend.Session, paths []string) error {
	for chunk := range slices.Chunk(paths, backend.MaxSteps/2) {
		var txn backend.Txn
		for _, at := range chunk {
			txn.Ops = append(txn.Ops, backend.Op{Kind: backend.Delete, Path: at})
		}
		if _, err := session.Commit(ctx, txn); err != nil {
			return err
		}
	}
	return nil
}
