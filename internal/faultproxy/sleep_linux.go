package faultproxy

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A sleeper waits on a timerfd. An idle Go program rounds its own timers up to a millisecond, but is woken by a file at once.
type sleeper struct {
	fd   int
	file *os.File
}

func (s *sleeper) sleep(d time.Duration) error {
	if s.file == nil {
		fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
		if err != nil {
			return os.NewSyscallError("timerfd_create", err)
		}
		s.fd, s.file = fd, os.NewFile(uintptr(fd), "timerfd")
	}
	if err := unix.TimerfdSettime(s.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(d.Nanoseconds())}, nil); err != nil {
		return os.NewSyscallError("timerfd_settime", err)
	}
	var expirations [8]byte
	_, err := s.file.Read(expirations[:])
	return err
}

func (s *sleeper) close() {
	if s.file != nil {
		s.file.Close()
	}
}
