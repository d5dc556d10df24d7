package patterns

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/coordkit/coordkit/coord"
)

// A Transaction is a two-phase commit among named participants. It commits if all
// vote for it. It aborts if one votes against it, or dies between joining and voting.
// The store decides, in the write of the last vote, so there is no coordinator whose
// death could block it. The outcome lasts until Forget.
type Transaction struct {
	name         string
	participants []string
	record       record[ballot]
	// err is that of a bad list of participants.
	err error
}

// An Outcome is the same for all who ask.
type Outcome struct {
	Committed bool `json:"committed"`
	// Reason says why it aborted, in up to 4 KiB.
	Reason string `json:"reason,omitempty"`
}

// A ballot is the stored state.
type ballot struct {
	// ID tells it from the ballots that had this name before a Forget.
	ID      string   `json:"id"`
	Voters  []voter  `json:"voters"`
	Outcome *Outcome `json:"outcome,omitempty"`
}

type voter struct {
	Name     string `json:"name"`
	Presence string `json:"presence,omitempty"`
	Voted    bool   `json:"voted,omitempty"`
}

func (b *ballot) voter(name string) *voter {
	return &b.Voters[slices.IndexFunc(b.Voters, func(v voter) bool { return v.Name == name })]
}

// abort reports whether it came in time.
func (b *ballot) abort(reason string) bool {
	const maxReason = 4 << 10
	if b.Outcome != nil {
		return false
	}
	b.Outcome = &Outcome{Reason: strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")}
	return true
}

// desert aborts unless the participant, which is gone, has voted.
func (b *ballot) desert(name string) bool {
	return !b.voter(name).Voted && b.abort(fmt.Sprintf("%q died or gave up before it voted", name))
}

// vote is against if objection is not nil. It reports whether it came in time.
func (b *ballot) vote(name string, objection error) bool {
	if objection != nil {
		return b.abort(fmt.Sprintf("%q voted against: %v", name, objection))
	}
	if b.Outcome != nil {
		return false
	}
	b.voter(name).Voted = true
	if !slices.ContainsFunc(b.Voters, func(v voter) bool { return !v.Voted }) {
		b.Outcome = &Outcome{Committed: true}
	}
	return true
}

// NewTransaction returns the transaction called name. All who use it must list the
// same participants, in any order, or they get coord.ErrInvalid.
func NewTransaction(c coord.Client, name string, participants ...string) *Transaction {
	sorted := slices.Sorted(slices.Values(participants))
	return &Transaction{name, sorted, newRecord[ballot](c, "transaction", name), checkParticipants(sorted)}
}

func checkParticipants(sorted []string) error {
	if len(sorted) < 1 || len(sorted) > MaxParties {
		return fmt.Errorf("%w: %d participants, and the limits are 1 and %d", coord.ErrInvalid, len(sorted), MaxParties)
	}
	for i, name := range sorted {
		if name == "" || len(name) > coord.MaxName || !utf8.ValidString(name) {
			return fmt.Errorf("%w: participant %.100q is not 1 to %d bytes of UTF-8", coord.ErrInvalid, name, coord.MaxName)
		}
		if i > 0 && name == sorted[i-1] {
			return fmt.Errorf("%w: participant %.100q is listed twice", coord.ErrInvalid, name)
		}
	}
	return nil
}

var errForgotten = fmt.Errorf("%w: it was forgotten before this caller had learned its outcome", coord.ErrNotFound)

// check makes sure that b is the ballot with this ID, or with no ID any ballot, and
// that it has our participants.
func (t *Transaction) check(b ballot, id string) error {
	switch {
	case id != "" && b.ID != id:
		return errForgotten
	case !slices.EqualFunc(b.Voters, t.participants, func(v voter, name string) bool { return v.Name == name }):
		return fmt.Errorf("%w: it has begun with other participants", coord.ErrInvalid)
	}
	return nil
}

// edit changes the ballot with this ID. With no ID, it begins one if there is none.
func (t *Transaction) edit(ctx context.Context, id string, change func(*ballot) bool, conds ...coord.Condition) (ballot, error) {
	if t.err != nil {
		return ballot{}, t.err
	}
	return t.record.update(ctx, func(b *ballot) (bool, error) {
		if b.ID == "" {
			b.ID = newID()
			for _, name := range t.participants {
				b.Voters = append(b.Voters, voter{Name: name})
			}
		}
		err := t.check(*b, id)
		return err == nil && change(b), err
	}, conds...)
}

// Participate joins as participant, calls prepare, votes, and waits for the outcome.
// prepare votes for the transaction by returning nil, and must by then have made
// sure that it can commit even after a crash. Its context ends if the transaction
// aborts or the session is lost.
//
// An error leaves the caller in doubt: it must keep what it has prepared, and call
// again or call Outcome. A later call for the same participant, as after a restart,
// does not call prepare if an earlier one has joined.
func (t *Transaction) Participate(ctx context.Context, participant string, prepare func(context.Context) error) (Outcome, error) {
	outcome, err := Outcome{}, t.err
	if err == nil && !slices.Contains(t.participants, participant) {
		err = fmt.Errorf("%w: %.100q is not one of its participants", coord.ErrInvalid, participant)
	}
	for again := err == nil; again; again = lostSession(err) {
		outcome, err = t.participate(ctx, presence{participant, newID()}, prepare)
	}
	return outcome, failed("take part in transaction", t.name, err)
}

func (t *Transaction) participate(ctx context.Context, me presence, prepare func(context.Context) error) (Outcome, error) {
	hold, err := me.begin(ctx, t.record.space)
	if err != nil {
		return Outcome{}, err
	}
	// However this ends, by a panic too, a presence that ends without a vote aborts.
	release := func() { _ = hold.Release(ctx) }
	defer release()
	b, err := t.edit(ctx, "", func(b *ballot) bool {
		v := b.voter(me.election)
		if v.Presence != "" { // it has ended, or ours could not have begun
			return b.desert(v.Name)
		}
		v.Presence = me.id
		return b.Outcome == nil
	}, coord.While(hold))
	switch {
	case err != nil:
		return Outcome{}, err
	case b.Outcome != nil:
		return *b.Outcome, nil
	case b.voter(me.election).Voted:
		release()
		return t.await(ctx, b.ID)
	}

	var (
		watcher  sync.WaitGroup
		outcome  Outcome
		watchErr error
	)
	defer watcher.Wait()
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	preparing, stopPreparing := whileHeld(ctx, hold.Context())
	defer stopPreparing(nil)
	watcher.Go(func() {
		outcome, watchErr = t.await(watching, b.ID)
		stopPreparing(cmp.Or(watchErr, errAborted))
	})

	objection := prepare(preparing)
	if preparing.Err() == nil {
		voted, err := t.edit(ctx, b.ID, func(b *ballot) bool { return b.vote(me.election, objection) }, coord.While(hold))
		switch {
		case err == nil && voted.Outcome != nil:
			return *voted.Outcome, nil
		// The watcher learns what became of a vote that was lost with its session, and
		// may have seen the outcome of a ballot that is forgotten by now.
		case err != nil && !lostSession(err) && !errors.Is(err, errForgotten):
			return Outcome{}, err
		}
	}
	release()
	watcher.Wait()
	return outcome, watchErr
}

var errAborted = errors.New("the transaction has aborted")

// Outcome waits for the outcome, and for the transaction to begin if it has not.
// Anybody may call it.
func (t *Transaction) Outcome(ctx context.Context) (Outcome, error) {
	outcome, err := Outcome{}, t.err
	if err == nil {
		outcome, err = t.await(ctx, "")
	}
	return outcome, failed("await transaction", t.name, err)
}

// await also aborts the ballot when a participant that has yet to vote is gone.
func (t *Transaction) await(ctx context.Context, id string) (outcome Outcome, err error) {
	err = vigil[ballot]{
		step: func(b ballot) (undecided []presence, done bool, err error) {
			if id = cmp.Or(id, b.ID); id == "" {
				return nil, false, nil
			}
			if err := t.check(b, id); err != nil {
				return nil, true, err
			}
			if b.Outcome != nil {
				outcome = *b.Outcome
				return nil, true, nil
			}
			for _, v := range b.Voters {
				if v.Presence != "" && !v.Voted {
					undecided = append(undecided, presence{v.Name, v.Presence})
				}
			}
			return undecided, false, nil
		},
		ended: func(ctx context.Context, p presence) error {
			_, err := t.record.update(ctx, func(b *ballot) (bool, error) {
				return slices.Contains(b.Voters, voter{Name: p.election, Presence: p.id}) && b.desert(p.election), nil
			})
			return err
		},
	}.keep(ctx, t.record)
	return outcome, err
}

// Pending lists, sorted, the participants that have not voted for it.
func (t *Transaction) Pending(ctx context.Context) (names []string, err error) {
	b, err := t.edit(ctx, "", func(*ballot) bool { return false })
	if err != nil {
		return nil, failed("read transaction", t.name, err)
	}
	for _, v := range b.Voters {
		if !v.Voted {
			names = append(names, v.Name)
		}
	}
	return names, nil
}

// Abort aborts the transaction unless it is decided, and returns the outcome, which
// may be a commit. Call it when a participant has not joined in time.
func (t *Transaction) Abort(ctx context.Context, reason string) (Outcome, error) {
	for {
		b, err := t.edit(ctx, "", func(b *ballot) bool { return b.abort(reason) })
		if err == nil {
			return *b.Outcome, nil
		}
		if !lostSession(err) {
			return Outcome{}, failed("abort transaction", t.name, err)
		}
	}
}

// Forget removes a decided transaction from the store, and frees its name. Call it
// only when every participant has acted on the outcome: one that asks later would
// begin a new transaction. An undecided one is coord.ErrConflict.
func (t *Transaction) Forget(ctx context.Context) error {
	err := t.err
	if err == nil {
		_, err = t.record.update(ctx, func(b *ballot) (bool, error) {
			switch {
			case b.ID == "":
				return false, nil
			case b.Outcome == nil:
				return false, fmt.Errorf("%w: it is not decided", coord.ErrConflict)
			}
			err := t.check(*b, "")
			*b = ballot{}
			return true, err
		})
	}
	return failed("forget transaction", t.name, err)
}
