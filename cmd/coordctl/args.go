package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/coordkit/coordkit/coord"
)

// group makes a command that only holds others. Cobra would answer a mistyped
// one with help and exit code 0.
func group(name, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name + " COMMAND", Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			var names []string
			for _, member := range cmd.Commands() {
				if member.IsAvailableCommand() {
					names = append(names, member.Name())
				}
			}
			if len(args) == 0 {
				return usagef("give a command: %s", strings.Join(names, ", "))
			}
			if close := cmd.SuggestionsFor(args[0]); len(close) > 0 {
				return usagef("unknown command %q: did you mean %s?", args[0], strings.Join(close, " or "))
			}
			return usagef("unknown command %q: use %s", args[0], strings.Join(names, ", "))
		},
	}
	cmd.AddCommand(members...)
	for _, member := range members {
		member.DisableFlagsInUseLine = true
	}
	return cmd
}

// takes checks arguments by their names: "[NAME]" is optional, and "[ID...]" is any number.
func takes(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch n := len(args); {
		case n < len(names) && names[n][0] != '[':
			return fmt.Errorf("%s is missing", names[n])
		case n > len(names) && (len(names) == 0 || !strings.HasSuffix(names[len(names)-1], "...]")):
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}

// takesCommand is takes for what comes before "--" and a command.
func takesCommand(required bool, names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch dash := cmd.ArgsLenAtDash(); {
		case dash < 0 && !required && len(args) <= len(names):
			return takes(names...)(cmd, args)
		case dash < 0 || dash == len(args):
			return errors.New("put the command to run after --")
		default:
			return takes(names...)(cmd, args[:dash])
		}
	}
}

// explainFlagError helps with an argument that was not meant as a flag of ours.
func explainFlagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	switch {
	case ok && strings.Contains(cmd.Use, "-- CMD"):
		return fmt.Errorf("%w (the command to run and its flags go after --)", err)
	case ok && unknown.GetSpecifiedShortnames() != "":
		return fmt.Errorf("%w (put -- before an argument that begins with -)", err)
	}
	return err
}

// optional is the argument at index i, or "".
func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

// readValue gives arg, or standard input for "-". It runs before the store is
// opened and signals are caught, so that Ctrl-C ends the wait for a keyboard.
func readValue(arg string) ([]byte, error) {
	if arg != "-" {
		return []byte(arg), nil
	}
	value, err := io.ReadAll(io.LimitReader(os.Stdin, coord.MaxValue+1))
	if err == nil && len(value) > coord.MaxValue {
		err = fmt.Errorf("%w: it is past the limit of 512 KiB", coord.ErrInvalid)
	}
	if err != nil {
		return nil, fmt.Errorf("read standard input: %w", err)
	}
	return value, nil
}

// A positive is a flag that refuses zero and less, which would mean "no limit" by accident.
type positive[T int | time.Duration] struct {
	value *T
	kind  string
	parse func(string) (T, error)
	hint  string
}

func (p positive[T]) Set(text string) error {
	value, err := p.parse(text)
	if err != nil || value <= 0 {
		return errors.New(p.hint)
	}
	*p.value = value
	return nil
}

func (p positive[T]) String() string {
	if *p.value == 0 {
		return ""
	}
	return fmt.Sprint(*p.value)
}

func (p positive[T]) Type() string { return p.kind }

func durationFlag(flags *pflag.FlagSet, value *time.Duration, name string, initial time.Duration, usage string) {
	*value = initial
	flags.Var(positive[time.Duration]{value, "duration", time.ParseDuration, "give a time above zero with its unit, such as 30s or 5m"}, name, usage)
}

func countFlag(flags *pflag.FlagSet, value *int, name, short string, initial int, usage string) {
	*value = initial
	flags.VarP(positive[int]{value, "int", strconv.Atoi, "give a whole number above zero"}, name, short, usage)
}
