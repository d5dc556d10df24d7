package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit/migrate"
)

func (a *app) migrateStatusCommand() *cobra.Command {
	var quick bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the phase, who has not acknowledged it, and what is left to copy",
		Example: "  coordctl migrate status\n  coordctl migrate status --quick --json",
		Long: `Show the phase, who has not acknowledged it, and what is left to copy.

Before the switch it reads all of both stores, unless you give --quick. If the
new store cannot be read, the rest is still shown.`,
		Args: takes(),
		RunE: a.operating(func(ctx context.Context, operator *migrate.Operator) error {
			var status migrate.Status
			err := a.request(ctx, func(ctx context.Context) (err error) {
				status, err = operator.Status(ctx)
				return err
			})
			if err != nil {
				return err
			}
			var left *int
			if !quick && status.Phase != migrate.Switched && status.Phase != migrate.New {
				left = a.leftToCopy(ctx, operator)
			}
			return errors.Join(ctx.Err(), a.printMigration(status, left))
		}),
	}
	cmd.Flags().BoolVar(&quick, "quick", false, "do not count what is left to copy")
	return cmd
}

// leftToCopy is nil if it is not known.
func (a *app) leftToCopy(ctx context.Context, operator *migrate.Operator) *int {
	report, err := a.compareStores(ctx, operator)
	if err != nil {
		a.note("what is left to copy is not known: %v", err)
		return nil
	}
	return new(len(report.Differences))
}

func (a *app) compareStores(ctx context.Context, operator *migrate.Operator) (report migrate.Report, err error) {
	defer a.startProgress("Comparing the stores", 0).end()
	err = a.request(ctx, func(ctx context.Context) (err error) {
		report, err = operator.Verify(ctx)
		return err
	})
	return report, err
}

func (a *app) printMigration(status migrate.Status, left *int) error {
	result := object{
		"phase": status.Phase, "from": status.From, "to": status.To, "left_to_copy": left,
		"acknowledged": status.Acknowledged, "waiting": status.Waiting, "plain": status.Plain,
	}
	return a.print(result, func() {
		a.printf("Phase: %s\nFrom:  %s\nTo:    %s\n", string(status.Phase), status.From, status.To)
		if status.Phase != migrate.New {
			a.printf("Clients: %d acknowledged, %d waiting, %d plain\n", len(status.Acknowledged), len(status.Waiting), len(status.Plain))
		}
		if left != nil {
			a.printf("Left to copy: %d\n", *left)
		}
		a.printf("%s\n", whatNext[status.Phase])
		clients := newTable("CLIENT", "STATE")
		for _, identity := range status.Waiting {
			clients.add(identity, "has not acknowledged")
		}
		for _, identity := range status.Plain {
			clients.add(identity, "knows only the old store")
		}
		if len(*clients) > 1 {
			a.printf("\n")
			a.printTables(clients)
		}
	})
}

func (a *app) migrateVerifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "verify",
		Short:   "Compare the two stores",
		Example: "  coordctl migrate verify",
		Long: `Compare the two stores. It names each difference, what it does not recognise and
would leave behind, and the nodes of other libraries' live clients.

The exit code is 1 if there is a difference. While programs write, their latest
writes are differences: the switch copies those.`,
		Args: takes(),
		RunE: a.operating(func(ctx context.Context, operator *migrate.Operator) error {
			report, err := a.compareStores(ctx, operator)
			if err != nil {
				return err
			}
			if err = a.printComparison(report); len(report.Differences) > 0 {
				err = errors.Join(fmt.Errorf("the stores differ in %d of their nodes", len(report.Differences)), err)
			}
			return err
		}),
	}
}

func (a *app) printComparison(report migrate.Report) error {
	result := object{"compared": report.Compared, "differences": report.Differences, "left_behind": report.LeftBehind, "foreign": report.Foreign}
	return a.print(result, func() {
		findings := newTable("FINDING", "NODE")
		for _, difference := range report.Differences {
			findings.add(difference.Kind, difference.Path)
		}
		for _, path := range report.LeftBehind {
			findings.add("left behind", path)
		}
		for _, path := range report.Foreign {
			findings.add("foreign client", path)
		}
		if a.printTables(findings) {
			a.printf("\n")
		}
		a.printf("Compared: %d. Different: %d. Left behind: %d.\n", report.Compared, len(report.Differences), len(report.LeftBehind))
	})
}
