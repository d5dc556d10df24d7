package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/cmd/coordctl/internal/safetext"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
)

func (a *app) checkCommand() *cobra.Command {
	var pattern string
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Run the contract suite against this cluster, and time it",
		Long: `Check that this cluster keeps coordkit's promises, and time common operations.

All work is in scratch roots called coordtest-* below the URL's root, which are
removed at the end, also after Ctrl-C. Cases that cut a client's network are
left out. The exit code is 1 if a case fails.`,
		Example: `  coordctl check
  coordctl check --run '^Queue/' --json`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			wanted, err := regexp.Compile(pattern)
			if err != nil {
				return usagef("--run: %w", err)
			}
			cases := slices.DeleteFunc(coordtest.Cases(), func(c coordtest.Case) bool { return !wanted.MatchString(c.String()) })
			if !slices.ContainsFunc(cases, func(c coordtest.Case) bool { return !c.Faults }) {
				return usagef("--run %q matches no case that can run here", pattern)
			}
			return a.interruptible(cmd.Context(), func(ctx context.Context) error { return a.check(ctx, cases) })
		},
	}
	cmd.Flags().StringVar(&pattern, "run", "", "run only the cases whose Subject/Promise/Claim matches this regular expression")
	return cmd
}

func (a *app) check(ctx context.Context, cases []coordtest.Case) error {
	url, err := a.url()
	if err != nil {
		return err
	}
	store, root, err := coordkit.StoreOf(url)
	if err != nil {
		return err
	}
	target := coordtest.ForStore(store, root, nil)
	open := target.Open
	target.Open = func(ctx context.Context, spec coordtest.ClientSpec) (client coord.Client, err error) {
		// An Open that was cut short could make its root after that has been removed.
		err = a.finish(ctx, func(ctx context.Context) error {
			client, err = open(ctx, spec)
			return err
		})
		return client, err
	}
	// This goes first, so that a store out of reach gives one error and not one for each case.
	latencies, err := a.measure(ctx, target)
	if err != nil {
		return err
	}
	var results []coordtest.Result
	progress := a.startProgress("Running cases", len(cases))
	for result := range coordtest.Check(ctx, target, cases) {
		results = append(results, result)
		progress.add(1)
	}
	if progress.end(); ctx.Err() != nil {
		return ctx.Err()
	}
	slices.SortFunc(results, func(a, b coordtest.Result) int { return strings.Compare(a.Case.String(), b.Case.String()) })
	return a.printCheck(store.String(), results, latencies)
}

// A tally counts results by their outcome.
type tally struct {
	passed, failed, leftOut int
	slowest                 time.Duration
}

func tallyOf(results []coordtest.Result) (t tally) {
	for _, r := range results {
		switch t.slowest = max(t.slowest, r.Took); {
		case r.Err != nil:
			t.failed++
		case r.LeftOut != "":
			t.leftOut++
		default:
			t.passed++
		}
	}
	return t
}

func (a *app) printCheck(store string, results []coordtest.Result, latencies []latency) error {
	all := tallyOf(results)
	report := object{
		"store": store, "passed": all.passed, "failed": all.failed, "left_out": all.leftOut,
		"cases": mapped(results, resultJSON), "latencies": mapped(latencies, latency.json),
	}
	err := a.print(report, func() {
		for _, r := range results {
			if r.Err != nil {
				fmt.Fprintf(a.out, "FAILED %v\n%s\n\n", r.Case, safetext.Block(safetext.Redact(r.Err.Error())))
			}
		}
		a.printTables(subjectTable(results), latencyTable(latencies))
		a.printf("\n%s: %d passed, %d failed, %d left out because they cut the network.\n", store, all.passed, all.failed, all.leftOut)
	})
	if all.failed > 0 {
		return errors.Join(fmt.Errorf("%d of the cases failed", all.failed), err)
	}
	return err
}

func resultJSON(r coordtest.Result) object {
	entry := object{"name": r.Case.String(), "result": "passed", "ms": milliseconds(r.Took)}
	if r.Err != nil {
		entry["result"], entry["reason"] = "failed", safetext.Redact(r.Err.Error())
	} else if r.LeftOut != "" {
		entry["result"], entry["reason"] = "left out", r.LeftOut
	}
	return entry
}

func subjectTable(results []coordtest.Result) *table {
	bySubject := map[string][]coordtest.Result{}
	for _, r := range results {
		bySubject[r.Case.Subject] = append(bySubject[r.Case.Subject], r)
	}
	t := newTable("SUBJECT", "PASSED", "FAILED", "LEFT OUT", "SLOWEST CASE")
	for _, subject := range slices.Sorted(maps.Keys(bySubject)) {
		counts := tallyOf(bySubject[subject])
		t.add(subject, counts.passed, counts.failed, counts.leftOut, counts.slowest.Round(time.Millisecond))
	}
	return t
}
