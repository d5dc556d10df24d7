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
		// Where folders are real they have to go too, and after their content.
		var levels [][]backend.Op
		seen := map[string]bool{backend.Parent(s.path(root)): true}
		for _, n := range append(nodes, backend.Node{Path: s.path(root)}) {
			for at := n.Path; !seen[at]; at = backend.Parent(at) {
				seen[at] = true
				depth := strings.Count(at, "/")
				for len(levels) <= depth {
					levels = append(levels, nil)
				}
				levels[depth] = append(levels[depth], backend.Op{Kind: backend.Delete, Path: at})
			}
		}
		for _, level := range slices.Backward(levels) {
			for ops := range slices.Chunk(level, backend.MaxSteps/2) {
				if _, err := session.Commit(ctx, backend.Txn{Ops: ops}); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
