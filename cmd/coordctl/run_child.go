package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit/cmd/coordctl/internal/child"
	"github.com/coordkit/coordkit/coord"
)

// runsChild gives cmd the flag --grace, and fills the result with what follows
// "--" before cmd runs.
func (a *app) runsChild(cmd *cobra.Command) *child.Command {
	command := &child.Command{Notify: func(message string) { a.note("%s", message) }}
	durationFlag(cmd.Flags(), &command.Grace, "grace", 5*time.Second, "the most time from TERM to KILL when coordctl stops processes")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if cmd.ArgsLenAtDash() < 0 {
			return nil
		}
		command.Args = args[cmd.ArgsLenAtDash():]
		return command.Check()
	}
	return command
}

// runHolding runs command and then releases hold. A hold that did not last is
// [coord.ErrLost], whatever the command's exit code.
func (a *app) runHolding(ctx context.Context, hold coord.Hold, command child.Command) error {
	command.Env = []string{fmt.Sprintf("COORDKIT_TOKEN=%d", hold.Token())}
	a.serving.Store(true)
	code, err := command.Run(ctx, hold.Context())
	a.serving.Store(false)
	if err == nil && hold.Context().Err() != nil {
		err = fmt.Errorf("%w as the command ended", context.Cause(hold.Context()))
	}
	// The work was done under the hold, so a failure here does not change its exit code.
	if released := a.finish(ctx, hold.Release); err == nil && released != nil {
		a.note("%v; it comes free when the session expires", released)
	}
	if err != nil {
		return err
	}
	return exitWith(code)
}
