package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit/cmd/coordctl/internal/configfile"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/layout"
)

func (a *app) configExport() *cobra.Command {
	var relative bool
	cmd := &cobra.Command{
		Use:   "export [DIR]",
		Short: "Print all keys below a level as JSON that import reads back exactly",
		Example: `  coordctl config export > backup.json
  coordctl config export staging --relative | coordctl config import - --prefix production`,
		Args: takes("[DIR]"),
		RunE: a.oneShot(func(ctx context.Context, client coord.Client, args []string) error {
			dir := layout.CleanKey(optional(args, 0))
			entries, err := a.listConfig(ctx, client, dir)
			if err != nil {
				return err
			}
			if relative {
				for i, e := range entries {
					entries[i].Key = strings.TrimPrefix(e.Key, dir+"/")
				}
			}
			file, err := configfile.Export(entries)
			if err == nil {
				_, err = a.out.Write(file)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&relative, "relative", false, "leave DIR out of the keys")
	return cmd
}
