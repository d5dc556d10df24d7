package faults

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/testserver"
)

// An operation is one call of the API, with what must be true after it. The cases that break single calls share them.
type operation struct {
	name  string
	setUp func(s stage) trial
}

func (o operation) String() string { return o.name }

// A stage is where one trial takes place. c is the client under test; the site's other client is never disturbed.
type stage struct {
	site
	t    *testing.T
	ctx  context.Context
	c    coord.Client
	name string
}

// A trial is an operation that is ready to be called.
type trial struct {
	call func(ctx context.Context) error
	// meanwhile, if set, covers the call's tracks while the caller is in doubt.
	meanwhile func()
	// check fails unless the store agrees with the call's result, and then clears up. It calls land at the
	// moment when a late request would do most harm.
	check func(err error, land func())
}

// calls are the operations that finish by themselves, and waits those that only their context or Close can end.
var (
	calls = slices.Concat(lineCalls(), queueCalls, configCalls, registryCalls, idCalls)
	waits = slices.Concat(lineWaits(), watchWaits)
)

const raisingTheFloor = "raise the floor"

// siteFor keeps a change of the guard away from other operations, whose writes it would fail.
func (o operation) siteFor(t *testing.T, srv *testserver.Server, shared site) site {
	if o.name == raisingTheFloor {
		return newSite(t, freshRoot(srv))
	}
	return shared
}

func (o operation) stage(t *testing.T, at site, c coord.Client, name string) trial {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience) // some cases stage every operation before they call one
	tr := o.setUp(stage{at, t, ctx, c, name})
	check := tr.check
	tr.check = func(err error, land func()) {
		defer cancel()
		check(err, land)
		land()
		at.awaitNoOrphans(t, name)
	}
	return tr
}

func nothing() {}

// agree fails unless a write was applied as often as its result allows.
func (s stage) agree(err error, applied int) {
	s.t.Helper()
	switch {
	case err == nil && applied == 1, err != nil && applied == 0, errors.Is(err, coord.ErrUnknownOutcome) && applied == 1:
	default:
		s.t.Errorf("the call returned %v, and was applied %d times", err, applied)
	}
}

func once(applied bool) int {
	if applied {
		return 1
	}
	return 0
}
