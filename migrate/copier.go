package migrate

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// A copier makes the destination a copy of the source. It watches the source, so
// each pass after the first costs only what has changed.
type copier struct {
	*sourceWatch
	from, to    layout.Layout
	floor       int64
	destination *link.Session
	// fence is the destination's guard as this copier last wrote it. Every write
	// checks it, so a copier that was paused cannot write after another has begun,
	// or after the switch.
	fence *link.Guard
	// checked is the source's guard when its clients were last found ready.
	checked *link.Guard
	report  func(Progress)

	// copies maps a path in the source to its copy's.
	copies map[string]string
	// stored has what is in the destination. A zero digest is "in doubt".
	stored map[string]digest
	// reconciled means that nothing is left there from an earlier try.
	reconciled bool
	warned     bool
}

type digest [sha256.Size]byte

// nodesPerRead bounds the values in memory at once.
const nodesPerRead = 480

var errOtherOperator = errors.New("another operator has taken over, or the session with the destination was lost: run it again")

func (a *advance) withCopier(ctx context.Context, s *link.Session, g *link.Guard, fn func(*copier) error) error {
	p := a.pair
	c := &copier{from: p.from.layout, to: p.to.layout, floor: g.Floor, report: a.report, copies: map[string]string{}}
	err := p.onDestination(ctx, func(to *link.Session, old *link.Guard) error {
		if !old.Migration.Destination || old.Migration.PeerID != g.ID || isLive(old.Migration) {
			return errOtherOperator
		}
		c.destination, c.fence = to, old
		return c.changeFence(ctx, func(next *link.Guard) { next.Migration.Phase = Both })
	})
	if err != nil {
		return err
	}
	// Whoever has switched, or will, must have written that guard after us.
	if now, err := s.RefreshGuard(ctx); err != nil || now != g {
		return cmp.Or(err, link.ErrAgain)
	}
	a.report(Progress{Doing: "reading both stores"})
	c.sourceWatch = watchSource(ctx, s, p.from.layout)
	defer c.stop()
	if c.stored, err = digests(ctx, c.destination, c.to); err != nil {
		return err
	}
	if err := c.awaitFirst(ctx); err != nil {
		return err
	}
	return fn(c)
}

func (c *copier) changeFence(ctx context.Context, edit func(*link.Guard)) error {
	if err := c.destination.ChangeGuard(ctx, c.fence, edit); err != nil {
		return err
	}
	next := c.destination.Guard()
	if next.Version != c.fence.Version+1 {
		return link.ErrAgain
	}
	c.fence = next
	return nil
}

// raiseFloor is not cut short by the seal's limit, so that the fence stays known.
func (c *copier) raiseFloor(ctx context.Context, floor int64) error {
	bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), firstSeal)
	defer cancel()
	err := c.changeFence(bounded, func(next *link.Guard) { next.Floor = max(next.Floor, floor) })
	if errors.Is(err, link.ErrAgain) {
		return errOtherOperator
	}
	return err
}

// eachLasting reads the nodes of a root a few hundred at a time. Those that do not
// last come without their data.
func eachLasting(ctx context.Context, s *link.Session, places layout.Layout, visit func(backend.Node)) error {
	nodes, err := s.List(ctx, places.Everything(backend.Stats))
	if err != nil {
		return err
	}
	var paths []string
	for _, n := range nodes {
		if places.ClassOf(n).Lasting() {
			paths = append(paths, n.Path)
		} else {
			visit(n)
		}
	}
	for some := range slices.Chunk(paths, nodesPerRead) {
		answers, err := s.Read(ctx, queriesFor(places, some)...)
		if err != nil {
			return err
		}
		for _, n := range slices.Concat(answers...) {
			visit(n)
		}
	}
	return nil
}

func queriesFor(places layout.Layout, paths []string) []backend.Query {
	queries := make([]backend.Query, len(paths))
	for i, path := range paths {
		queries[i] = backend.Query{Path: path, Shape: places.Everything(backend.Full).Shape}
	}
	return queries
}

func digests(ctx context.Context, s *link.Session, places layout.Layout) (map[string]digest, error) {
	stored := map[string]digest{}
	return stored, eachLasting(ctx, s, places, func(n backend.Node) {
		if places.ClassOf(n).Lasting() {
			stored[n.Path] = sha256.Sum256(n.Data)
		}
	})
}

// pass copies what has changed since the last. What it does not finish stays to do.
func (c *copier) pass(ctx context.Context) error {
	paths := c.takeChanged()
	for done := 0; done < len(paths); done += nodesPerRead {
		if len(paths) > nodesPerRead {
			c.report(Progress{Doing: "copying", Copied: done, Left: len(paths) - done})
		}
		if err := c.copy(ctx, paths[done:min(done+nodesPerRead, len(paths))]); err != nil {
			c.markChanged(paths[done:])
			return err
		}
	}
	if len(paths) > nodesPerRead {
		c.report(Progress{Doing: "copying", Copied: len(paths)})
	}
	if c.reconciled {
		return nil
	}
	extra := maps.Clone(c.stored)
	for _, path := range c.copies {
		delete(extra, path)
	}
	var ops []backend.Op
	for path := range extra {
		ops = append(ops, c.removal(path))
	}
	err := c.apply(ctx, ops)
	c.reconciled = err == nil
	return err
}

func (c *copier) removal(path string) backend.Op {
	return backend.Op{Kind: backend.Delete, Path: path, Nested: c.to.Dialect != layout.Own}
}

func (c *copier) copy(ctx context.Context, paths []string) error {
	answers, err := c.source.Read(ctx, queriesFor(c.from, paths)...)
	if err != nil {
		return err
	}
	var ops []backend.Op
	copies := make([]string, len(paths))
	for i, path := range paths {
		if n := link.First(answers[i]); n != nil {
			op, err := layout.CopyOf(*n, c.from, c.to, c.floor)
			if err != nil {
				c.leaveBehind(err)
			} else if copies[i] = op.Path; c.stored[op.Path] != sha256.Sum256(op.Data) {
				ops = append(ops, op)
			}
		}
		if old := c.copies[path]; old != "" && old != copies[i] {
			ops = append(ops, c.removal(old))
		}
	}
	err = c.apply(ctx, ops)
	for i, path := range paths {
		switch {
		case copies[i] != "" && (err == nil || c.copies[path] == ""):
			c.copies[path] = copies[i]
		case err == nil:
			delete(c.copies, path)
		}
	}
	return err
}

// leaveBehind reports only the first such node. Verify lists them all.
func (c *copier) leaveBehind(why error) {
	if !c.warned {
		c.warned = true
		c.report(Progress{Doing: "leaving behind what cannot be copied, which verify lists: " + why.Error()})
	}
}

// apply writes to the destination, and reads back what it wrote.
func (c *copier) apply(ctx context.Context, ops []backend.Op) error {
	if len(ops) == 0 {
		return nil
	}
	writes, paths := make([]link.Write, len(ops)), make([]string, len(ops))
	for i, op := range ops {
		if _, exists := c.stored[op.Path]; !exists && op.Kind == backend.Put && !op.Nested {
			op.If = backend.Absent() // it spares some stores a look
		}
		writes[i], paths[i], c.stored[op.Path] = link.Write{Ops: []backend.Op{op}, Guard: c.fence}, op.Path, digest{}
	}
	// It waits even if ctx has ended: a write still on its way could overtake the
	// next one of its node.
	var failure error
	for _, pending := range c.destination.Submit(writes...) {
		_, err := pending.Result()
		failure = cmp.Or(failure, err)
	}
	if errors.Is(failure, link.ErrAgain) {
		return errOtherOperator
	}
	if failure != nil {
		return fmt.Errorf("writing to the destination: %w", failure)
	}
	answers, err := c.destination.Read(ctx, queriesFor(c.to, paths)...)
	for i, nodes := range answers {
		op, n := ops[i], link.First(nodes)
		switch {
		case op.Kind == backend.Delete && n == nil:
			delete(c.stored, op.Path)
		case op.Kind == backend.Put && (n != nil && bytes.Equal(n.Data, op.Data) || op.Nested && len(op.Data) == 0):
			c.stored[op.Path] = sha256.Sum256(op.Data)
		default:
			return fmt.Errorf("the copy of %q does not read back as it was written", op.Path)
		}
	}
	return err
}
