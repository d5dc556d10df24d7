package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit/coord"
)

func (a *app) idCommand() *cobra.Command {
	var count int
	cmd := &cobra.Command{
		Use:   "id NAME [-n N]",
		Short: "Print IDs that never repeat",
		Long:  "Print IDs, one a line. Each is greater than those that earlier commands printed for NAME. There are wide gaps.",
		Example: `  build=$(coordctl id builds)
  coordctl id orders -n 1000`,
		Args: takes("NAME"),
		RunE: a.connected(func(ctx context.Context, client coord.Client, args []string) error {
			// A new block is drawn after all earlier IDs, so it costs no order.
			ids := client.IDGen(args[0])
			if count > 1 {
				ids = client.IDGen(args[0], coord.Block(min(count, coord.MaxBlock)))
			}
			for range count {
				err := a.request(ctx, func(ctx context.Context) error {
					id, err := ids.Next(ctx)
					if err != nil {
						return err
					}
					if a.json {
						return a.printJSON(object{"id": id})
					}
					_, err = fmt.Fprintln(a.out, id)
					return err
				})
				if err != nil {
					return err
				}
			}
			return nil
		}),
	}
	countFlag(cmd.Flags(), &count, "count", "n", 1, "how many")
	return cmd
}
