package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit/coord"
)

func (a *app) leadCommand() *cobra.Command {
	var value string
	var once bool
	cmd := &cobra.Command{
		Use:   "lead NAME [--value V] -- CMD...",
		Short: "Run a command while being the leader",
		Long: `Campaign in an election, run a command as the leader, and exit with its code.

The command gets the fencing token in COORDKIT_TOKEN. If the term is lost, the
command is stopped before a rival can begin. Then coordctl campaigns again, and
runs it anew when it is elected.`,
		Example:           `  coordctl lead scheduler --value "$(hostname):8080" -- ./scheduler`,
		Args:              takesCommand(true, "NAME"),
		ValidArgsFunction: a.completeFirst(listLines),
	}
	command := a.runsChild(cmd)
	cmd.RunE = a.connected(func(ctx context.Context, client coord.Client, args []string) error {
		if !cmd.Flags().Changed("value") {
			value, _ = os.Hostname() // an empty one will do
		}
		for {
			hold, err := client.Election(args[0]).Campaign(ctx, value)
			if err != nil {
				return err
			}
			if err = a.runHolding(ctx, hold, *command); err == nil {
				return nil
			}
			if err = fmt.Errorf("election %q: %w", args[0], err); once || ctx.Err() != nil || !errors.Is(err, coord.ErrLost) {
				return err
			}
			a.note("%v; campaigning again", err)
		}
	})
	cmd.Flags().StringVar(&value, "value", "", "what others see of this leader (default: the host's name)")
	cmd.Flags().BoolVar(&once, "once", false, "exit 1 when the term is lost, and do not campaign again")
	return cmd
}
