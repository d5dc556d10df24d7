package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit/coord"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show who holds, waits, leads and serves, and how deep the queues are",
		Example: `  coordctl status
  coordctl status backup --json | jq -r '.locks[].contenders[0].identity'`,
		Args:              takes("[NAME]"),
		ValidArgsFunction: a.completeFirst(listLines),
		RunE: a.oneShot(func(ctx context.Context, client coord.Client, args []string) error {
			status, err := client.Admin().Status(ctx, optional(args, 0))
			if err != nil {
				return err
			}
			return a.print(statusJSON(status), func() {
				switch {
				case a.printTables(lineTable(status.Lines), leaderTable(status.Lines), queueTable(status.Queues), serviceTable(status.Services)):
				case len(args) > 0:
					a.printf("Nothing called %s is held, led, queued or registered.\n", args[0])
				default:
					a.printf("Nothing is held, led, queued or registered.\n")
				}
			})
		}),
	}
}

const election = "election"

func lineTable(lines []coord.LineStatus) *table {
	t := newTable("NAME", "KIND", "STATE", "IDENTITY", "AGE", "ID")
	for _, line := range lines {
		for _, c := range line.Contenders {
			state := "waiting"
			if c.Holding && line.Recipe == election {
				state = "leading"
			} else if c.Holding {
				state = "holding"
			}
			t.add(line.Name, line.Recipe, state, c.Identity, age(c.Since), c.ID)
		}
	}
	return t
}

func leaderTable(lines []coord.LineStatus) *table {
	t := newTable("ELECTION", "TOKEN", "LEADER")
	for _, line := range lines {
		if line.Recipe == election {
			t.add(line.Name, line.Leader.Token, line.Leader.Value)
		}
	}
	return t
}

// age is blank for another library's contender, which records no time.
func age(since time.Time) any {
	if since.IsZero() {
		return blank{}
	}
	return max(time.Since(since), 0).Truncate(time.Second)
}

func statusJSON(status coord.Status) object {
	locks, elections := []object{}, []object{}
	for _, line := range status.Lines {
		entry := object{"name": line.Name, "kind": line.Recipe, "contenders": mapped(line.Contenders, contenderJSON)}
		if line.Recipe == election {
			entry["leader"] = object{"value": line.Leader.Value, "token": line.Leader.Token}
			elections = append(elections, entry)
		} else {
			locks = append(locks, entry)
		}
	}
	return object{"locks": locks, "elections": elections, "queues": mapped(status.Queues, queueJSON), "services": mapped(status.Services, serviceJSON)}
}

func contenderJSON(c coord.Contender) object {
	entry := object{"id": c.ID, "identity": c.Identity, "holding": c.Holding}
	if known, ok := age(c.Since).(time.Duration); ok {
		entry["since"], entry["age_seconds"] = c.Since.UTC(), known.Seconds()
	}
	return entry
}

// mapped is never nil, so that JSON has a list and not null.
func mapped[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
