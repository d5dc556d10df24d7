// Package textlog is for tests that read a program's output while it is written.
package textlog

import (
	"strings"
	"sync"
)

// A Log is an io.Writer that keeps all that it is given.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
