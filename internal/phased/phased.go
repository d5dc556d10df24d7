// Package phased runs the contract suite on migrating clients, for our own tests.
package phased

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
	"github.com/coordkit/coordkit/migrate"
	"github.com/coordkit/coordkit/recipes"
)

// Resting lists the phases that a migration rests in.
var Resting = []migrate.Phase{migrate.Old, migrate.Both, migrate.Switched, migrate.New}

// An End is a store, and a way to it that can be cut.
type End struct {
	Store backend.Store
	Dial  coordtest.Dialer
}

// Target gives each case a migration that rests in phase. A cut client loses both
// stores.
func Target(from, to End, phase migrate.Phase) coordtest.Target {
	var prepared sync.Map
	open := func(ctx context.Context, spec coordtest.ClientSpec, fromWay, toWay backend.Store) (coord.Client, error) {
		cfg := recipes.Config{Root: spec.Root, TTL: spec.TTL, Identity: spec.Identity}
		ready := make(chan struct{})
		if earlier, taken := prepared.LoadOrStore(spec.Root, ready); taken {
			<-earlier.(chan struct{})
		} else {
			err := advance(ctx, migrate.End{Store: from.Store, Config: cfg}, migrate.End{Store: to.Store, Config: cfg}, phase)
			if close(ready); err != nil {
				return nil, err
			}
		}
		client, err := migrate.Open(ctx, migrate.End{Store: fromWay, Config: cfg}, migrate.End{Store: toWay, Config: cfg})
		if err != nil {
			return nil, err
		}
		return client, nil
	}
	source, destination := coordtest.ForStore(from.Store, "", nil), coordtest.ForStore(to.Store, "", nil)
	return coordtest.Target{
		Open: func(ctx context.Context, spec coordtest.ClientSpec) (coord.Client, error) {
			return open(ctx, spec, from.Store, to.Store)
		},
		OpenFaulty: func(ctx context.Context, spec coordtest.ClientSpec) (coord.Client, coordtest.Network, error) {
			fromWay, fromNetwork, fromErr := from.Dial()
			toWay, toNetwork, toErr := to.Dial()
			both := networks{fromNetwork, toNetwork}
			if err := errors.Join(fromErr, toErr); err != nil {
				return nil, nil, errors.Join(err, both.Close())
			}
			client, err := open(ctx, spec, fromWay, toWay)
			if err != nil {
				return nil, nil, errors.Join(err, both.Close())
			}
			return client, both, nil
		},
		Nodes: func(ctx context.Context, root string) ([]backend.Node, error) {
			old, oldErr := source.Nodes(ctx, root)
			moved, movedErr := destination.Nodes(ctx, root)
			return append(old, moved...), errors.Join(oldErr, movedErr)
		},
	}
}

func advance(ctx context.Context, from, to migrate.End, phase migrate.Phase) error {
	operator, err := migrate.Operate(ctx, from, to)
	if err != nil {
		return err
	}
	_, err = operator.Advance(ctx, migrate.AdvanceOptions{To: phase})
	return errors.Join(err, operator.Close())
}

type networks [2]coordtest.Network

func (n networks) Cut() {
	n[0].Cut()
	n[1].Cut()
}

func (n networks) Heal() {
	n[0].Heal()
	n[1].Heal()
}

func (n networks) Close() (err error) {
	for _, network := range n {
		if closer, ok := network.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
	}
	return err
}
