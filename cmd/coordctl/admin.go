package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit/coord"
)

func (a *app) evictCommand() *cobra.Command {
	var id string
	var ask bool
	cmd := &cobra.Command{
		Use:   "evict NAME --id CONTENDER",
		Short: "Remove a holder or a waiter, never its successor",
		Long: `Remove the contender that has this ID in "coordctl status NAME". If it has gone
already, nothing changes and the exit code is 1.

An evicted holder learns of it only after the next one may have started.`,
		Example: `  coordctl status backup
  coordctl evict backup --id ID-FROM-STATUS`,
		Args:              takes("NAME"),
		ValidArgsFunction: a.completeFirst(listLines),
		RunE: a.oneShot(func(ctx context.Context, client coord.Client, args []string) error {
			if args[0] == "" { // which Status takes for all names
				return usagef("NAME is empty")
			}
			contenders, err := contendersOf(ctx, client, args[0])
			if err != nil {
				return err
			}
			at := slices.IndexFunc(contenders, func(c coord.Contender) bool { return c.ID == id })
			if at < 0 {
				return fmt.Errorf("%q has no contender %q: it may have gone; coordctl status shows who is there", args[0], id)
			}
			act, field, verb := client.Admin().Evict, "evicted", "Evicted %s from %s.\n"
			if ask {
				act, field, verb = client.Admin().AskToRelease, "asked", "Asked %s to release %s.\n"
			}
			if err := act(ctx, id); err != nil {
				return err
			}
			return a.print(object{"name": args[0], field: contenderJSON(contenders[at])}, func() {
				a.printf(verb, contenders[at].Identity, args[0])
			})
		}),
	}
	cmd.Flags().StringVar(&id, "id", "", "the contender's ID, from status")
	cmd.Flags().BoolVar(&ask, "ask", false, "only ask the holder to give up, which a program sees through coord.AskedToRelease")
	_ = cmd.MarkFlagRequired("id")
	_ = cmd.RegisterFlagCompletionFunc("id", a.complete(listContenders))
	return cmd
}

// contendersOf has those of every lock, election or the like that is called name.
func contendersOf(ctx context.Context, client coord.Client, name string) (contenders []coord.Contender, err error) {
	status, err := client.Admin().Status(ctx, name)
	for _, line := range status.Lines {
		contenders = append(contenders, line.Contenders...)
	}
	return contenders, err
}

func (a *app) floorCommand() *cobra.Command {
	var floor string
	cmd := &cobra.Command{
		Use:   "floor --at-least N",
		Short: "Lift all later tokens, versions and IDs above a number",
		Long: `Make all later tokens, versions and IDs under this root greater than N. Use it
after the store was wiped or restored from a backup, with an N above all that
was ever issued. The floor never goes down again.`,
		Example: "  coordctl floor --at-least 9000000000000",
		Args:    takes(),
		RunE: a.oneShot(func(ctx context.Context, client coord.Client, _ []string) error {
			// An integer flag would read 0100 as octal, and lift too little.
			n, err := strconv.ParseInt(floor, 10, 64)
			if err != nil {
				return usagef("--at-least %q is not a whole number", floor)
			}
			if err := client.Admin().RaiseFloor(ctx, n); err != nil {
				return err
			}
			return a.print(object{"at_least": n}, func() { a.printf("Later tokens, versions and IDs are above %d.\n", n) })
		}),
	}
	cmd.Flags().StringVar(&floor, "at-least", "", "a number `N` that is no less than any issued so far")
	_ = cmd.MarkFlagRequired("at-least")
	return cmd
}
