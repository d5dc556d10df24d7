package recipes

import (
	"context"
	"errors"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/link"
)

// errStopped means that the reader of a watch has left its loop.
var errStopped = errors.New("the reader stopped")

// follow hands each batch of changes to handle until there is an error, which
// may be the watch's own bad input.
func (c *Client) follow(ctx context.Context, invalid error, access link.Access, q backend.Query, handle func([]link.Change) error) error {
	if invalid != nil {
		return invalid
	}
	sub := c.link.Subscribe(access, q, nil)
	defer sub.Close()
	for {
		changes, err := sub.Next(ctx)
		if err == nil {
			err = handle(changes)
		}
		if err != nil {
			return err
		}
	}
}

func emit[T any](yield func(T, error) bool, item T) error {
	if !yield(item, nil) {
		return errStopped
	}
	return nil
}

// finish makes err the last item, if there is one and somebody still reads.
func finish[T any](yield func(T, error) bool, err error) {
	if err != nil && !errors.Is(err, errStopped) {
		var zero T
		yield(zero, err)
	}
}
