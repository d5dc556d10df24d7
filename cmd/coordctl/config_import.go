package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/coordkit/coordkit/cmd/coordctl/internal/configfile"
	"github.com/coordkit/coordkit/coord"
)

func (a *app) configImport() *cobra.Command {
	var options configfile.Options
	var encoding string
	var dryRun bool
	var pairs []configfile.Pair
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Set keys from a JSON, YAML, .properties or .env file",
		Long: `Set keys from a JSON, YAML, .properties or .env file; - is standard input.

Nesting becomes a/b keys, and values keep the text that was typed. A bad file
changes nothing. Keys that are not in the file stay, and so do the versions of
those that have their value already.`,
		Example: `  coordctl config import settings.yaml --dry-run
  coordctl config import .env --prefix web
  coordctl config import old.cfg --format properties --encoding latin1`,
		Args: takes("FILE"),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveDefault
		},
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			if options.Encoding, err = htmlindex.Get(encoding); err != nil {
				return usagef("unknown --encoding %q", encoding)
			}
			pairs, err = a.readConfigFile(args[0], options)
			return err
		},
		RunE: a.connected(func(ctx context.Context, client coord.Client, args []string) error {
			if err := checkKeys(client, pairs); err != nil {
				return badFile(args[0], err)
			}
			changes, err := a.compare(ctx, client, pairs)
			if err == nil && !dryRun {
				err = a.apply(ctx, client, changes)
			}
			if err != nil {
				return err
			}
			return a.printImport(changes, len(pairs), dryRun)
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&dryRun, "dry-run", false, "show what would change, and change nothing")
	flags.StringVar(&options.Prefix, "prefix", "", "put the keys below this level")
	flags.StringVar(&options.Format, "format", "", strings.Join(configfile.Formats, ", ")+" (default: by the file's name; json for -)")
	flags.StringVar(&encoding, "encoding", "utf-8", "that of a file without a byte-order mark, such as latin1 or shift_jis")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(configfile.Formats, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *app) readConfigFile(path string, options configfile.Options) ([]configfile.Pair, error) {
	read, format := os.ReadFile, configfile.FormatOf(path)
	if path == "-" {
		read, format = func(string) ([]byte, error) { return io.ReadAll(os.Stdin) }, "json"
	}
	if options.Format = cmp.Or(options.Format, format); !slices.Contains(configfile.Formats, options.Format) {
		return nil, usagef("give the --format of %q: one of %s", path, strings.Join(configfile.Formats, ", "))
	}
	data, err := read(path)
	if err != nil {
		return nil, err
	}
	pairs, err := configfile.Parse(data, options)
	if err != nil {
		return nil, badFile(path, err)
	}
	quoted := func(p configfile.Pair) bool {
		return len(p.Value) > 1 && p.Value[0] == '"' && strings.HasSuffix(p.Value, `"`)
	}
	if at := slices.IndexFunc(pairs, quoted); at >= 0 && options.Format == "properties" {
		a.note("line %d: in a .properties file, quotes are part of the value; --format env drops them", pairs[at].Line)
	}
	return pairs, nil
}

// badFile does not wrap err: a limit that a file passes is no matter of usage.
func badFile(path string, err error) error {
	return fmt.Errorf("import %q: %s; nothing was changed", path, err.Error())
}

// checkKeys finds a key that the URL's layout cannot store. A client refuses
// that before it looks at the context, so nothing is sent.
func checkKeys(client coord.Client, pairs []configfile.Pair) error {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	for _, p := range pairs {
		if _, err := client.Config().Get(ended, p.Key); errors.Is(err, coord.ErrInvalid) {
			return fmt.Errorf("line %d: %w", p.Line, err)
		}
	}
	return nil
}

// A change is a key whose value in the file is not the one in the store.
type change struct {
	configfile.Pair
	// old is nil for a new key.
	old *coord.Entry
}

// compare returns the changes, sorted by key.
func (a *app) compare(ctx context.Context, client coord.Client, pairs []configfile.Pair) (changes []change, err error) {
	if len(pairs) == 0 {
		return nil, nil
	}
	slices.SortFunc(pairs, func(a, b configfile.Pair) int { return strings.Compare(a.Key, b.Key) })
	common := levelOf(pairs[0].Key)
	for common != "" && !strings.HasPrefix(pairs[len(pairs)-1].Key, common+"/") {
		common = levelOf(common)
	}
	var stored []coord.Entry
	err = a.request(ctx, func(ctx context.Context) error {
		stored, err = a.listConfig(ctx, client, common)
		return err
	})
	for _, p := range pairs {
		at, found := slices.BinarySearchFunc(stored, p.Key, func(e coord.Entry, key string) int { return strings.Compare(e.Key, key) })
		if !found {
			changes = append(changes, change{Pair: p})
		} else if string(stored[at].Value) != p.Value {
			changes = append(changes, change{p, &stored[at]})
		}
	}
	return changes, err
}

// parallelApplies hides the round trips without flooding the store.
const parallelApplies = 8

func (a *app) apply(ctx context.Context, client coord.Client, changes []change) error {
	progress := a.startProgress("Writing keys", len(changes))
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(parallelApplies)
	for _, ops := range batches(changes) {
		writers.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			err := a.request(ctx, func(ctx context.Context) error { return client.Config().Apply(ctx, ops...) })
			if err == nil {
				progress.add(len(ops))
			}
			return err
		})
	}
	err := writers.Wait()
	if written := progress.end(); err != nil {
		return fmt.Errorf("the import %w, with at least %d of %d changes made; run it again to finish: %w", errPartly, written, len(changes), err)
	}
	return nil
}

// batches fills each Apply up to its limits.
func batches(changes []change) (all [][]coord.Op) {
	size := 0
	for _, c := range changes {
		if size += len(c.Value); all == nil || size > coord.MaxValue || len(all[len(all)-1]) == coord.MaxOps {
			all, size = append(all, nil), len(c.Value)
		}
		all[len(all)-1] = append(all[len(all)-1], coord.SetOp(c.Key, []byte(c.Value)))
	}
	return all
}

func (a *app) printImport(changes []change, total int, dryRun bool) error {
	created := 0
	for _, c := range changes {
		if c.old == nil {
			created++
		}
	}
	changed, unchanged := len(changes)-created, total-len(changes)
	result := object{"created": created, "changed": changed, "unchanged": unchanged, "dry_run": dryRun}
	if !dryRun {
		return a.print(result, func() { a.printf("%d created, %d changed, %d unchanged.\n", created, changed, unchanged) })
	}
	result["changes"] = mapped(changes, func(c change) object {
		entry := object{"key": c.Key, "value": configfile.Value(c.Value)}
		if c.old != nil {
			entry["old"] = configfile.Value(c.old.Value)
		}
		return entry
	})
	return a.print(result, func() {
		for _, c := range changes {
			if c.old != nil {
				a.printf("- %s = %s\n", c.Key, string(c.old.Value))
			}
			a.printf("+ %s = %s\n", c.Key, c.Value)
		}
		a.printf("Dry run: %d to create, %d to change, %d unchanged.\n", created, changed, unchanged)
	})
}
