package child

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// executable is still this program after its file has been replaced.
func executable() (string, error) { return "/proc/self/exe", nil }

// adoptDescendants makes orphans this process's children, so that none can slip
// away, and lets the command die with it.
func adoptDescendants(attr *syscall.SysProcAttr) error {
	attr.Pdeathsig = syscall.SIGKILL
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// anyLeft looks for descendants. A daemon is one that has started its own session.
func anyLeft(_ int, daemons bool) bool { return len(descendants(daemons)) > 0 }

// signalAll also reaches those that have left the group, as timeout(1) does.
func signalAll(group int, daemons bool, signals ...syscall.Signal) {
	send := func(pid int) {
		for _, sig := range signals {
			_ = syscall.Kill(pid, sig) // it may have ended just now
		}
	}
	send(-group)
	for _, p := range descendants(daemons) {
		if p.group != group {
			send(p.pid)
		}
	}
}

type process struct{ pid, parent, group, session int }

func descendants(daemons bool) []process {
	// Reading all of /proc is slow on a big host, and mostly there is no child left.
	if unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == unix.ECHILD {
		return nil
	}
	session, _ := unix.Getsid(0) // cannot fail for oneself
	children := map[int][]process{}
	entries, _ := os.ReadDir("/proc") // this program was started from there
	for _, entry := range entries {
		if p, ok := readProcess(entry.Name()); ok && (daemons || p.session == session) {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	found := children[os.Getpid()]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
	}
	return found
}

func readProcess(name string) (p process, ok bool) {
	var err error
	if p.pid, err = strconv.Atoi(name); err != nil {
		return p, false
	}
	stat, err := os.ReadFile("/proc/" + name + "/stat")
	if err != nil {
		return p, false
	}
	// The program's name comes first, in parentheses, and may hold anything.
	var state string
	_, err = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &p.parent, &p.group, &p.session)
	return p, err == nil
}
