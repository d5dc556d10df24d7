// Package child runs a command for as long as its caller has the right to, and
// no longer.
//
// On Unix the command's parent is a keeper: a second copy of this program that
// takes orders over a socket. It ends the command and its descendants if the
// caller is killed or frozen, which the caller could not do itself.
package child

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"time"
)

// A Command is a program to run without a shell. It shares this process's
// standard output and error.
type Command struct {
	Args []string
	// Env is added to this process's environment.
	Env []string
	// Stdin is nil for this process's own, and then the command may use the terminal.
	Stdin io.Reader
	// Grace is the time from TERM to KILL, where no lease sets a shorter one.
	Grace time.Duration
	// Notify tells the user about something that is not an error.
	Notify func(message string)
}

// ErrStopped means that the right ended before the command did.
var ErrStopped = errors.New("the command was stopped")

// Check fails if the program is missing, so that nobody waits in line for that.
func (c Command) Check() error {
	if _, err := exec.LookPath(c.Args[0]); err != nil {
		return cannotRun(c.Args[0], errors.Unwrap(err))
	}
	return nil
}

func cannotRun(program string, reason error) error {
	return fmt.Errorf("run %q: %w", program, reason)
}

// Run starts the command, unless ctx has ended, and passes signals on to it. It
// returns the exit code, or 128 plus the signal that ended it, once its whole
// process group is gone.
//
// If right ends first, Run stops the command and returns [ErrStopped]. Where
// right comes from a lease, that is done before a rival can be granted it.
func (c Command) Run(ctx, right context.Context) (code int, err error) {
	if right.Err() != nil {
		return 0, stopped(context.Cause(right))
	}
	return c.run(ctx, right)
}

func stopped(reason error) error { return fmt.Errorf("%w: %w", reason, ErrStopped) }
