package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/coordkit/coordkit/coord"
)

func (a *app) lockCommand() *cobra.Command {
	var try bool
	var wait time.Duration
	var permits int
	cmd := &cobra.Command{
		Use:   "lock NAME [--try | --wait D] -- CMD...",
		Short: "Run a command while holding a lock",
		Long: `Wait for a lock, run a command without a shell, and exit with its code.

The command gets the fencing token in COORDKIT_TOKEN. If the lock is lost, the
command and all that it started are stopped before a rival can begin, and the
exit code is 1.`,
		Example: `  coordctl lock backup --try -- ./backup.sh      # in cron, on many hosts
  coordctl lock deploy --wait 10m -- sh -c 'make deploy TOKEN=$COORDKIT_TOKEN'
  coordctl lock builds --permits 3 -- make`,
		Args:              takesCommand(true, "NAME"),
		ValidArgsFunction: a.completeFirst(listLines),
	}
	command := a.runsChild(cmd)
	cmd.RunE = a.connected(func(ctx context.Context, client coord.Client, args []string) error {
		lock := client.Lock(args[0])
		if permits > 0 {
			lock = client.Semaphore(args[0], permits)
		}
		hold, err := a.acquire(ctx, lock, try, wait)
		if errors.Is(err, coord.ErrHeld) || errors.Is(err, errNotInTime) {
			return fmt.Errorf("lock %q: %w", args[0], err)
		} else if err != nil {
			return err
		}
		if err := a.runHolding(ctx, hold, *command); err != nil {
			return fmt.Errorf("lock %q: %w", args[0], err)
		}
		return nil
	})
	cmd.Flags().BoolVar(&try, "try", false, "exit 75 if another holds the lock")
	durationFlag(cmd.Flags(), &wait, "wait", 0, "exit 75 after waiting this long (default: wait for ever)")
	countFlag(cmd.Flags(), &permits, "permits", "", 0, "use the semaphore NAME, which admits this many")
	cmd.MarkFlagsMutuallyExclusive("try", "wait")
	return cmd
}

// acquire says who is in the way when it gives up, and to a person who is kept waiting.
func (a *app) acquire(ctx context.Context, lock coord.Lock, try bool, wait time.Duration) (hold coord.Hold, err error) {
	if try || term.IsTerminal(int(os.Stderr.Fd())) {
		err = a.request(ctx, func(ctx context.Context) error {
			hold, err = lock.TryAcquire(ctx)
			return err
		})
		switch {
		case !errors.Is(err, coord.ErrHeld):
			return hold, err
		case try:
			return nil, fmt.Errorf("%w%s", coord.ErrHeld, holderOf(ctx, lock))
		}
		a.note("waiting for the lock%s", holderOf(ctx, lock))
	}
	if hold, err = within(ctx, wait, lock.Acquire); errors.Is(err, errNotInTime) {
		err = fmt.Errorf("%w%s", err, holderOf(ctx, lock))
	}
	return hold, err
}

// holderOf is an addition to a message, or "" if the store is slow to tell.
func holderOf(ctx context.Context, lock coord.Lock) string {
	contenders, err := within(ctx, time.Second, lock.Contenders)
	if err != nil || len(contenders) == 0 || !contenders[0].Holding {
		return ""
	}
	return fmt.Sprintf(" (holder %q, age %v)", contenders[0].Identity, age(contenders[0].Since))
}
