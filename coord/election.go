package coord

import (
	"context"
	"errors"
	"iter"
)

// An Election has at most one leader at a time.
type Election interface {
	// Campaign returns when the caller is elected. Others see value.
	Campaign(ctx context.Context, value string) (Hold, error)
	// Leader returns [ErrNotFound] while there is none.
	Leader(ctx context.Context) (Leader, error)
	// Observe yields the present leader and then each change. A zero Leader
	// means that nobody leads. It may skip short terms. An error, such as that
	// of ctx, is its last item.
	Observe(ctx context.Context) iter.Seq2[Leader, error]
}

// A Leader is the value given to Campaign and the token of that term's Hold.
type Leader struct {
	Value string
	Token int64
}

// Lead campaigns, runs fn as the leader, and resigns only after fn has
// returned. The context given to fn ends with ctx or with the term. If the term
// was lost, Lead campaigns again; otherwise it returns fn's result.
func Lead(ctx context.Context, e Election, value string, fn func(context.Context, Hold) error) error {
	for {
		hold, err := e.Campaign(ctx, value)
		if err != nil {
			return err
		}
		result, ended := runHolding(ctx, hold, fn)
		if !errors.Is(ended, ErrLost) {
			return errors.Join(result, ended)
		}
	}
}
