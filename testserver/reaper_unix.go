//go:build unix

package testserver

import "syscall"

// detached puts a process out of reach of Ctrl-C and other signals to this process's group.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
