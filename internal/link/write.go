package link

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/batch"
)

// The size of any Write: a Txn's, less the guard and the receipt.
const (
	frameSteps, frameBytes = 2, 4 << 10

	MaxSteps = backend.MaxSteps - frameSteps
	MaxBytes = backend.MaxBytes - frameBytes
)

// Fits reports whether a Write can be this large.
func Fits(load backend.Load) bool {
	return load.Plus(backend.Load{Steps: frameSteps, Conditions: frameSteps, Bytes: frameBytes}).Fits()
}

// A Write is applied once or not at all, perhaps in one Txn with others.
//
// Its error is a *backend.Conflict, ErrAgain, coord.ErrUnknownOutcome, or the
// store's refusal. On success its Reads are always answered.
type Write struct {
	Ops   []backend.Op
	Reads []backend.Query
	// Guard is what the ops were built on. If it has moved, the write fails with
	// ErrAgain. It is nil for a write that is right in every phase.
	Guard *Guard
	// Repeatable is for deletes that cannot hit a successor. It needs no receipt,
	// which a full store would refuse. If it was sent twice, a conflict also
	// wraps backend.ErrInDoubt.
	Repeatable bool
}

// A Pending is a Write on its way.
type Pending = batch.Call[Write, backend.Result]

func (w Write) load() backend.Load { return backend.Txn{Ops: w.Ops, Reads: w.Reads}.Load() }

// AsConflict is nil if err is not a conflict.
func AsConflict(err error) *backend.Conflict {
	conflict, _ := errors.AsType[*backend.Conflict](err)
	return conflict
}

// Unknown is the error of a write that was cut short for reason.
func Unknown(reason error) error { return fmt.Errorf("%w: %w", coord.ErrUnknownOutcome, reason) }

// Submit starts writes that nobody will take back. Each finishes by the end of
// the session at the latest.
func (s *Session) Submit(writes ...Write) []*Pending { return s.writes.Submit(writes...) }

// Write applies w.
func (s *Session) Write(ctx context.Context, w Write) (backend.Result, error) {
	return s.WriteOrUndo(ctx, w, nil)
}

// WriteOrUndo applies w. If ctx ends first and w is applied after all, it calls
// undo in the background.
func (s *Session) WriteOrUndo(ctx context.Context, w Write, undo func(backend.Result)) (backend.Result, error) {
	if load := w.load(); !Fits(load) {
		return backend.Result{}, fmt.Errorf("%w: the write comes to %d steps and %d bytes, and the limits are %d and %d",
			coord.ErrInvalid, load.Steps, load.Bytes, MaxSteps, MaxBytes)
	}
	if err := s.Connected(ctx); err != nil {
		return backend.Result{}, err
	}
	pending := s.Submit(w)[0]
	result, err := Outcome(ctx, pending)
	unknown := errors.Is(err, coord.ErrUnknownOutcome)
	if !unknown && errors.Is(err, context.Canceled) { // it was withdrawn, and ctx may be the session's own
		return result, s.why(ctx, err)
	}
	if unknown && ctx == s.ctx { // its Err would say only that it was cancelled
		err = Unknown(context.Cause(s.ctx))
	}
	if undo != nil && unknown {
		s.link.Go(func() {
			if result, err := pending.Result(); err == nil {
				undo(result)
			}
		})
	}
	return result, err
}

// Outcome waits for a call that writes, and withdraws it if ctx ends in time.
func Outcome[In, Out any](ctx context.Context, call *batch.Call[In, Out]) (out Out, err error) {
	switch {
	case call.Wait(ctx):
		return call.Result()
	case call.Withdraw():
		return out, ctx.Err()
	}
	return out, Unknown(ctx.Err())
}

// newWriteFilter keeps apart writes that touch one node, unless both only check
// it, and writes that join one line, whose tokens would be equal.
func newWriteFilter() batch.Filter[Write] {
	var taken backend.Load
	touched := map[string]backend.Op{}
	joinsLine := func(op backend.Op) bool { return op.Kind == backend.Append && op.Ephemeral }
	clashes := func(op backend.Op, path string) bool {
		other, seen := touched[path]
		return seen && (op.Kind != backend.Check || other.Kind != backend.Check || op.If != other.If)
	}
	return func(w Write) batch.Verdict {
		with := taken.Plus(w.load())
		// A larger crowd is served sooner by several lanes than by one bulk Txn.
		if taken.Steps > 0 && (with.Steps > MaxSteps || !Fits(with)) {
			return batch.Full
		}
		for _, op := range w.Ops {
			if clashes(op, op.Path) || joinsLine(op) && clashes(op, backend.Parent(op.Path)) {
				return batch.Pass
			}
		}
		for _, op := range w.Ops {
			if touched[op.Path] = op; joinsLine(op) {
				touched[backend.Parent(op.Path)] = op
			}
		}
		taken = with
		return batch.Take
	}
}

// runBatch sends the writes as one Txn, and again without each that fails.
func (s *Session) runBatch(lane int, calls []*Pending) {
	resent := false
	for {
		guard, alive := s.Guard(), s.Connected(s.ctx) == nil
		calls = slices.DeleteFunc(calls, func(c *Pending) bool {
			outdated := !alive || c.In.Guard != nil && c.In.Guard != guard
			if outdated {
				c.Finish(backend.Result{}, ErrAgain)
			}
			return outdated
		})
		if len(calls) == 0 {
			return
		}
		m := merge(calls, &s.receipts[lane], s.checkGuard(guard))
		result, err := s.commit(m)
		conflict := AsConflict(err)
		switch {
		case err == nil:
			s.finishAll(m, result)
			return
		case errors.Is(err, errNotApplied):
		case errors.Is(err, backend.ErrInDoubt):
			resent = true
		case conflict != nil:
			if err := s.checkFrame(m, conflict, guard); err != nil {
				s.Abandon(err.Error())
			}
			calls = m.finishConflicted(conflict, resent)
		case len(calls) > 1 && !errors.Is(err, coord.ErrUnknownOutcome):
			// The store may have refused only one of them.
			for _, c := range calls {
				s.runBatch(lane, []*Pending{c})
			}
			return
		default:
			for _, c := range calls {
				c.Finish(backend.Result{}, err)
			}
			return
		}
	}
}

func (s *Session) checkGuard(g *Guard) backend.Op {
	return backend.Op{Kind: backend.Check, Path: s.link.GuardPath(), If: backend.AtVersion(g.Version)}
}

// checkFrame deals with a conflict on the receipt or the guard.
func (s *Session) checkFrame(m *merged, conflict *backend.Conflict, checked *Guard) error {
	if m.receipt != nil && slices.Contains(conflict.Ops, 0) {
		return errReceiptMoved
	}
	if !slices.Contains(conflict.Ops, m.guardAt) {
		return nil
	}
	guard, err := s.RefreshGuard(s.ctx)
	if guard == checked {
		return errors.New("the guard node went backwards")
	}
	return err
}

func (s *Session) finishAll(m *merged, result backend.Result) {
	if result.Reads == nil && len(m.txn.Reads) > 0 {
		var err error
		if result.Reads, err = s.Read(s.ctx, m.txn.Reads...); err != nil {
			// The callers cannot find the nodes that they made, but this removes them.
			s.Abandon(fmt.Sprintf("reading after a write: %v", err))
			for _, c := range m.calls {
				c.Finish(backend.Result{}, Unknown(context.Cause(s.ctx)))
			}
			return
		}
	}
	m.finishApplied(result)
}

// litterDelay lets one write delete the litter of many.
const litterDelay = 20 * time.Millisecond

func (s *Session) discard(paths []string) {
	if len(paths) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.litter) == 0 {
		time.AfterFunc(litterDelay, s.sweepLitter)
	}
	s.litter = append(s.litter, paths...)
}

func (s *Session) sweepLitter() {
	s.mu.Lock()
	paths := s.litter
	s.litter = nil
	s.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	writes := make([]Write, len(paths))
	for i, path := range paths {
		writes[i] = Write{Ops: []backend.Op{{Kind: backend.Delete, Path: path}}, Repeatable: true}
	}
	s.Submit(writes...)
}
