package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/coordkit/coordkit/cmd/coordctl/internal/safetext"
)

// An object is a small JSON result that needs no type of its own.
type object = map[string]any

// printJSON prints one line, with or without --json.
func (a *app) printJSON(v any) error {
	line, err := safetext.JSON(v, "")
	if err == nil {
		_, err = a.out.Write(line)
	}
	return err
}

// print prints v with --json, and otherwise calls plain, which may be nil.
func (a *app) print(v any, plain func()) error {
	if a.json {
		return a.printJSON(v)
	}
	if plain != nil {
		plain()
	}
	return nil
}

// printNow is print for a stream of results.
func (a *app) printNow(v any, plain func()) error {
	if err := a.print(v, plain); err != nil {
		return err
	}
	return a.out.Flush()
}

// printf makes each string among args safe for a terminal.
func (a *app) printf(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = safetext.Cell(text)
		}
	}
	fmt.Fprintf(a.out, format, args...)
}

// printBare gives a file or a pipe the very bytes, and a terminal a readable line.
func (a *app) printBare(value []byte) {
	if a.toTerminal {
		fmt.Fprintln(a.out, strings.TrimSuffix(safetext.Block(string(value)), "\n"))
		return
	}
	_, _ = a.out.Write(value)
}

// A table's first row is its heading.
type table [][]string

func newTable(heading ...string) *table { return &table{heading} }

// blank is a cell with nothing in it, unlike one with empty text.
type blank struct{}

func (blank) String() string { return "-" }

func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = safetext.Cell(fmt.Sprint(cell))
	}
	*t = append(*t, row)
}

// maxPadding keeps one huge cell from pushing all rows off the screen.
const maxPadding = 64

// printTables leaves out those that have no rows, and reports whether any had.
func (a *app) printTables(tables ...*table) (printed bool) {
	for _, t := range tables {
		if len(*t) == 1 {
			continue
		}
		if printed {
			fmt.Fprintln(a.out)
		}
		printed = true
		widths := make([]int, len((*t)[0])-1)
		for _, row := range *t {
			for i := range widths {
				widths[i] = max(widths[i], min(runewidth.StringWidth(row[i]), maxPadding))
			}
		}
		for _, row := range *t {
			for i, width := range widths {
				fmt.Fprint(a.out, runewidth.FillRight(row[i], width), "  ")
			}
			fmt.Fprintln(a.out, row[len(widths)])
		}
	}
	return printed
}

// note tells the user something on standard error. Any goroutine may call it.
func (a *app) note(format string, args ...any) {
	a.printMessage("message", fmt.Sprintf(format, args...), object{})
}

func (a *app) printError(err error, code int) {
	a.printMessage("error", err.Error(), object{"exit_code": code})
}

func (a *app) printMessage(field, text string, rest object) {
	text = safetext.Redact(text)
	if a.json {
		rest[field] = text
		_ = json.NewEncoder(safeJSONWriter{os.Stderr}).Encode(rest) // there is nowhere else to report to
		return
	}
	fmt.Fprintln(os.Stderr, "coordctl:", safetext.Block(text))
}

// A safeJSONWriter takes one JSON value in each Write.
type safeJSONWriter struct{ to io.Writer }

func (w safeJSONWriter) Write(value []byte) (int, error) {
	line, err := safetext.JSON(json.RawMessage(value), "")
	if err == nil {
		_, err = w.to.Write(line)
	}
	return len(value), err
}
