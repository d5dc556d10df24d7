//go:build unix

package child

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// keeperName is the keeper's argv[0]. It leaves out the program's name, so that
// killing that by name leaves the keeper to clean up.
const keeperName = "child-keeper"

// An order goes to the keeper.
type order struct {
	// Args, Grace and Terminal are in the first order only.
	Args     []string
	Grace    time.Duration
	Terminal bool

	// KillAt replaces the time at which the keeper kills all without being asked.
	KillAt time.Time
	// Signal goes to the command's group.
	Signal syscall.Signal
	// Stop sends TERM to all.
	Stop bool
}

// A report comes from the keeper.
type report struct {
	Pid    int
	Notice string

	// Done marks the last report, which has the rest.
	Done    bool
	Code    int
	Failure string
	// Overdue means that KillAt came.
	Overdue bool
}

// catchSignals delivers the signals that are passed on. It leaves out a HUP that
// nohup has turned off, so that the command inherits that.
func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	return signals
}

const notSuspended = "not suspended: that would lose what this command holds"
