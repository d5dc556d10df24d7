package growth

import (
	"context"
	"errors"
	"time"

	"github.com/coordkit/coordkit/coord"
)

// waiters shows by a hand-off's traffic how many a release wakes.
func waiters(ctx context.Context, p *probe, size int) error {
	const clients = 10
	handOffs := min(size, 50)
	locks := make([]coord.Lock, clients)
	for i := range locks {
		client, err := p.open(ctx, p.Metered)
		if err != nil {
			return err
		}
		locks[i] = client.Lock("lock")
	}
	holder, err := locks[0].Acquire(ctx)
	if err != nil {
		return err
	}
	before, granted := liveMiB(), make(chan coord.Hold, size)
	err = p.once("lining up", func() error {
		for i := range size {
			p.spawn(func() error {
				hold, err := locks[i%clients].Acquire(ctx)
				if err == nil {
					granted <- hold
				}
				return err
			})
		}
		for {
			if line, err := locks[0].Contenders(ctx); err != nil || len(line) > size {
				return err
			}
			if err := sleep(ctx, 50*time.Millisecond); err != nil {
				return err
			}
		}
	})
	if err != nil {
		return err
	}
	if err := p.awaitQuiet(ctx); err != nil {
		return err
	}
	p.note("the waiters' memory", liveMiB()-before, "MiB")
	return p.repeat("hand-off", handOffs, func(int) error {
		if len(granted) > 0 {
			return errors.New("two waiters held the lock")
		}
		if err := holder.Release(ctx); err != nil {
			return err
		}
		select {
		case holder = <-granted:
		case <-ctx.Done():
		}
		return ctx.Err()
	})
}

// awaitQuiet returns when the metered clients have been sent nothing for a moment.
func (p *probe) awaitQuiet(ctx context.Context) error {
	for seen := -1; seen != p.Received(); {
		seen = p.Received()
		if err := sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}
