package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit/cmd/coordctl/internal/configfile"
	"github.com/coordkit/coordkit/coord"
)

func (a *app) configCommand() *cobra.Command {
	cmd := group("config", "Read, write, watch, export and import config keys",
		a.configGet(), a.configSet(), a.configDelete(), a.configList(), a.configWatch(), a.configExport(), a.configImport())
	cmd.Example = `  coordctl config set db/host db1.internal
  coordctl config get db/host
  coordctl config import settings.yaml --dry-run`
	return cmd
}

func entryJSON(e coord.Entry) object {
	return object{"key": e.Key, "value": configfile.Value(e.Value), "version": e.Version}
}

func (a *app) configGet() *cobra.Command {
	return &cobra.Command{
		Use:   "get KEY",
		Short: "Print a key's bare value",
		Example: `  host=$(coordctl config get db/host)
  coordctl config get db/host --json      # with its version`,
		Args:              takes("KEY"),
		ValidArgsFunction: a.completeFirst(listKeys),
		RunE: a.oneShot(func(ctx context.Context, client coord.Client, args []string) error {
			entry, err := client.Config().Get(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(entryJSON(entry), func() { a.printBare(entry.Value) })
		}),
	}
}

// conditionFlags gives cmd --if-version, and reads that and any --if-absent.
func conditionFlags(cmd *cobra.Command) func() []coord.Condition {
	version := cmd.Flags().Int64("if-version", 0, "fail unless the key is at this version")
	return func() (conditions []coord.Condition) {
		if cmd.Flags().Changed("if-version") {
			conditions = append(conditions, coord.IfVersion(*version))
		}
		if absent, _ := cmd.Flags().GetBool("if-absent"); absent {
			conditions = append(conditions, coord.IfAbsent())
		}
		return conditions
	}
}

func (a *app) configSet() *cobra.Command {
	var value []byte
	cmd := &cobra.Command{
		Use:   "set KEY VALUE",
		Short: "Set a key; a VALUE of - is standard input",
		Example: `  coordctl config set db/port 5432
  coordctl config set tls/cert - < cert.der
  coordctl config set db/port 6432 --if-version 17
  coordctl config set offset -- -5`,
		Args:              takes("KEY", "VALUE"),
		ValidArgsFunction: a.completeFirst(listKeys),
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			value, err = readValue(args[1])
			return err
		},
	}
	conditions := conditionFlags(cmd)
	cmd.Flags().Bool("if-absent", false, "fail if the key exists")
	cmd.MarkFlagsMutuallyExclusive("if-version", "if-absent")
	cmd.RunE = a.oneShot(func(ctx context.Context, client coord.Client, args []string) error {
		version, err := client.Config().Set(ctx, args[0], value, conditions()...)
		if err != nil {
			return err
		}
		return a.print(object{"key": args[0], "version": version}, nil)
	})
	return cmd
}

func (a *app) configDelete() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "delete KEY",
		Short:             "Delete a key, if it exists; keys below it stay",
		Example:           "  coordctl config delete db/port",
		Args:              takes("KEY"),
		ValidArgsFunction: a.completeFirst(listKeys),
	}
	conditions := conditionFlags(cmd)
	cmd.RunE = a.oneShot(func(ctx context.Context, client coord.Client, args []string) error {
		if err := client.Config().Delete(ctx, args[0], conditions()...); err != nil {
			return err
		}
		return a.print(object{"key": args[0]}, nil)
	})
	return cmd
}

func (a *app) listConfig(ctx context.Context, client coord.Client, dir string) ([]coord.Entry, error) {
	defer a.startProgress("Reading keys", 0).end()
	return client.Config().List(ctx, dir)
}

func (a *app) configList() *cobra.Command {
	return &cobra.Command{
		Use:   "list [DIR]",
		Short: "List all keys below a level, with versions and values",
		Example: `  coordctl config list db
  coordctl config list --json | jq -r '.[].key'`,
		Args: takes("[DIR]"),
		RunE: a.oneShot(func(ctx context.Context, client coord.Client, args []string) error {
			entries, err := a.listConfig(ctx, client, optional(args, 0))
			if err != nil {
				return err
			}
			return a.print(mapped(entries, entryJSON), func() {
				t := newTable("KEY", "VERSION", "VALUE")
				for _, e := range entries {
					t.add(e.Key, e.Version, excerpt(e.Value))
				}
				a.printTables(t)
			})
		}),
	}
}

// excerpt shortens a value for a table.
func excerpt(value []byte) string {
	short := fmt.Sprintf("%.100s", value)
	if len(short) < len(value) {
		return fmt.Sprintf("%s... (%d bytes)", short, len(value))
	}
	return short
}
