// Command bench times coordkit and each store's own recipes in turns against the
// same server, and prints the median ratios beside their goals.
//
//	go run ./bench -stores etcd -workloads 'handoff-*' -rtt 2ms
//
// With -growth it measures coordkit alone, on large jobs and on a tenth of each.
//
// It starts its servers in Docker, unless a variable such as COORDKIT_TEST_ETCD
// names a running one. It fails if a workload's result is wrong, never because a
// goal was missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/pprof"

	"github.com/coordkit/coordkit/bench/internal/report"
)

func main() {
	cfg, err := parseSettings(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		os.Exit(2)
	}
	if err := run(cfg); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(cfg settings) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if cfg.cpuProfile != "" {
		file, err := os.Create(cfg.cpuProfile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	if cfg.growth {
		var tables string
		err = eachStore(ctx, cfg, func(s *store) error {
			some, err := grow(ctx, cfg, s)
			tables += some
			return err
		})
		return errors.Join(err, save(cfg.markdown, tables))
	}
	var results []report.Result
	err = eachStore(ctx, cfg, func(s *store) error {
		some, err := compare(ctx, cfg, s)
		results = append(results, some...)
		return err
	})
	return errors.Join(err, save(cfg.markdown, report.Markdown(results)), save(cfg.svg, report.Chart(results)))
}

// eachStore runs one server at a time, so that none takes cycles from another.
func eachStore(ctx context.Context, cfg settings, fn func(*store) error) (failures error) {
	for _, kind := range cfg.stores {
		s, err := startStore(ctx, kind)
		if err != nil {
			return errors.Join(failures, err)
		}
		if failures = errors.Join(failures, fn(s), s.close()); ctx.Err() != nil {
			break
		}
	}
	return failures
}

func save(file, content string) error {
	if file == "" || content == "" {
		return nil
	}
	return os.WriteFile(file, []byte(content), 0o644)
}
