// Package report turns measurements into lines, tables and a chart.
package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Result is one workload against one peer.
type Result struct {
	Store       string
	RoundTrip   time.Duration
	Name, Title string
	// Peer is empty if coordkit ran alone.
	Peer string
	// Ours and Theirs are the rates in each round.
	Ours, Theirs []float64
	// Latency shows a rate as its inverse.
	Latency bool
	// Goal is 0 if there is none.
	Goal float64
}

// Median needs at least one value.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// ratio pairs the turns of each round, so that a slow spell of the machine cancels out.
func (r Result) ratio() (median, lowest, highest float64) {
	ratios := make([]float64, len(r.Ours))
	for i := range ratios {
		ratios[i] = r.Ours[i] / r.Theirs[i]
	}
	return Median(ratios), slices.Min(ratios), slices.Max(ratios)
}

func (r Result) missed() bool {
	median, _, _ := r.ratio()
	return median < r.Goal
}

// figure rounds to three digits, and writes no exponent.
func figure(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', 2, 64), 64)
	decimals := max(0, 2-int(math.Floor(math.Log10(max(rounded, 1)))))
	return strconv.FormatFloat(rounded, 'f', decimals, 64)
}

func (r Result) rate(rates []float64) string {
	if r.Latency {
		return figure(1000/Median(rates)) + " ms"
	}
	return figure(Median(rates)) + "/s"
}

// cells are the peer's rate, the ratio and the goal.
func (r Result) cells() (theirs, ratio, goal string) {
	if r.Peer == "" {
		return "", "", ""
	}
	median, lowest, highest := r.ratio()
	switch {
	case r.missed():
		goal = fmt.Sprintf("%gx missed", r.Goal)
	case r.Goal > 0:
		goal = fmt.Sprintf("%gx met", r.Goal)
	}
	return r.rate(r.Theirs), fmt.Sprintf("%sx (%s-%s)", figure(median), figure(lowest), figure(highest)), goal
}

func (r Result) network() string {
	if r.RoundTrip == 0 {
		return "loopback"
	}
	return "+" + r.RoundTrip.String()
}

func (r Result) heading() string { return r.Store + ", " + r.network() }

func (r Result) String() string {
	line := fmt.Sprintf("%-9s %-8s %-15s %9s", r.Store, r.network(), r.Name, r.rate(r.Ours))
	if r.Peer == "" {
		return line
	}
	theirs, ratio, goal := r.cells()
	return fmt.Sprintf("%s vs %9s  %-18s %-12s %s", line, theirs, ratio, goal, r.Peer)
}

// Markdown has a table for each store and round trip.
func Markdown(results []Result) string {
	var text strings.Builder
	for i, r := range results {
		if i == 0 || r.heading() != results[i-1].heading() {
			fmt.Fprintf(&text, "\n### %s\n\n", r.heading())
			text.WriteString("| work | peer | coordkit | peer's | median ratio (range) | goal |\n| --- | --- | ---: | ---: | --- | --- |\n")
		}
		theirs, ratio, goal := r.cells()
		fmt.Fprintf(&text, "| %s | %s | %s | %s | %s | %s |\n", r.Title, r.Peer, r.rate(r.Ours), theirs, ratio, goal)
	}
	return strings.TrimPrefix(text.String(), "\n")
}
