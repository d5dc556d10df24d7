package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit/cmd/coordctl/internal/configfile"
	"github.com/coordkit/coordkit/coord"
)

func (a *app) queueCommand() *cobra.Command {
	cmd := group("queue", "Put, take and work on the items of a durable queue",
		a.queuePut(), a.queueTake(), a.queueWork(), a.queueStats(), a.queueDead(), a.queueRedrive())
	cmd.Example = `  coordctl queue put thumbnails photo-17.jpg
  coordctl queue work thumbnails -- ./resize.sh`
	for _, member := range cmd.Commands() {
		member.ValidArgsFunction = a.completeFirst(listQueues)
	}
	return cmd
}

func (a *app) queuePut() *cobra.Command {
	var body []byte
	var priority int
	var delay time.Duration
	cmd := &cobra.Command{
		Use:   "put NAME BODY",
		Short: "Add an item; a BODY of - is standard input",
		Example: `  coordctl queue put thumbnails photo-17.jpg
  coordctl queue put mail - --priority -1 --delay 10m < message.eml`,
		Args: takes("NAME", "BODY"),
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			body, err = readValue(args[1])
			return err
		},
		RunE: a.oneShot(func(ctx context.Context, client coord.Client, args []string) error {
			if err := client.Queue(args[0]).Put(ctx, body, coord.Priority(priority), coord.Delay(delay)); err != nil {
				return err
			}
			return a.print(object{"queue": args[0], "bytes": len(body)}, nil)
		}),
	}
	cmd.Flags().IntVar(&priority, "priority", 0, "from -1000 to 1000; the lowest goes first")
	cmd.Flags().DurationVar(&delay, "delay", 0, "keep the item back this long")
	return cmd
}

func (a *app) queueTake() *cobra.Command {
	var wait time.Duration
	cmd := &cobra.Command{
		Use:   "take NAME [--wait D]",
		Short: "Wait for an item, print its bare body, and then remove it",
		Long:  "Wait for an item and print its bare body. The item is removed only once it is written out.",
		Example: `  coordctl queue take mail > message.eml
  coordctl queue take thumbnails --wait 5s || echo "none came"`,
		Args: takes("NAME"),
		RunE: a.connected(func(ctx context.Context, client coord.Client, args []string) error {
			item, err := within(ctx, wait, client.Queue(args[0]).Take)
			if errors.Is(err, errNotInTime) {
				return fmt.Errorf("no item in queue %q: %w", args[0], err)
			} else if err != nil {
				return err
			}
			if err := a.writeOut(item); err != nil {
				// Not wrapped: here a closed pipe is worth a message.
				return errors.Join(fmt.Errorf("item %s stays in the queue: %s", item.ID(), err.Error()), a.nack(ctx, item, coord.Uncounted()))
			}
			return a.finish(ctx, item.Ack)
		}),
	}
	durationFlag(cmd.Flags(), &wait, "wait", 0, "exit 75 after waiting this long (default: wait for ever)")
	return cmd
}

// writeOut also gets a file onto its disk, since that is about to be the only copy.
func (a *app) writeOut(item coord.Delivery) error {
	result := object{"id": item.ID(), "attempt": item.Attempt(), "body": configfile.Value(item.Body())}
	if err := a.printNow(result, func() { a.printBare(item.Body()) }); err != nil {
		return err
	}
	if info, err := os.Stdout.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	return os.Stdout.Sync()
}

func (a *app) nack(ctx context.Context, item coord.Delivery, options ...coord.NackOption) error {
	return a.finish(ctx, func(ctx context.Context) error { return item.Nack(ctx, options...) })
}

func queueJSON(q coord.QueueStatus) object {
	return object{"name": q.Name, "ready": q.Ready, "taken": q.Taken, "delayed": q.Delayed, "dead": q.Dead}
}

func queueTable(queues []coord.QueueStatus) *table {
	t := newTable("QUEUE", "READY", "TAKEN", "DELAYED", "DEAD")
	for _, q := range queues {
		t.add(q.Name, q.Ready, q.Taken, q.Delayed, q.Dead)
	}
	return t
}

func (a *app) queueStats() *cobra.Command {
	return &cobra.Command{
		Use:     "stats NAME",
		Short:   "Count the items that are ready, taken, delayed and dead",
		Example: "  coordctl queue stats mail --json | jq .ready",
		Args:    takes("NAME"),
		RunE: a.oneShot(func(ctx context.Context, client coord.Client, args []string) error {
			stats, err := client.Queue(args[0]).Stats(ctx)
			if err != nil {
				return err
			}
			queue := coord.QueueStatus{Name: args[0], QueueStats: stats}
			return a.print(queueJSON(queue), func() { a.printTables(queueTable([]coord.QueueStatus{queue})) })
		}),
	}
}

func (a *app) queueDead() *cobra.Command {
	return &cobra.Command{
		Use:     "dead NAME",
		Short:   "List the items that ran out of attempts or were buried",
		Example: "  coordctl queue dead mail",
		Args:    takes("NAME"),
		RunE: a.oneShot(func(ctx context.Context, client coord.Client, args []string) error {
			items, t := []object{}, newTable("ID", "ATTEMPTS", "REASON", "BODY")
			for item, err := range client.Queue(args[0]).Dead(ctx) {
				if err != nil {
					return err
				}
				items = append(items, object{"id": item.ID, "attempts": item.Attempts, "reason": item.Reason, "body": configfile.Value(item.Body)})
				t.add(item.ID, item.Attempts, excerpt([]byte(item.Reason)), excerpt(item.Body))
			}
			return a.print(items, func() { a.printTables(t) })
		}),
	}
}

func (a *app) queueRedrive() *cobra.Command {
	return &cobra.Command{
		Use:   "redrive NAME [ID...]",
		Short: "Put dead items back in line: those named, or all",
		Example: `  coordctl queue redrive mail
  coordctl queue redrive mail ID-FROM-DEAD`,
		Args: takes("NAME", "[ID...]"),
		RunE: a.oneShot(func(ctx context.Context, client coord.Client, args []string) error {
			if err := client.Queue(args[0]).Redrive(ctx, args[1:]...); err != nil {
				return err
			}
			return a.print(object{"queue": args[0]}, nil)
		}),
	}
}
