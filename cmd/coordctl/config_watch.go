package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit/coord"
)

func (a *app) configWatch() *cobra.Command {
	var tree bool
	cmd := &cobra.Command{
		Use:   "watch [KEY | DIR/]",
		Short: "Print the present state of a key or a level, and then each change",
		Long: `Print the present state and then each change, one a line, until Ctrl-C.
A name that ends in / means all keys below it, and no name means all keys.
Quick changes may be merged.`,
		Example: `  coordctl config watch db/host
  coordctl config watch db/ --json`,
		Args:              takes("[KEY]"),
		ValidArgsFunction: a.completeFirst(listKeys),
		RunE: a.untilStopped(func(ctx context.Context, client coord.Client, args []string) error {
			name := optional(args, 0)
			if tree || name == "" || strings.HasSuffix(name, "/") {
				for events, err := range client.Config().WatchTree(ctx, name) {
					if err := a.printEvents(err, events...); err != nil {
						return err
					}
				}
				return nil
			}
			for event, err := range client.Config().Watch(ctx, name) {
				if err := a.printEvents(err, event); err != nil {
					return err
				}
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&tree, "tree", false, "watch all keys below the name, as a / at its end does")
	return cmd
}

// printEvents takes one item of a watch.
func (a *app) printEvents(watchErr error, events ...coord.Event) error {
	if watchErr != nil {
		return watchErr
	}
	for _, e := range events {
		result, plain := entryJSON(e.Entry), func() { a.printf("%v %s = %s\n", e.Kind, e.Key, string(e.Value)) }
		if e.Kind == coord.Deleted {
			result, plain = object{"key": e.Key}, func() { a.printf("%v %s\n", e.Kind, e.Key) }
		}
		result["event"] = e.Kind.String()
		if err := a.print(result, plain); err != nil {
			return err
		}
	}
	return a.out.Flush()
}
