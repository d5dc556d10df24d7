package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit/cmd/coordctl/internal/devserver"
)

func (a *app) devCommand() *cobra.Command {
	var listen, data string
	cmd := &cobra.Command{
		Use:   "dev [--listen ADDR] [--data DIR]",
		Short: "Run an etcd on loopback, for trying things out",
		Long:  "Run a real etcd on loopback until Ctrl-C. It prints its URL once it is ready.",
		Example: `  coordctl dev
  coordctl dev --listen 127.0.0.1:0 --data ./dev-data`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.interruptible(cmd.Context(), func(ctx context.Context) error {
				return devserver.Serve(ctx, listen, data, func(addr string) error {
					url := "etcd://" + addr
					if a.toTerminal && !a.json {
						defer a.note("ready; in another shell: export COORDKIT_URL=%s/myapp", url)
					}
					return a.printNow(object{"url": url}, func() { a.printf("%s\n", url) })
				})
			})
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:2379", "a loopback address; port 0 picks a free one")
	cmd.Flags().StringVar(&data, "data", "", "keep the data in this folder (default: lose it at exit)")
	_ = cmd.MarkFlagDirname("data")
	return cmd
}
