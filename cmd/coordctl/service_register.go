package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit/cmd/coordctl/internal/child"
	"github.com/coordkit/coordkit/coord"
)

func (a *app) serviceRegister() *cobra.Command {
	var id string
	var meta []string
	cmd := &cobra.Command{
		Use:   "register SERVICE ADDR [-- CMD...]",
		Short: "List an instance while a command runs, or until Ctrl-C",
		Long: `List an instance while a command runs, and exit with its code. The command gets
the instance's ID in COORDKIT_INSTANCE_ID. Without one, print that ID and stay
until Ctrl-C.

The instance is listed again after a lost session, and the command goes on. If a
newer registration takes its --id, the command is stopped and the exit code is 1.`,
		Example: "  coordctl service register web web1:8080 --meta zone=a -- ./server --port 8080",
		Args:    takesCommand(false, "SERVICE", "ADDR"),
	}
	command := a.runsChild(cmd)
	cmd.RunE = a.connected(func(ctx context.Context, client coord.Client, args []string) (err error) {
		instance := coord.Instance{ID: id, Addr: args[1], Meta: map[string]string{}}
		for _, pair := range meta {
			key, value, ok := strings.Cut(pair, "=")
			if instance.Meta[key] = value; !ok {
				return usagef("--meta %q is not key=value", pair)
			}
		}
		var registration coord.Registration
		err = a.request(ctx, func(ctx context.Context) error {
			registration, err = client.Registry().Register(ctx, args[0], instance)
			return err
		})
		if err != nil {
			return err
		}
		// Closing the client takes the instance off the list.
		if err := a.serve(ctx, registration, *command); err != nil {
			return fmt.Errorf("instance %q of %q: %w", registration.ID(), args[0], err)
		}
		return nil
	})
	cmd.Flags().StringVar(&id, "id", "", "the instance's ID (default: a fresh one)")
	cmd.Flags().StringArrayVar(&meta, "meta", nil, "`key=value` for those who look the instance up; may be repeated")
	return cmd
}

func (a *app) serve(ctx context.Context, registration coord.Registration, command child.Command) error {
	listed := registration.Context()
	if command.Args == nil {
		if err := a.printNow(object{"id": registration.ID()}, func() { a.printf("%s\n", registration.ID()) }); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-listed.Done():
			return context.Cause(listed)
		}
	}

	// After a signal the command drains, and should get no new callers meanwhile.
	wanted, stop := context.WithCancelCause(context.Background())
	var follower sync.WaitGroup
	defer follower.Wait()
	defer stop(nil)
	follower.Go(func() {
		select {
		case <-wanted.Done():
		case <-listed.Done():
			stop(context.Cause(listed))
		case <-ctx.Done():
			_ = registration.Deregister(wanted) // the client goes on with it
		}
	})
	a.serving.Store(true)
	command.Env = []string{"COORDKIT_INSTANCE_ID=" + registration.ID()}
	code, err := command.Run(ctx, wanted)
	return errors.Join(err, exitWith(code))
}
