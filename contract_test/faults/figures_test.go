package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
)

// figures has what the cases measured.
var figures = ledger{rows: map[string]*figure{}}

type ledger struct {
	mu   sync.Mutex
	rows map[string]*figure
}

type figure struct {
	kept, runs int
	times      []time.Duration
	note       string
}

func (l *ledger) edit(what string, who any, fn func(*figure)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := fmt.Sprint(what, "\t", who)
	if l.rows[key] == nil {
		l.rows[key] = &figure{}
	}
	fn(l.rows[key])
}

func (l *ledger) count(what string, who any, kept bool) {
	l.edit(what, who, func(f *figure) {
		if f.runs++; kept {
			f.kept++
		}
	})
}

func (l *ledger) time(what string, who any, d time.Duration) {
	l.edit(what, who, func(f *figure) { f.times = append(f.times, d.Round(time.Millisecond)) })
}

func (l *ledger) note(what string, who any, format string, args ...any) {
	l.edit(what, who, func(f *figure) { f.note = fmt.Sprintf(format, args...) })
}

func (l *ledger) table() string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, key := range slices.Sorted(maps.Keys(l.rows)) {
		f := l.rows[key]
		fmt.Fprint(w, key, "\t")
		if f.runs > 0 {
			fmt.Fprintf(w, "%d of %d  ", f.kept, f.runs)
		}
		if len(f.times) > 0 {
			fmt.Fprintf(w, "%v to %v  ", slices.Min(f.times), slices.Max(f.times))
		}
		fmt.Fprintln(w, f.note)
	}
	_ = w.Flush() // into memory
	return out.String()
}
