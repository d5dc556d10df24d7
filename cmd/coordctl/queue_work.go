package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/coordkit/coordkit/cmd/coordctl/internal/child"
	"github.com/coordkit/coordkit/coord"
)

func (a *app) queueWork() *cobra.Command {
	w := &workers{app: a}
	var parallel int
	cmd := &cobra.Command{
		Use:   "work NAME -- CMD...",
		Short: "Run a command for each item",
		Long: `Run a command for each item, with the body on its standard input, and
COORDKIT_ITEM_ID and COORDKIT_ATTEMPT in its environment.

Exit code 0 removes the item. Any other hands it back for a later attempt, and
after the last one it is dead: see "queue dead". A signal goes on to the running
commands; coordctl waits for them and takes no more items.`,
		Example: `  coordctl queue work mail --workers 4 -- sendmail -t
  coordctl queue work thumbnails --idle 10s -- sh -c 'convert "$(cat)" ...'`,
		Args: takesCommand(true, "NAME"),
	}
	w.command = a.runsChild(cmd)
	cmd.RunE = a.connected(func(ctx context.Context, client coord.Client, args []string) error {
		w.queue = client.Queue(args[0], coord.MaxAttempts(w.maxAttempts))
		group, taking := errgroup.WithContext(ctx)
		for range parallel {
			group.Go(func() error { return w.work(taking) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return exitWith(int(w.cutShort.Load()))
		}
		return exitWith(int(w.lastCode.Load()))
	})
	flags := cmd.Flags()
	countFlag(flags, &parallel, "workers", "", 1, "how many commands run at once")
	countFlag(flags, &w.limit, "count", "n", 0, "exit after running the command this many times")
	durationFlag(flags, &w.idle, "idle", 0, "exit once no item has come for this long")
	flags.IntVar(&w.maxAttempts, "max-attempts", 5, "attempts before an item is dead; 0 is no limit")
	durationFlag(flags, &w.retryAfter, "retry-after", time.Second, "the pause after an item's first failure; it doubles with each, up to 64 times this")
	return cmd
}

// workers run a command for each item of a queue.
type workers struct {
	*app
	queue              coord.Queue
	command            *child.Command
	limit, maxAttempts int
	idle, retryAfter   time.Duration

	started atomic.Int64
	// lastCode is that of the command that ended last, and cutShort that of one
	// which failed after a signal.
	lastCode, cutShort atomic.Int32
}

// work is one worker. It takes no item for a command that it will not run.
func (w *workers) work(ctx context.Context) error {
	for ctx.Err() == nil && (w.limit == 0 || w.started.Add(1) <= int64(w.limit)) {
		item, err := within(ctx, w.idle, w.queue.Take)
		if err == nil {
			err = w.handle(ctx, item)
		}
		if errors.Is(err, errNotInTime) || wasCancelled(err) {
			w.started.Add(-1)
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (w *workers) handle(ctx context.Context, item coord.Delivery) error {
	command := *w.command
	command.Stdin = bytes.NewReader(item.Body())
	command.Env = []string{"COORDKIT_ITEM_ID=" + item.ID(), "COORDKIT_ATTEMPT=" + strconv.Itoa(item.Attempt())}
	code, err := command.Run(ctx, item.Context())
	switch {
	case errors.Is(err, coord.ErrLost):
	case err != nil: // not the item's fault
		return errors.Join(err, w.nack(ctx, item, coord.Uncounted()))
	default:
		w.lastCode.Store(int32(code))
		err = w.settle(ctx, item, code)
	}
	if errors.Is(err, coord.ErrLost) {
		w.lastCode.Store(exitFailed)
		w.note("item %s may be delivered again: %v", item.ID(), err)
		return nil
	}
	return err
}

func (w *workers) settle(ctx context.Context, item coord.Delivery, code int) error {
	if code == 0 {
		return w.finish(ctx, item.Ack)
	}
	if ctx.Err() != nil {
		w.cutShort.Store(int32(code))
		return w.nack(ctx, item, coord.Uncounted())
	}
	failure := fmt.Sprintf("exit code %d on attempt %d", code, item.Attempt())
	if w.maxAttempts > 0 && item.Attempt() >= w.maxAttempts {
		w.note("item %s: %s; it is now dead", item.ID(), failure)
		return w.nack(ctx, item, coord.Bury(failure))
	}
	pause := w.retryAfter << min(item.Attempt()-1, 6)
	w.note("item %s: %s; the next is in %v", item.ID(), failure, pause)
	return w.nack(ctx, item, coord.After(pause))
}
