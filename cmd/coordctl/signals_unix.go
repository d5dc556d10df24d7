//go:build unix

package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// dieIfInterrupted ends the process by INT after a Ctrl-C. A shell shows 130
// either way, but after a mere exit code it goes on with its script or loop.
func dieIfInterrupted(code int) {
	if code != 128+int(syscall.SIGINT) {
		return
	}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return
	}
	terminal.Close()
	signal.Reset(syscall.SIGINT)
	if syscall.Kill(os.Getpid(), syscall.SIGINT) == nil {
		time.Sleep(time.Second) // another thread may be the one that gets it
	}
}
