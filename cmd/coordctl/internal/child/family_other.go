//go:build unix && !linux

package child

import (
	"os"
	"syscall"
)

// Here a process that leaves the command's group is out of reach.

func executable() (string, error) { return os.Executable() }

func adoptDescendants(*syscall.SysProcAttr) error { return nil }

func anyLeft(group int, _ bool) bool { return syscall.Kill(-group, 0) != syscall.ESRCH }

func signalAll(group int, _ bool, signals ...syscall.Signal) {
	for _, sig := range signals {
		_ = syscall.Kill(-group, sig) // it may have ended just now
	}
}
