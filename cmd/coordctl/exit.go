package main

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit/coord"
)

const (
	exitFailed = 1
	exitUsage  = 2
	// exitBusy is EX_TEMPFAIL of sysexits.h.
	exitBusy = 75
)

// A childExit passes on an exit code, without a message.
type childExit int

func (c childExit) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func exitWith(code int) error {
	if code == 0 {
		return nil
	}
	return childExit(code)
}

type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// execute runs the command that args name, reports its error and returns the exit code.
func (a *app) execute(root *cobra.Command, args []string) int {
	// What fails before a command starts is in its arguments. Cobra checks flag
	// groups and required flags only after this hook.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if flushErr := a.out.Flush(); err == nil {
		err = flushErr
	}
	if err == nil {
		return 0
	}
	if !started {
		// The parser may have stopped short of --json.
		at, dash := slices.Index(args, "--json"), slices.Index(args, "--")
		a.json, err = a.json || at >= 0 && (dash < 0 || at < dash), usageError{err}
	}
	code, quiet := exitCode(err)
	if _, usage := errors.AsType[usageError](err); usage && !a.json {
		err = fmt.Errorf("%w\nUsage: %s\nSee '%s --help'", err, cmd.UseLine(), cmd.CommandPath())
	}
	if !quiet {
		a.printError(err, code)
	}
	return code
}

func exitCode(err error) (code int, quiet bool) {
	if exit, ok := errors.AsType[childExit](err); ok {
		return int(exit), true
	}
	if i, ok := errors.AsType[interruption](err); ok {
		return 128 + int(i.signal), !errors.Is(err, coord.ErrUnknownOutcome) && !errors.Is(err, errPartly)
	}
	switch _, usage := errors.AsType[usageError](err); {
	case usage, errors.Is(err, coord.ErrInvalid):
		return exitUsage, false
	case errors.Is(err, coord.ErrHeld), errors.Is(err, errNotInTime):
		return exitBusy, false
	}
	return exitFailed, errors.Is(err, syscall.EPIPE)
}

// errPartly marks work that stopped half way, which the user must hear about.
var errPartly = errors.New("stopped part way")
