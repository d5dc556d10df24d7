package patterns

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"time"

	"github.com/coordkit/coordkit/coord"
)

// A record is all the lasting state of one named thing: JSON in one config key,
// in a space that the thing has to itself. The zero T is stored as no key, so a
// thing at rest leaves nothing in the store.
type record[T any] struct{ space coord.Client }

const recordKey = "state"

func newRecord[T any](c coord.Client, kind, name string) record[T] {
	return record[T]{c.Space("coordkit." + kind).Space(name)}
}

// A snapshot is one state of a record. Its version is 0 if there was no key.
type snapshot[T any] struct {
	value   T
	version int64
}

func decode[T any](entry coord.Entry) (snapshot[T], error) {
	s := snapshot[T]{version: entry.Version}
	if entry.Version == 0 {
		return s, nil
	}
	if err := json.Unmarshal(entry.Value, &s.value); err != nil {
		return s, fmt.Errorf("%w: its stored state is corrupt: %w", coord.ErrInvalid, err)
	}
	return s, nil
}

func (r record[T]) read(ctx context.Context) (snapshot[T], error) {
	entry, err := r.space.Config().Get(ctx, recordKey)
	if err != nil && !errors.Is(err, coord.ErrNotFound) {
		return snapshot[T]{}, err
	}
	return decode[T](entry)
}

// swap replaces the state at version with value, or returns coord.ErrConflict.
func (r record[T]) swap(ctx context.Context, version int64, value T, conds ...coord.Condition) (snapshot[T], error) {
	expected := coord.IfVersion(version)
	if version == 0 {
		expected = coord.IfAbsent()
	}
	conds = append(conds, expected)
	next := snapshot[T]{value: value}
	if reflect.ValueOf(value).IsZero() {
		return next, r.space.Config().Delete(ctx, recordKey, conds...)
	}
	data, err := json.Marshal(value)
	if err == nil {
		next.version, err = r.space.Config().Set(ctx, recordKey, data, conds...)
	}
	return next, err
}

// update applies edit to the present state, atomically, and returns the result.
// edit may be called several times, and reports whether it changed anything.
func (r record[T]) update(ctx context.Context, edit func(*T) (bool, error), conds ...coord.Condition) (T, error) {
	for conflicts := 0; ; conflicts++ {
		began := time.Now()
		s, err := r.read(ctx)
		if err != nil {
			return s.value, err
		}
		if changed, err := edit(&s.value); !changed || err != nil {
			return s.value, err
		}
		if _, err := r.swap(ctx, s.version, s.value, conds...); !errors.Is(err, coord.ErrConflict) {
			return s.value, err
		}
		giveWay(ctx, conflicts, time.Since(began))
	}
}

// giveWay pauses after a lost race that took so long. Without it, n rivals would
// make n tries for each that wins.
func giveWay(ctx context.Context, earlierConflicts int, took time.Duration) {
	const maxDoublings, longest = 5, time.Second
	select {
	case <-time.After(rand.N(min(took<<min(earlierConflicts, maxDoublings), longest) + 1)):
	case <-ctx.Done():
	}
}

// watch calls step with the present state and later ones, until step is done.
func (r record[T]) watch(ctx context.Context, step func(T) (done bool, err error)) error {
	for event, err := range r.space.Config().Watch(ctx, recordKey) {
		if err != nil {
			return err
		}
		s, err := decode[T](event.Entry)
		if err != nil {
			return err
		}
		if done, err := step(s.value); done || err != nil {
			return err
		}
	}
	return errWatchEnded
}

// errWatchEnded can come only from a Client that breaks coord's contract.
var errWatchEnded = errors.New("a watch ended without an error")
