package report

import (
	"fmt"
	"strings"
)

// A Figure is one measurement at one size.
type Figure struct {
	What  string
	Value float64
	Unit  string
}

// Growth is a Markdown table with a column for each size. Each has the same figures.
func Growth(title string, sizes []int, columns [][]Figure) string {
	var text strings.Builder
	fmt.Fprintf(&text, "| %s |", title)
	for _, size := range sizes {
		fmt.Fprintf(&text, " %d |", size)
	}
	fmt.Fprintf(&text, "\n| --- |%s\n", strings.Repeat(" ---: |", len(sizes)))
	for i, first := range columns[0] {
		fmt.Fprintf(&text, "| %s |", first.What)
		for _, column := range columns {
			fmt.Fprintf(&text, " %s %s |", figure(column[i].Value), first.Unit)
		}
		text.WriteString("\n")
	}
	return text.String()
}
