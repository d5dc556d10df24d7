//go:build !linux

package faultproxy

import "time"

// A sleeper is as exact as Go's timers are on this system.
type sleeper struct{}

func (*sleeper) sleep(d time.Duration) error {
	time.Sleep(d)
	return nil
}

func (*sleeper) close() {}
