package link

import "context"

// A Request asks a goroutine for a write. That goroutine sends one Result.
type Request[In any] struct {
	Ctx    context.Context
	In     In
	Result chan error
}

// Ask hands in to the goroutine that reads requests, which lives as long as owner.
func Ask[In any](ctx, owner context.Context, requests chan<- Request[In], in In) error {
	r := Request[In]{ctx, in, make(chan error, 1)}
	select {
	case requests <- r:
	case <-ctx.Done():
		return ctx.Err()
	case <-owner.Done():
		return context.Cause(owner)
	}
	select {
	case err := <-r.Result:
		return err
	case <-ctx.Done():
		return Unknown(ctx.Err())
	}
}
