package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
)

// An app is what all commands share: the global flags and the output.
type app struct {
	urlFlag, identity string
	json, verbose     bool
	timeout           time.Duration

	// out keeps its first error for the next Flush, so printing checks none.
	out        *bufio.Writer
	toTerminal bool
	// serving is set while a HUP is meant for a child, as a request to reload.
	serving atomic.Bool
}

func newApp() *app {
	return &app{out: bufio.NewWriterSize(os.Stdout, 64<<10), toTerminal: term.IsTerminal(int(os.Stdout.Fd()))}
}

// An action is a command's work. Its ctx ends at the first INT, TERM or HUP.
type action func(ctx context.Context, client coord.Client, args []string) error

type runFunc = func(*cobra.Command, []string) error

// oneShot runs an action that waits for nothing but the store, within --timeout.
func (a *app) oneShot(act action) runFunc {
	return a.connected(func(ctx context.Context, client coord.Client, args []string) error {
		return a.request(ctx, func(ctx context.Context) error { return act(ctx, client, args) })
	})
}

// connected runs an action for as long as it takes.
func (a *app) connected(act action) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		return a.interruptible(cmd.Context(), func(ctx context.Context) error {
			client, err := a.open(ctx)
			if err != nil {
				return err
			}
			defer client.Close()
			if err := act(ctx, client, args); err != nil {
				return err
			}
			return a.out.Flush()
		})
	}
}

// untilStopped runs an action for which a signal is the ordinary end.
func (a *app) untilStopped(act action) runFunc {
	return a.connected(func(ctx context.Context, client coord.Client, args []string) error {
		if err := act(ctx, client, args); ctx.Err() == nil || !wasCancelled(err) {
			return err
		}
		return nil
	})
}

func (a *app) url() (string, error) {
	url := cmp.Or(a.urlFlag, os.Getenv("COORDKIT_URL"))
	if url == "" {
		return "", usagef("no store: give --url or set COORDKIT_URL, as in etcd://127.0.0.1:2379/myapp (coordctl dev runs one)")
	}
	return url, nil
}

func (a *app) open(ctx context.Context) (coord.Client, error) {
	url, err := a.url()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	return coordkit.Open(ctx, url, a.options()...)
}

func (a *app) options() []coordkit.Option {
	options := []coordkit.Option{coordkit.WithIdentity(a.identity)}
	if !a.verbose {
		return options
	}
	settings := &slog.HandlerOptions{Level: slog.LevelDebug}
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, settings)
	if a.json {
		handler = slog.NewJSONHandler(safeJSONWriter{os.Stderr}, settings)
	}
	return append(options, coordkit.WithLogger(slog.New(handler)))
}

// request bounds fn by --timeout.
func (a *app) request(ctx context.Context, fn func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	err := fn(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the store did not answer within %v: %w", a.timeout, err)
	}
	return err
}

// finish is request for what a signal must not cut short, such as an acknowledgement.
func (a *app) finish(ctx context.Context, fn func(context.Context) error) error {
	return a.request(context.WithoutCancel(ctx), fn)
}

var errNotInTime = errors.New("gave up")

// within bounds a wait for others by limit, unless that is 0.
func within[T any](ctx context.Context, limit time.Duration, wait func(context.Context) (T, error)) (T, error) {
	if limit == 0 {
		return wait(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	result, err := wait(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w after %v", errNotInTime, limit)
	}
	return result, err
}
