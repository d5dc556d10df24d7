package migrate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// Status is where a migration stands.
type Status struct {
	Phase Phase  `json:"phase"`
	From  string `json:"from"`
	To    string `json:"to"`
	// Acknowledged and Waiting have the identities of the migrating clients that
	// have, and have not, carried out the phase.
	Acknowledged []string `json:"acknowledged"`
	Waiting      []string `json:"waiting"`
	// Plain has those of the coordkit clients that know only the source.
	Plain []string `json:"plain"`
}

// Status is quick, whatever is stored. In the phase New it lists no clients.
func (o *Operator) Status(ctx context.Context) (Status, error) {
	p := o.pair
	phase, err := o.phase(ctx)
	status := Status{phase, p.from.String(), p.to.String(), []string{}, []string{}, []string{}}
	if err != nil || phase == New {
		return status, err
	}
	err = o.onSource(ctx, func(s *link.Session, g *link.Guard) error {
		want := link.Ack{Rev: g.Rev, Destination: g.Migration.PeerID}
		if to := p.view().to; to != nil {
			want.Destination = to.Internals().Link.Guard().ID
		}
		members, err := listMembers(ctx, s)
		r := callRoll(members, want)
		status.Acknowledged = append(status.Acknowledged[:0], r.acknowledged...)
		status.Waiting, status.Plain = append(status.Waiting[:0], r.waiting...), append(status.Plain[:0], r.plain...)
		return err
	})
	return status, err
}

// A Report compares the two stores.
type Report struct {
	// Compared counts the source's keys and queue nodes.
	Compared    int          `json:"compared"`
	Differences []Difference `json:"differences"`
	// LeftBehind has the source's nodes that are not coordkit's, or cannot be read.
	LeftBehind []string `json:"leftBehind"`
	// Foreign has the source's nodes that live clients of other libraries own.
	Foreign []string `json:"foreign"`
}

// A Difference is a node that is not in the destination as it is in the source.
type Difference struct {
	// Kind is "missing", "different" or "extra".
	Kind string `json:"kind"`
	// Path is the node's in the source, or for an extra one in the destination.
	Path string `json:"path"`
}

// Verify reads all of both stores. Before the switch, the differences are what is
// left to copy. After it they are what has changed since, and once the source is
// out of use it returns [ErrSwitched].
func (o *Operator) Verify(ctx context.Context) (report Report, err error) {
	p := o.pair
	if p.view().done {
		return report, fmt.Errorf("verify: the migration is complete and the old store is out of use: %w", ErrSwitched)
	}
	var stored map[string]digest
	err = o.onSource(ctx, func(s *link.Session, g *link.Guard) error {
		err := p.onDestination(ctx, func(to *link.Session, _ *link.Guard) (err error) {
			stored, err = digests(ctx, to, p.to.layout)
			return err
		})
		if err == nil {
			report, err = o.compare(ctx, s, g, stored)
		}
		return err
	})
	return report, err
}

func (o *Operator) compare(ctx context.Context, s *link.Session, g *link.Guard, stored map[string]digest) (Report, error) {
	from, to := o.pair.from.layout, o.pair.to.layout
	report := Report{Differences: []Difference{}, LeftBehind: []string{}}
	var ephemeral []backend.Node
	err := eachLasting(ctx, s, from, func(n backend.Node) {
		if from.ClassOf(n) == layout.Passing {
			if from.IsStranger(n) {
				ephemeral = append(ephemeral, n)
			}
			return
		}
		op, err := layout.CopyOf(n, from, to, g.Floor)
		if err != nil {
			report.LeftBehind = append(report.LeftBehind, n.Path)
			return
		}
		report.Compared++
		if sum, exists := stored[op.Path]; !exists {
			report.Differences = append(report.Differences, Difference{"missing", n.Path})
		} else if sum != sha256.Sum256(op.Data) {
			report.Differences = append(report.Differences, Difference{"different", n.Path})
		}
		delete(stored, op.Path)
	})
	if err != nil {
		return report, err
	}
	for path := range stored {
		report.Differences = append(report.Differences, Difference{"extra", path})
	}
	foreign, err := strangers(ctx, s, ephemeral)
	report.Foreign = append([]string{}, foreign...)
	slices.SortFunc(report.Differences, func(a, b Difference) int { return cmp.Compare(a.Path, b.Path) })
	slices.Sort(report.LeftBehind)
	slices.Sort(report.Foreign)
	return report, err
}
