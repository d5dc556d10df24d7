package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

const (
	// firstSeal is how long the first seal may last. One that runs out is lifted,
	// and the next may last a little longer.
	firstSeal = 900 * time.Millisecond
	maxSeals  = 8
	// A pass this short leaves so little to copy that the seal can follow.
	shortPass = 100 * time.Millisecond
	maxPasses = 20
)

// switchOver copies the bulk, seals the source, copies the rest and switches.
func (a *advance) switchOver(ctx context.Context, s *link.Session, g *link.Guard) error {
	plain, err := a.awaitAcks(ctx, s, g, g.Migration.PeerID)
	if err != nil || len(plain) > 0 {
		return cmp.Or(err, a.refuseOldClients(plain, nil))
	}
	a.report(Progress{Doing: "preparing the switch, which is the point of no return"})
	return a.withCopier(ctx, s, g, func(c *copier) error {
		limit := firstSeal
		for range maxSeals {
			if err := a.prepareSeal(ctx, c); err != nil {
				return err
			}
			if err = a.sealAndSwitch(ctx, c, min(limit, a.pair.sealLife())); !errors.Is(err, errSealLifted) {
				return err
			}
			limit += limit / 2
		}
		return fmt.Errorf("gave up after %d seals: %w", maxSeals, err)
	})
}

// prepareSeal does all that can be done without pausing anybody.
func (a *advance) prepareSeal(ctx context.Context, c *copier) error {
	for pass := 1; ; pass++ {
		g := c.source.Guard()
		if phaseOf(g.Migration) != Both || g.Floor != c.floor {
			return link.ErrAgain
		}
		began := time.Now()
		if err := a.checkClients(ctx, c, g); err != nil {
			return err
		}
		checked := time.Now()
		if err := cmp.Or(c.catchUp(ctx), c.pass(ctx)); err != nil {
			return err
		}
		// After a long wait for a client, the others may have changed too.
		if pass > 1 && time.Since(began) < shortPass || pass >= maxPasses && checked.Sub(began) < firstSeal {
			c.checked = g
			return nil
		}
	}
}

func (a *advance) checkClients(ctx context.Context, c *copier, g *link.Guard) error {
	plain, err := a.awaitAcks(ctx, c.source, g, g.Migration.PeerID)
	if err != nil {
		return err
	}
	foreign, err := strangers(ctx, c.source, c.ephemeralNodes())
	return cmp.Or(err, a.refuseOldClients(plain, foreign))
}

var errSealLifted = errors.New("the seal was lifted")

func (a *advance) sealAndSwitch(ctx context.Context, c *copier, limit time.Duration) error {
	s, began := c.source, time.Now()
	// The guard is the one that all clients have acknowledged, or this fails.
	if err := s.ChangeGuard(ctx, c.checked, func(next *link.Guard) { next.Migration.Phase = Sealed }); err != nil {
		return err
	}
	sealed := s.Guard()
	if sealed.Version != c.checked.Version+1 {
		return errSealLifted
	}
	timed, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	// The seal is lifted on time even while the copier still waits for its writes.
	lifted := make(chan time.Duration, 1)
	lift := func() {
		lifting, stop := context.WithTimeout(context.WithoutCancel(ctx), a.pair.sealLife())
		defer stop()
		_ = unseal(lifting, s, sealed) // failing that, the clients lift it
		lifted <- time.Since(began)
	}
	keep := context.AfterFunc(timed, lift)
	err := a.finishCopy(timed, c, sealed)
	kept := keep()
	if !kept {
		err = cmp.Or(err, timed.Err())
	}
	if err == nil {
		// This one write is the point of no return. It fails if the seal has lapsed.
		if err = s.ChangeGuard(ctx, sealed, func(next *link.Guard) { next.Migration.Phase = Switched }); err == nil {
			err = a.pair.goLive(ctx)
			a.report(Progress{Doing: "switched", Pause: time.Since(began)})
			return err
		}
	}
	if kept {
		lift()
	}
	a.report(Progress{Doing: "lifted the seal: " + err.Error(), Pause: <-lifted})
	if ctx.Err() == nil && (timed.Err() != nil || errors.Is(err, link.ErrAgain)) {
		return fmt.Errorf("%w: %s", errSealLifted, err.Error())
	}
	return err
}

// finishCopy leaves the destination ready to go live.
func (a *advance) finishCopy(ctx context.Context, c *copier, sealed *link.Guard) error {
	floor, err := a.highestIssued(ctx, c.source, sealed)
	if err == nil {
		err = c.catchUp(ctx)
	}
	if err == nil {
		err = c.pass(ctx)
	}
	if err == nil {
		err = a.checkClients(ctx, c, sealed)
	}
	if err != nil {
		return err
	}
	return c.raiseFloor(ctx, floor)
}

// highestIssued is above every token, version and ID of the sealed source. A store
// that counts for each generator lists them. In any other, one draw will do.
func (a *advance) highestIssued(ctx context.Context, s *link.Session, sealed *link.Guard) (int64, error) {
	places := a.pair.from.layout
	var folders []backend.Query
	for _, folder := range places.IDFolders() {
		folders = append(folders, backend.Query{Path: folder, Depth: backend.Children, Detail: backend.Names})
	}
	listings, err := s.Read(ctx, folders...)
	if err != nil {
		return 0, err
	}
	paths := []string{places.SpareIDs()}
	for _, n := range slices.Concat(listings...) {
		paths = append(paths, n.Path)
	}
	slices.Sort(paths)
	highest := sealed.Rev
	for paths = slices.Compact(paths); len(paths) > 0; {
		writes := make([]link.Write, len(paths))
		for i, path := range paths {
			writes[i].Ops = []backend.Op{{Kind: backend.Draw, Path: path}}
		}
		paths = nil
		for _, pending := range s.Submit(writes...) {
			result, err := link.Outcome(ctx, pending)
			if err != nil {
				return 0, err
			}
			if highest = max(highest, result.Drawn[0]*layout.IDsPerDraw); result.Drawn[0] == 0 {
				paths = append(paths, pending.In.Ops[0].Path)
			}
		}
	}
	return sealed.Floor + highest, nil
}
