package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit/migrate"
)

func (a *app) migrateAdvanceCommand() *cobra.Command {
	var opts migrate.AdvanceOptions
	var wait time.Duration
	targets := []string{string(migrate.Both), string(migrate.Switched), string(migrate.New)}
	cmd := &cobra.Command{
		Use:   "advance [--to PHASE] [--no-foreign-clients]",
		Short: "Take the next step, or all steps up to a phase",
		Long: `Take the next step, or with --to as many as are needed. It returns when every
live client has acknowledged the phase.

  both      locks and registrations go to both stores, and the data is copied
  switched  calls pause for a moment, and the data moves: THE POINT OF NO RETURN
  new       the old store goes out of use

To repeat a step that was cut short, name it with --to. Without it, a step that
was recorded counts as taken, and the next one follows.`,
		Example: `  coordctl migrate advance
  coordctl migrate advance --to new --wait 10m`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("to") && !slices.Contains(targets, string(opts.To)) {
				return fmt.Errorf("--to %q: use %s", opts.To, strings.Join(targets, ", "))
			}
			return takes()(cmd, args)
		},
		RunE: a.operating(func(ctx context.Context, operator *migrate.Operator) error {
			log := &stepLog{app: a, result: object{}}
			opts.Progress = log.add
			phase, err := within(ctx, wait, func(ctx context.Context) (migrate.Phase, error) {
				phase, err := operator.Advance(ctx, opts)
				if ctx.Err() != nil && phase != "" {
					a.note("stopped in phase %s: %v", phase, err)
				}
				return phase, err
			})
			if errors.Is(err, migrate.ErrUnconfirmed) {
				return fmt.Errorf("%w, with --no-foreign-clients", err)
			}
			if err != nil {
				return err
			}
			return a.printPhase(phase, log.result)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&opts.To), "to", "", "the `PHASE` to reach: "+strings.Join(targets, ", "))
	flags.BoolVar(&opts.NoForeignClients, "no-foreign-clients", false, "confirm that no client of the library in the old store's layout is left")
	durationFlag(flags, &wait, "wait", 0, "give up after this long, with exit code 75")
	_ = cmd.RegisterFlagCompletionFunc("to", cobra.FixedCompletions(targets, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return cmd
}

// A stepLog shows Advance's progress on standard error.
type stepLog struct {
	*app
	counted time.Time
	result  object
}

func (l *stepLog) add(p migrate.Progress) {
	text := fmt.Sprintf("to %s: %s", p.Step, p.Doing)
	switch {
	case p.Left > 0 && time.Since(l.counted) < time.Second:
		return
	case p.Copied+p.Left > 0:
		l.counted, text = time.Now(), fmt.Sprintf("%s, %d of %d", text, p.Copied, p.Copied+p.Left)
	case len(p.WaitingFor) > 0:
		text = fmt.Sprintf("%s: %q", text, p.WaitingFor)
	case p.Pause > 0:
		l.result["pause_ms"], text = milliseconds(p.Pause), fmt.Sprintf("%s, after a pause of %v", text, p.Pause.Round(time.Millisecond))
	}
	l.note("%s", text)
}
