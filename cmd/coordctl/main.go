// Command coordctl gives scripts and operators coordkit's locks, elections,
// queues, configuration, service discovery and IDs. docs/coordctl.md is its manual.
package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit/cmd/coordctl/internal/child"
)

func main() {
	child.KeeperMain()
	a := newApp()
	code := a.execute(a.rootCommand(), os.Args[1:])
	dieIfInterrupted(code)
	os.Exit(code)
}

func (a *app) rootCommand() *cobra.Command {
	root := group("coordctl", "Locks, leaders, queues, config, services and IDs on ZooKeeper or etcd",
		a.devCommand(),
		a.lockCommand(),
		a.leadCommand(),
		a.configCommand(),
		a.queueCommand(),
		a.serviceCommand(),
		a.idCommand(),
		a.statusCommand(),
		a.evictCommand(),
		a.floorCommand(),
		a.checkCommand(),
		a.migrateCommand(),
	)
	root.Long = root.Short + `.

Exit codes: 0 done, 1 failed, 2 wrong usage, 75 held by another or not in time.
A command that runs another passes on that one's exit code.`
	root.Example = `  coordctl dev &
  export COORDKIT_URL=etcd://127.0.0.1:2379/myapp
  coordctl lock backup --try -- ./backup.sh
  coordctl status`
	root.Version = version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(explainFlagError)
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)

	flags := root.PersistentFlags()
	// The variable is not the flag's default, because help would print its password.
	flags.StringVar(&a.urlFlag, "url", "", "the store, such as zk://host/myapp or etcd://host/myapp (default $COORDKIT_URL)")
	flags.BoolVar(&a.json, "json", false, "print results, messages and errors as JSON")
	flags.BoolVar(&a.verbose, "verbose", false, "log connections and sessions to standard error")
	flags.StringVar(&a.identity, "identity", "", "what status shows for this client (default host/coordctl/pid)")
	durationFlag(flags, &a.timeout, "timeout", time.Minute, "how long the store may take over a request")
	return root
}
