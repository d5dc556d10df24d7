package coordtest_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coordtest"
)

// A flaw is a way to get a backend.Session wrong.
type flaw func(backend.Session) backend.Session

type flawedStore struct {
	backend.Store
	flaw flaw
}

func (s flawedStore) Connect(ctx context.Context, cfg backend.SessionConfig) (backend.Session, error) {
	session, err := s.Store.Connect(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return s.flaw(session), nil
}

type editsOps struct {
	backend.Session
	edit func(*backend.Op)
}

func editing(edit func(*backend.Op)) flaw {
	return func(s backend.Session) backend.Session { return editsOps{s, edit} }
}

func (s editsOps) Commit(ctx context.Context, txn backend.Txn) (backend.Result, error) {
	txn.Ops = slices.Clone(txn.Ops)
	for i := range txn.Ops {
		s.edit(&txn.Ops[i])
	}
	return s.Session.Commit(ctx, txn)
}

func ignoring(test backend.Test) flaw {
	return editing(func(op *backend.Op) {
		if op.If.Test == test {
			op.If = backend.Condition{}
		}
	})
}

type dropsAnEvent struct{ backend.Session }

func (s dropsAnEvent) Watch(ctx context.Context, q backend.Query, update func(backend.Update)) error {
	count := 0
	return s.Session.Watch(ctx, q, func(u backend.Update) {
		if count++; count != 3 {
			update(u)
		}
	})
}

// wakesAsHolder makes the classic mistake: whoever left must have been the holder.
type wakesAsHolder struct{ backend.Session }

func (s wakesAsHolder) Await(ctx context.Context, w backend.Wait) (backend.Gone, error) {
	gone, err := s.Session.Await(ctx, w)
	gone.HandedOff = w.HandOff
	return gone, err
}

type repeatsDraws struct{ backend.Session }

func (s repeatsDraws) Commit(ctx context.Context, txn backend.Txn) (backend.Result, error) {
	result, err := s.Session.Commit(ctx, txn)
	for i, n := range result.Drawn {
		result.Drawn[i] = n + n%2
	}
	return result, err
}

// toldLate hears of the end of its session only after the store has acted on it.
type toldLate struct {
	backend.Session
	late context.Context
}

func tellingLate(s backend.Session) backend.Session {
	late, cancel := context.WithCancelCause(context.Background())
	context.AfterFunc(s.Context(), func() {
		time.AfterFunc(time.Second, func() { cancel(context.Cause(s.Context())) })
	})
	return toldLate{s, late}
}

func (s toldLate) Context() context.Context { return s.late }

// Await keeps the end from a holder that watches its own node.
func (s toldLate) Await(ctx context.Context, w backend.Wait) (backend.Gone, error) {
	gone, err := s.Session.Await(ctx, w)
	s.stall(ctx)
	return gone, err
}

func (s toldLate) Watch(ctx context.Context, q backend.Query, update func(backend.Update)) error {
	defer s.stall(ctx)
	return s.Session.Watch(ctx, q, update)
}

func (s toldLate) stall(ctx context.Context) {
	if s.Session.Context().Err() != nil {
		select {
		case <-s.late.Done():
		case <-ctx.Done():
		}
	}
}

func TestTheSuiteCatchesBrokenStores(t *testing.T) {
	for name, test := range map[string]struct {
		flaw     flaw
		caughtBy []string
	}{
		"ignores a revision": {ignoring(backend.TestRev), []string{
			"ConfigWatch/VersionsNeverReused/compare_and_swap_loses_no_update",
		}},
		"ignores absence": {ignoring(backend.TestAbsent), []string{
			"ConfigWatch/VersionsNeverReused/one_IfAbsent_wins_a_race",
		}},
		"ignores a creation": {ignoring(backend.TestCreated), []string{
			"ConfigWatch/Fenced/Delete_and_Apply_under_While",
		}},
		"drops a watch event": {func(s backend.Session) backend.Session { return dropsAnEvent{s} }, []string{
			"ConfigWatch/WatchesConverge/Watch_reports_created_changed_and_deleted",
			"ConfigWatch/WatchesConverge/WatchTree_reports_children_at_any_depth",
			"Registry/WatchesConverge/Watch_follows_the_set",
		}},
		"keeps ephemeral nodes": {editing(func(op *backend.Op) { op.Ephemeral = false }), []string{
			"Lock/ToldFirst/a_holder_that_is_cut_off_knows_before_its_rival",
			"Queue/NoItemLost/the_item_of_a_consumer_that_is_cut_off_returns",
			"Registry/RegistrationsHeal/after_a_lost_session",
		}},
		"takes any departure for a release": {func(s backend.Session) backend.Session { return wakesAsHolder{s} }, []string{
			"Lock/OneHolder/2_of_4_dies_and_3_waits_for_1",
			"Election/OneHolder/2_of_4_dies_and_3_waits_for_1",
		}},
		"repeats a number": {func(s backend.Session) backend.Session { return repeatsDraws{s} }, []string{
			"IDGen/IDs/each_is_above_all_returned_before_its_call",
		}},
		"tells a holder too late": {tellingLate, []string{
			"Lock/ToldFirst/a_holder_that_is_cut_off_knows_before_its_rival",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			cases := slices.DeleteFunc(coordtest.Cases(), func(c coordtest.Case) bool {
				return !slices.Contains(test.caughtBy, c.String())
			})
			require.Len(t, cases, len(test.caughtBy))
			check := func(f flaw, expect assert.ErrorAssertionFunc) {
				synctest.Test(t, func(t *testing.T) {
					target := wrappedMemory(func(s backend.Store) backend.Store { return flawedStore{s, f} })
					for result := range coordtest.Check(t.Context(), target, cases) {
						t.Logf("%s: %v", result.Case, result.Err)
						expect(t, result.Err, result.Case.String())
					}
				})
			}
			check(editing(func(*backend.Op) {}), assert.NoError)
			check(test.flaw, assert.Error)
		})
	}
}
