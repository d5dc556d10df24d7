package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/coordkit/coordkit/bench/internal/growth"
	"github.com/coordkit/coordkit/bench/internal/report"
	"github.com/coordkit/coordkit/internal/faultproxy"
)

// growthStuckAfter is when a case is given up at one size.
const growthStuckAfter = 4 * time.Minute

// grow prints and returns a table for each case, at the longest round trip.
func grow(ctx context.Context, cfg settings, s *store) (tables string, err error) {
	roundTrip := slices.Max(cfg.roundTrips)
	add := func(text string) {
		fmt.Println(text)
		tables += text + "\n"
	}
	add(fmt.Sprintf("### %s, +%v\n", s.Kind(), roundTrip))
	for _, c := range cfg.cases {
		sizes, columns := make([]int, len(c.Sizes)), make([][]report.Figure, len(c.Sizes))
		var failure error
		for i := 0; i < len(sizes) && failure == nil; i++ {
			sizes[i] = max(c.Sizes[i]/cfg.shrink, 1)
			if columns[i], failure = measureGrowth(ctx, s, roundTrip, c, sizes[i]); failure != nil {
				failure = fmt.Errorf("%s at %d on %s: %w", c.Name, sizes[i], s.Kind(), failure)
				fmt.Fprintln(os.Stderr, "FAILED:", failure)
			}
		}
		if failure == nil {
			add(report.Growth(c.Title, sizes, columns))
		}
		if err = errors.Join(err, failure); ctx.Err() != nil {
			break
		}
	}
	return tables, err
}

func measureGrowth(ctx context.Context, s *store, roundTrip time.Duration, c growth.Case, size int) ([]report.Figure, error) {
	ctx, cancel := context.WithTimeout(ctx, growthStuckAfter)
	defer cancel()
	proxy, err := faultproxy.Start(s.Endpoints()[0])
	if err != nil {
		return nil, err
	}
	proxy.SetRoundTrip(roundTrip)
	direct := s.newTarget(s.Endpoints()[0])
	metered := direct
	metered.Addr = proxy.Addr()
	received := func() int { return proxy.Stats().Replies.Delivered }
	figures, err := c.Measure(ctx, growth.Place{Direct: direct.URL(), Metered: metered.URL(), Received: received}, size)
	return figures, errors.Join(err, proxy.Close())
}
