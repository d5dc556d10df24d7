package recipes

import (
	"context"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/link"
)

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
