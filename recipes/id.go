package recipes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/batch"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

// An idSource turns each number that it draws into a run of layout.IDsPerDraw IDs.
type idSource struct {
	link       *link.Link
	name, path string
}

// IDGen implements coord.Client.
func (c *Client) IDGen(name string, opts ...coord.IDOption) coord.IDGen {
	path, err := c.layout.IDs(name)
	source, options := idSource{c.link, name, path}, coord.NewIDOptions(opts...)
	if options.Blocks && (options.Block < 1 || options.Block > coord.MaxBlock) {
		err = fmt.Errorf("%w: Block(%d), and the limits are 1 and %d", coord.ErrInvalid, options.Block, coord.MaxBlock)
	}
	switch err = cmp.Or(c.err, err); {
	case err != nil:
		return badIDs{source.failed(err)}
	case options.Blocks:
		return &blockIDs{idSource: source, reserve: max(int64(options.Block), layout.IDsPerDraw/2)}
	}
	return c.counts.get(path, func() *strictIDs { return newStrictIDs(source) })
}

func (g idSource) failed(err error) error { return failed("draw an ID from", g.name, err) }

// draw returns the first ID of a run. It is not bound to any caller: it goes on
// until it has a number, so that the store also clears up after a lost reply.
func (g idSource) draw() (first int64, session *link.Session, err error) {
	op := backend.Op{Kind: backend.Draw, Path: g.path}
	err = g.link.Do(g.link.Context(), link.Data, func(s *link.Session, guard *link.Guard) error {
		result, err := s.Write(s.Context(), link.Write{Ops: []backend.Op{op}, Guard: guard})
		switch {
		case errors.Is(err, coord.ErrUnknownOutcome) || err == nil && result.Drawn[0] == 0:
			op.Redraw = true
			return link.ErrAgain
		case err != nil:
			return err
		case result.Drawn[0] >= (math.MaxInt64-guard.Floor)/layout.IDsPerDraw:
			return errors.New("the 63 bits of its IDs are used up")
		}
		first, session = guard.Floor+result.Drawn[0]*layout.IDsPerDraw, s
		return nil
	})
	return first, session, err
}

type badIDs struct{ err error }

func (b badIDs) Next(context.Context) (int64, error) { return 0, b.err }

// strictIDs serves each caller from a draw that began after its call, so its ID
// is above all that were returned before.
type strictIDs struct {
	idSource
	callers batch.Group[struct{}, int64]
}

func newStrictIDs(source idSource) *strictIDs {
	g := &strictIDs{idSource: source}
	g.callers.Lanes, g.callers.Go = 1, source.link.Go
	g.callers.NewFilter = func() batch.Filter[struct{}] {
		room := layout.IDsPerDraw
		return func(struct{}) batch.Verdict {
			if room--; room < 0 {
				return batch.Full
			}
			return batch.Take
		}
	}
	g.callers.Run = func(_ int, calls []*batch.Call[struct{}, int64]) {
		first, _, err := g.draw()
		for i, call := range calls {
			call.Finish(first+int64(i), err)
		}
	}
	return g
}

func (g *strictIDs) Next(ctx context.Context) (int64, error) {
	if ctx.Err() != nil {
		return 0, g.failed(ctx.Err())
	}
	call := g.callers.Submit(struct{}{})[0]
	if !call.Wait(ctx) {
		call.Withdraw()
		return 0, g.failed(ctx.Err())
	}
	id, err := call.Result()
	if err != nil {
		return 0, g.failed(err)
	}
	return id, nil
}
