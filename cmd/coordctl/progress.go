package main

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

// A progress is a line on a terminal that counts long work. Short work shows none.
type progress struct {
	done   atomic.Int64
	stop   chan struct{}
	drawer sync.WaitGroup
}

// startProgress shows only the time that has passed if total is 0.
func (a *app) startProgress(doing string, total int) *progress {
	p := &progress{stop: make(chan struct{})}
	if !a.json && term.IsTerminal(int(os.Stderr.Fd())) {
		p.drawer.Go(func() { p.draw(doing, total) })
	}
	return p
}

func (p *progress) draw(doing string, total int) {
	began, width := time.Now(), 0
	for {
		select {
		case <-p.stop:
			if width > 0 {
				fmt.Fprintf(os.Stderr, "\r%*s\r", width, "")
			}
			return
		case <-time.After(200 * time.Millisecond):
		}
		line := fmt.Sprintf("%s (%v)", doing, time.Since(began).Truncate(time.Second))
		if total > 0 {
			line += fmt.Sprintf(": %d of %d", p.done.Load(), total)
		}
		width = max(width, len(line))
		fmt.Fprintf(os.Stderr, "\r%-*s", width, line)
	}
}

func (p *progress) add(n int) { p.done.Add(int64(n)) }

// end clears the line and returns the count.
func (p *progress) end() int {
	close(p.stop)
	p.drawer.Wait()
	return int(p.done.Load())
}
