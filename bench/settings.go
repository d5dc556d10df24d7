package main

import (
	"errors"
	"flag"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/coordkit/coordkit/bench/internal/growth"
	"github.com/coordkit/coordkit/bench/internal/side"
	"github.com/coordkit/coordkit/testserver"
)

type settings struct {
	stores                    []testserver.Kind
	rows                      []row
	growth                    bool
	cases                     []growth.Case
	shrink                    int
	roundTrips                []time.Duration
	rounds                    int
	duration, warm            time.Duration
	peers, classPath          string
	markdown, svg, cpuProfile string
}

func rowName(r row) string          { return r.name }
func caseName(c growth.Case) string { return c.Name }

// parseSettings has already printed its error, with the usage.
func parseSettings(args []string) (cfg settings, err error) {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	stores := flags.String("stores", "zookeeper,etcd", "`names` among "+names(testserver.Kinds(), testserver.Kind.String))
	workloads := flags.String("workloads", "*", "`names` or patterns such as take-*, among "+names(allRows(), rowName)+
		"\nor with -growth among "+names(growth.Cases(), caseName))
	flags.BoolVar(&cfg.growth, "growth", false, "measure how costs grow with size, at the longest round trip")
	flags.IntVar(&cfg.shrink, "shrink", 1, "with -growth, divide each size by this")
	roundTrips := flags.String("rtt", "0,2ms", "added round `trips`; 0 is loopback with no proxy")
	flags.IntVar(&cfg.rounds, "rounds", 5, "counted turns of each side")
	flags.DurationVar(&cfg.duration, "duration", 150*time.Millisecond, "length of a turn")
	flags.DurationVar(&cfg.warm, "warm", 12*time.Second, "time spent warming the JVMs")
	flags.StringVar(&cfg.peers, "peers", "all", "all, go (no Curator), main (one a row) or none")
	flags.StringVar(&cfg.classPath, "classpath", side.DebianClassPath, "Curator's jars")
	flags.StringVar(&cfg.markdown, "markdown", "", "write the results as tables to this `file`")
	flags.StringVar(&cfg.svg, "svg", "", "write a chart of the ratios to this `file`")
	flags.StringVar(&cfg.cpuProfile, "cpuprofile", "", "write a profile to this `file`; view it with -tagfocus side=coordkit")
	if err := flags.Parse(args); err != nil {
		return cfg, err
	}
	var errs [4]error
	cfg.stores, errs[0] = choose("store", *stores, testserver.Kinds(), testserver.Kind.String)
	if cfg.growth {
		cfg.cases, errs[1] = choose("workload", *workloads, growth.Cases(), caseName)
	} else {
		cfg.rows, errs[1] = choose("workload", *workloads, allRows(), rowName)
	}
	cfg.roundTrips, errs[2] = parseRoundTrips(*roundTrips)
	switch {
	case flags.NArg() > 0:
		errs[3] = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case cfg.rounds < 1 || cfg.shrink < 1 || cfg.duration <= 0 || cfg.warm < 0:
		errs[3] = errors.New("-rounds, -shrink and -duration must be positive, and -warm not negative")
	case cfg.growth && cfg.svg != "":
		errs[3] = errors.New("-growth has no chart")
	case !slices.Contains([]string{"all", "go", "main", "none"}, cfg.peers):
		errs[3] = fmt.Errorf("-peers is %q: want all, go, main or none", cfg.peers)
	}
	if err = errors.Join(errs[:]...); err != nil {
		fmt.Fprintln(flags.Output(), err)
	}
	return cfg, err
}

func names[T any](all []T, nameOf func(T) string) string {
	list := make([]string, len(all))
	for i, one := range all {
		list[i] = nameOf(one)
	}
	return strings.Join(list, ", ")
}

// choose returns what matches each of a list of patterns.
func choose[T any](what, patterns string, all []T, nameOf func(T) string) (chosen []T, err error) {
	for pattern := range strings.SplitSeq(patterns, ",") {
		before := len(chosen)
		for _, one := range all {
			if matches, _ := path.Match(pattern, nameOf(one)); matches { // a malformed pattern matches nothing
				chosen = append(chosen, one)
			}
		}
		if len(chosen) == before {
			return nil, fmt.Errorf("no %s is called %q: there are %s", what, pattern, names(all, nameOf))
		}
	}
	return chosen, nil
}

func parseRoundTrips(list string) (roundTrips []time.Duration, err error) {
	for text := range strings.SplitSeq(list, ",") {
		d, err := time.ParseDuration(text)
		if err != nil || d < 0 {
			return nil, fmt.Errorf("round trip %q is not a duration such as 2ms", text)
		}
		roundTrips = append(roundTrips, d)
	}
	return roundTrips, nil
}
