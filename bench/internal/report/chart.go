package report

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The chart's geometry, in pixels. Its axis is logarithmic, and bars grow from 1x.
const (
	chartWidth          = 1080
	plotLeft, plotRight = 600.0, 1020.0
	top, lineHeight     = 52, 18
)

// Chart draws, as SVG, the ratios at the longest round trip that have a goal.
func Chart(results []Result) string {
	results = slices.DeleteFunc(slices.Clone(results), func(r Result) bool {
		return r.Goal == 0 || slices.ContainsFunc(results, func(other Result) bool { return other.RoundTrip > r.RoundTrip })
	})
	if len(results) == 0 {
		return ""
	}
	least, most := 0.5, 2.0
	for _, r := range results {
		_, lowest, highest := r.ratio()
		least, most = min(least, lowest), max(most, highest, r.Goal)
	}
	x := func(ratio float64) float64 {
		return plotLeft + (plotRight-plotLeft)*math.Log(ratio/least)/math.Log(most/least)
	}
	var bars, svg strings.Builder
	y := top
	for i, r := range results {
		if i == 0 || r.heading() != results[i-1].heading() {
			fmt.Fprintf(&bars, `<text x="8" y="%d" font-weight="bold">%s</text>`+"\n", y+lineHeight, html.EscapeString(r.heading()))
			y += 2 * lineHeight
		}
		drawBar(&bars, r, x, y)
		y += lineHeight
	}
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">`+"\n", chartWidth, y)
	svg.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	svg.WriteString(`<text x="8" y="20">coordkit's speed over its peer's. Bar: median, orange if short of the goal. Line: range. Diamond: goal.</text>` + "\n")
	for _, tick := range []float64{0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 100, 1000} {
		if least <= tick && tick <= most {
			fmt.Fprintf(&svg, `<path d="M%.1f %dV%d" stroke="#ddd"/><text x="%.1[1]f" y="%[4]d" text-anchor="middle">%gx</text>`+"\n", x(tick), top, y, top-6, tick)
		}
	}
	return svg.String() + bars.String() + "</svg>\n"
}

func drawBar(svg *strings.Builder, r Result, x func(float64) float64, y int) {
	median, lowest, highest := r.ratio()
	colour := "#5b9bd5"
	if r.missed() {
		colour = "#f0a04b"
	}
	fmt.Fprintf(svg, `<text x="8" y="%d">%s</text><text x="370" y="%[1]d" fill="#666">%[3]s</text>`, y+4, html.EscapeString(r.Title), html.EscapeString(r.Peer))
	fmt.Fprintf(svg, `<path d="M%.1f %dH%.1f" stroke="%s" stroke-width="12"/>`, x(1), y, x(median), colour)
	fmt.Fprintf(svg, `<path d="M%.1f %dH%.1f" stroke="#333"/>`, x(lowest), y, x(highest))
	fmt.Fprintf(svg, `<path d="M%.1f %dl4 4-4 4-4-4z"/>`, x(r.Goal), y-4)
	fmt.Fprintf(svg, `<text x="%d" y="%d" text-anchor="end">%sx</text>`+"\n", chartWidth-8, y+4, figure(median))
}
