package history_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/history"
)

// Each case breaks one safeguard from below, and plays the schedules until the
// check that stands behind that safeguard fails.
func TestChecksCatchAMissingSafeguard(t *testing.T) {
	for _, c := range []struct {
		name     string
		wrap     func(backend.Session) backend.Session
		workload history.Workload
		want     error
		pictured bool
	}{
		{"session deadline/lock", withoutDeadline, history.Lock, history.ErrHolders, true},
		{"session deadline/rwlock", withoutDeadline, history.RWLock, history.ErrHolders, true},
		{"session deadline/semaphore", withoutDeadline, history.Semaphore, history.ErrHolders, true},
		{"session deadline/queue", withoutDeadline, history.Queue, history.ErrQueue, false},
		{"lost-reply recovery/config", withoutReceipts, history.Config, history.ErrConfig, true},
		{"lost-reply recovery/queue", withoutReceipts, history.Queue, history.ErrOutcome, false},
		{"lost-reply recovery/lock", withoutReceipts, history.UnfairLock, history.ErrNotConverged, false},
		{"fence", withoutFence, history.Lock, history.ErrFence, false},
		{"atomic writes", withSplitWrites, history.Config, history.ErrWatch, false},
		{"durable puts", withLostItems, history.Queue, history.ErrQueue, false},
		{"rising numbers", withStaleDraws, history.IDs, history.ErrIDs, false},
		{"watches/config", withDeafWatches, history.Config, history.ErrNotConverged, false},
		{"watches/registry", withDeafWatches, history.Registry, history.ErrNotConverged, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			const tries = 2000
			for n := range tries {
				sim := &simulation{seed: uint64(n), sabotage: func(s backend.Store) backend.Store { return wrappedStore{s, c.wrap} }}
				folder := t.TempDir()
				_, err := sim.run(t, schedules(c.workload).Example(n), folder)
				if !errors.Is(err, c.want) {
					continue
				}
				pictures, _ := os.ReadDir(folder)
				if c.pictured && len(pictures) == 0 { // another check of this kind saw it first
					continue
				}
				t.Logf("caught by schedule %d: %v", n+1, err)
				require.Regexp(t, `^seed \d+`, err)
				for _, picture := range pictures {
					require.ErrorContains(t, err, filepath.Join(folder, picture.Name()))
				}
				return
			}
			t.Fatalf("none of %d schedules gave %q", tries, c.want)
		})
	}
}

type wrappedStore struct {
	backend.Store
	wrap func(backend.Session) backend.Session
}

func (s wrappedStore) Connect(ctx context.Context, cfg backend.SessionConfig) (backend.Session, error) {
	session, err := s.Store.Connect(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return s.wrap(session), nil
}

// A toldLate session learns of its end only some time after the store has expired
// it, as the stores' own clients do. Until then its calls hang.
type toldLate struct {
	backend.Session
	ctx context.Context
}

func withoutDeadline(s backend.Session) backend.Session {
	ctx, cancel := context.WithCancelCause(context.Background())
	context.AfterFunc(s.Context(), func() { time.AfterFunc(simTTL, func() { cancel(coord.ErrLost) }) })
	return toldLate{s, ctx}
}

func (s toldLate) Context() context.Context { return s.ctx }

func (s toldLate) hangIfEnded(ctx context.Context) {
	if s.Session.Context().Err() != nil {
		select {
		case <-s.ctx.Done():
		case <-ctx.Done():
		}
	}
}

func (s toldLate) Read(ctx context.Context, queries ...backend.Query) ([][]backend.Node, error) {
	defer s.hangIfEnded(ctx)
	return s.Session.Read(ctx, queries...)
}

func (s toldLate) Commit(ctx context.Context, txn backend.Txn) (backend.Result, error) {
	defer s.hangIfEnded(ctx)
	return s.Session.Commit(ctx, txn)
}

func (s toldLate) Await(ctx context.Context, w backend.Wait) (backend.Gone, error) {
	defer s.hangIfEnded(ctx)
	return s.Session.Await(ctx, w)
}

func (s toldLate) Watch(ctx context.Context, q backend.Query, update func(backend.Update)) error {
	defer s.hangIfEnded(ctx)
	return s.Session.Watch(ctx, q, update)
}

type commitHook struct {
	backend.Session
	commit func(context.Context, backend.Txn) (backend.Result, error)
}

func (s commitHook) Commit(ctx context.Context, txn backend.Txn) (backend.Result, error) {
	return s.commit(ctx, txn)
}

func editingOps(s backend.Session, edit func(*backend.Op)) backend.Session {
	return commitHook{s, func(ctx context.Context, txn backend.Txn) (backend.Result, error) {
		txn.Ops = slices.Clone(txn.Ops)
		for i := range txn.Ops {
			edit(&txn.Ops[i])
		}
		return s.Commit(ctx, txn)
	}}
}

// withoutReceipts lets every swap of a receipt succeed. A write in doubt then
// always looks as if it had not been applied, and is sent again.
func withoutReceipts(s backend.Session) backend.Session {
	return editingOps(s, func(op *backend.Op) {
		if strings.Contains(op.Path, "/receipts/") && op.If.Test == backend.TestVersion {
			op.If = backend.Present()
		}
	})
}

// withoutFence leaves While with only the client's own look at the Hold.
func withoutFence(s backend.Session) backend.Session {
	return editingOps(s, func(op *backend.Op) {
		if op.Kind == backend.Check && strings.Contains(op.Path, "/locks/") {
			op.If = backend.Condition{}
		}
	})
}

func withLostItems(s backend.Session) backend.Session {
	appended := 0
	return editingOps(s, func(op *backend.Op) {
		if op.Kind == backend.Append {
			if appended++; appended%5 == 0 {
				op.Kind = backend.Check
			}
		}
	})
}

// withSplitWrites writes the last key of an Apply on its own.
func withSplitWrites(s backend.Session) backend.Session {
	return commitHook{s, func(ctx context.Context, txn backend.Txn) (backend.Result, error) {
		last := len(txn.Ops) - 1
		if !txn.Ops[last].Whole {
			return s.Commit(ctx, txn)
		}
		result, err := s.Commit(ctx, backend.Txn{Ops: txn.Ops[:last], Reads: txn.Reads})
		if err == nil {
			_, _ = s.Commit(ctx, backend.Txn{Ops: txn.Ops[last:]})
		}
		result.Drawn = nil
		return result, err
	}}
}

// withStaleDraws gives each draw the number of the one before: unique, but old.
func withStaleDraws(s backend.Session) backend.Session {
	kept := make(chan int64, 1)
	kept <- 0
	return commitHook{s, func(ctx context.Context, txn backend.Txn) (backend.Result, error) {
		result, err := s.Commit(ctx, txn)
		for i, number := range result.Drawn {
			if number != 0 {
				result.Drawn[i] = <-kept
				kept <- number
			}
		}
		return result, err
	}}
}

type deafWatches struct{ backend.Session }

// withDeafWatches reports no deletion.
func withDeafWatches(s backend.Session) backend.Session { return deafWatches{s} }

func (s deafWatches) Watch(ctx context.Context, q backend.Query, update func(backend.Update)) error {
	return s.Session.Watch(ctx, q, func(u backend.Update) {
		u.Deleted = nil
		update(u)
	})
}
