//go:build unix

package child

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A terminal is the controlling one, which only the group in its foreground may
// read. The keeper lends the caller's place there to the command. A nil terminal
// does nothing.
type terminal struct {
	fd          int
	callerGroup int
	wanted      bool
	// modes is set while the terminal is lent.
	modes *term.State
}

func openTerminal() *terminal {
	group, err := syscall.Getpgid(os.Getppid())
	if err != nil {
		return nil
	}
	fd, err := syscall.Open("/dev/tty", syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	return &terminal{fd: fd, callerGroup: group}
}

// borrow reports whether the caller has the terminal to lend.
func (t *terminal) borrow() bool {
	if group, err := unix.IoctlGetInt(t.fd, unix.TIOCGPGRP); err != nil || group != t.callerGroup {
		return false
	}
	t.modes, _ = term.GetState(t.fd) // it fails only if the terminal has just gone
	return t.modes != nil
}

// lendAtStart is for a caller that was typed at a prompt. In a script or a
// pipeline others share its place, and need their keys and their Ctrl-C: there
// the command gets the terminal only once it tries to use it.
func (t *terminal) lendAtStart(attr *syscall.SysProcAttr) {
	if t != nil && t.callerGroup == os.Getppid() && term.IsTerminal(0) && term.IsTerminal(1) && t.borrow() {
		attr.Foreground, attr.Ctty = true, t.fd
	}
}

// want notes that the command was stopped for using the terminal.
func (t *terminal) want() {
	if t != nil {
		t.wanted = true
	}
}

// stillWanted lends the terminal to a group that wants it, if that can be done now.
func (t *terminal) stillWanted(group int) bool {
	if t != nil && t.wanted && t.borrow() {
		t.wanted = false
		_ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, group)
		_ = syscall.Kill(-group, syscall.SIGCONT)
	}
	return t != nil && t.wanted
}

// takeBack also resets the modes that a killed editor, say, had no time to.
func (t *terminal) takeBack(killed bool) {
	if t == nil || t.modes == nil {
		return
	}
	// A group that lives, such as the shell of a killed caller, has taken it itself.
	if group, err := unix.IoctlGetInt(t.fd, unix.TIOCGPGRP); err != nil || syscall.Kill(-group, 0) == nil {
		return
	}
	if killed {
		_ = term.Restore(t.fd, t.modes)
	}
	_ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, t.callerGroup)
}
