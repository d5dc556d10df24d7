package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/migrate"
)

func (a *app) migrateCommand() *cobra.Command {
	cmd := group("migrate", "Move a running system to another store",
		a.migrateStatusCommand(), a.migrateVerifyCommand(), a.migrateAdvanceCommand(), a.migrateRollbackCommand())
	cmd.Long = cmd.Short + `.

The URL is migrate://?from=URL&to=URL, as the programs have it. The phases are
old, both, switched and new. Every command can be repeated, also after it was
killed. docs/migration.md is the runbook.`
	cmd.Example = `  export COORDKIT_URL='migrate://?from=zk://zk1/myapp&to=etcd://e1/myapp'
  coordctl migrate status
  coordctl migrate advance`
	return cmd
}

// operating is connected for an action on a migration.
func (a *app) operating(act func(context.Context, *migrate.Operator) error) runFunc {
	return func(cmd *cobra.Command, _ []string) error {
		url, err := a.url()
		if err != nil {
			return err
		}
		return a.interruptible(cmd.Context(), func(ctx context.Context) error {
			var operator *migrate.Operator
			err := a.request(ctx, func(ctx context.Context) (err error) {
				operator, err = coordkit.Operate(ctx, url, a.options()...)
				return err
			})
			if err != nil {
				return err
			}
			defer operator.Close()
			return act(ctx, operator)
		})
	}
}

func (a *app) migrateRollbackCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rollback",
		Short: "Go back to the phase old",
		Long: `Go back to the phase old. It needs only the old store, and works up to the
switch. The copy stays in the new store for the next try.`,
		Example: "  coordctl migrate rollback",
		Args:    takes(),
		RunE: a.operating(func(ctx context.Context, operator *migrate.Operator) error {
			if err := a.request(ctx, operator.Rollback); err != nil {
				return err
			}
			return a.printPhase(migrate.Old, object{})
		}),
	}
}

// whatNext says, for each phase, what an operator does next.
var whatNext = map[migrate.Phase]string{
	migrate.Old:      "Next: advance to both, which copies the data and can be rolled back.",
	migrate.Both:     "Next: advance to switched, which is the point of no return. Until then, rollback works.",
	migrate.Sealed:   "A switch is under way. If its coordctl has died, the clients lift the seal within a ttl.",
	migrate.Switched: "The data is in the new store, and there is no rollback. Next: advance to new.",
	migrate.New:      "The old store is out of use. Turn it off, and roll out the plain URL of the new one.",
}

func (a *app) printPhase(phase migrate.Phase, rest object) error {
	rest["phase"] = phase
	return a.print(rest, func() { fmt.Fprintf(a.out, "Phase: %s\n%s\n", phase, whatNext[phase]) })
}
