//go:build unix

package child

import (
	"encoding/gob"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// KeeperMain does not return if this process was started as a keeper. A program
// that runs a [Command] calls it first.
func KeeperMain() {
	if len(os.Args) != 2 || os.Args[0] != keeperName {
		return
	}
	fd, err := strconv.Atoi(os.Args[1])
	if err != nil {
		os.Exit(2)
	}
	syscall.CloseOnExec(fd)
	socket := os.NewFile(uintptr(fd), "caller")
	// The signal that a parent's death sends is tied to the thread that forked.
	runtime.LockOSThread()
	// A service manager signals every process; the command gets its own.
	catchSignals()

	k := &keeper{orders: receive[order](socket), reports: gob.NewEncoder(socket), overdue: time.NewTimer(time.Hour)}
	k.overdue.Stop()
	if first, ok := <-k.orders; ok {
		if err := k.keep(first); err != nil {
			k.outcome.Failure = err.Error()
		}
		k.outcome.Done = true
		k.report(k.outcome)
	}
	// Not os.Exit, which the race detector holds up for a second.
	syscall.Exit(0)
}

// A keeper is the parent of one command.
type keeper struct {
	orders   <-chan order
	reports  *gob.Encoder
	terminal *terminal
	// pid is the command's, and that of its group.
	pid     int
	outcome report

	overdue *time.Timer
	// exited is about the command itself. Once stopping, daemons count too.
	exited, stopping, killing bool
}

// pollPeriod paces the checks for which the system sends no event.
const pollPeriod = 10 * time.Millisecond

func (k *keeper) keep(first order) error {
	if !first.KillAt.IsZero() && time.Until(first.KillAt) <= 0 {
		k.outcome.Overdue = true
		return nil
	}
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	if first.Terminal {
		k.terminal = openTerminal()
	}
	defer func() { k.terminal.takeBack(k.outcome.Code > 128) }()
	if err := k.start(first.Args); err != nil {
		return err
	}
	k.obey(first)

	var graceOver <-chan time.Time
	for {
		k.reap()
		if k.exited && !anyLeft(k.pid, k.stopping) {
			return nil
		}
		if k.exited && graceOver == nil {
			graceOver = time.After(first.Grace)
			if !k.stopping {
				k.terminate()
			}
		}
		if k.killing { // again and again, since they may be forking
			signalAll(k.pid, k.stopping, syscall.SIGKILL)
		}
		var poll <-chan time.Time
		if k.exited || k.killing || k.terminal.stillWanted(k.pid) {
			poll = time.After(pollPeriod)
		}
		select {
		case <-children:
		case <-poll:
		case <-graceOver:
			k.killing = true
		case <-k.overdue.C:
			k.outcome.Overdue, k.stopping, k.killing = true, true, true
		case o, ok := <-k.orders:
			if k.obey(o); !ok { // the caller has died
				k.orders, k.stopping, k.killing = nil, true, true
			}
		}
	}
}

func (k *keeper) start(args []string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := adoptDescendants(cmd.SysProcAttr); err != nil {
		return err
	}
	k.terminal.lendAtStart(cmd.SysProcAttr)
	err := cmd.Start()
	// Taking the terminal from the background needs this; the command must not inherit it.
	signal.Ignore(syscall.SIGTTOU, syscall.SIGTTIN)
	if err != nil {
		return errors.Unwrap(err)
	}
	k.pid = cmd.Process.Pid
	k.report(report{Pid: k.pid})
	return nil
}

func (k *keeper) obey(o order) {
	if !o.KillAt.IsZero() {
		k.overdue.Reset(time.Until(o.KillAt))
	}
	switch {
	case o.Stop:
		k.stopping = true
		k.terminate()
	case o.Signal == syscall.SIGTSTP:
		k.report(report{Notice: notSuspended})
	case o.Signal != 0:
		_ = syscall.Kill(-k.pid, o.Signal)
		_ = syscall.Kill(-k.pid, syscall.SIGCONT)
	}
}

// terminate also wakes those that are stopped, or they would not see the TERM.
func (k *keeper) terminate() { signalAll(k.pid, k.stopping, syscall.SIGTERM, syscall.SIGCONT) }

// reap collects the command, and the orphans that this process has adopted.
func (k *keeper) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case pid <= 0:
			return
		case pid != k.pid:
		case status.Exited():
			k.exited, k.outcome.Code = true, status.ExitStatus()
		case status.Signaled():
			k.exited, k.outcome.Code = true, 128+int(status.Signal())
		case status.StopSignal() == syscall.SIGTSTP:
			k.report(report{Notice: notSuspended})
			_ = syscall.Kill(-k.pid, syscall.SIGCONT)
		case status.StopSignal() == syscall.SIGTTIN || status.StopSignal() == syscall.SIGTTOU:
			if k.terminal.want(); k.terminal == nil || k.terminal.stillWanted(k.pid) {
				k.report(report{Notice: "the command is stopped: it needs the terminal, and is in the background"})
			}
		}
	}
}

func (k *keeper) report(r report) {
	_ = k.reports.Encode(r) // if the caller has gone, the end of its orders says so
}
