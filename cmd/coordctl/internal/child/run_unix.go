//go:build unix

package child

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

func (c Command) run(ctx, right context.Context) (int, error) {
	signals := catchSignals()
	defer signal.Stop(signals)
	if ctx.Err() != nil { // a signal came before it could be passed on
		return 0, context.Cause(ctx)
	}
	keeper, socket, err := c.startKeeper()
	if err != nil {
		return 0, fmt.Errorf("start the keeper of %q: %w", c.Args[0], err)
	}
	defer socket.Close()

	var last report
	var pid int
	var wasStopped bool
	done := make(chan struct{})
	var sender sync.WaitGroup
	sender.Go(func() { wasStopped = c.sendOrders(right, socket, signals, done) })
	for r := range receive[report](socket) {
		if last, pid = r, max(pid, r.Pid); r.Notice != "" {
			c.Notify(r.Notice)
		}
	}
	if !last.Done && pid > 0 {
		_ = syscall.Kill(-pid, syscall.SIGKILL)
	}
	close(done)
	sender.Wait()
	ended := keeper.Wait()

	switch {
	case !last.Done:
		return 0, stopped(errors.Join(errors.New("its keeper died"), ended))
	case last.Failure != "":
		return 0, cannotRun(c.Args[0], errors.New(last.Failure))
	case wasStopped:
		return 0, stopped(context.Cause(right))
	case last.Overdue:
		return 0, stopped(coord.ErrLost)
	}
	return last.Code, nil
}

// sendOrders reports whether it stopped the command.
func (c Command) sendOrders(right context.Context, socket io.Writer, signals <-chan os.Signal, done <-chan struct{}) (wasStopped bool) {
	orders := gob.NewEncoder(socket)
	next := order{Args: c.Args, Grace: c.Grace, Terminal: c.Stdin == nil}
	lost := right.Done()
	for {
		var renew <-chan time.Time
		at, margin, leased := lastMoment(right)
		switch {
		case next.Stop && leased:
			// An eviction leaves the lease alive, and a rival may be starting now.
			next.KillAt = earlier(at, time.Now().Add(min(c.Grace, margin/2)))
		case next.Stop && errors.Is(context.Cause(right), coord.ErrLost): // and nothing says how long is safe
			next.KillAt = time.Now()
		case next.Stop:
			next.KillAt = time.Now().Add(c.Grace)
		case leased && !wasStopped:
			next.KillAt, renew = at, time.After(margin/4)
		}
		_ = orders.Encode(next) // if the keeper has gone, the end of its reports says so

		next = order{}
		select {
		case <-done:
			return wasStopped
		case <-renew:
		case <-lost:
			next.Stop, wasStopped, lost = true, true, nil
		case sig := <-signals:
			next.Signal = sig.(syscall.Signal)
		}
	}
}

// lastMoment is when the command must be killed if the lease behind right is not
// renewed. Half of the margin is left over, for the kill to take effect.
func lastMoment(right context.Context) (at time.Time, margin time.Duration, leased bool) {
	deadline, margin, leased := backend.Deadline(right)
	return deadline.Add(margin / 2), margin, leased
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// receive decodes until r ends, and then closes the channel.
func receive[T any](r io.Reader) <-chan T {
	messages := make(chan T)
	go func() {
		defer close(messages)
		for decoder := gob.NewDecoder(r); ; {
			var message T
			if decoder.Decode(&message) != nil {
				return
			}
			messages <- message
		}
	}()
	return messages
}

// starting keeps one keeper from inheriting the socket of another.
var starting sync.Mutex

// startKeeper lets the keeper inherit its socket under whatever number that has.
// ExtraFiles would take number 3, which the user may have opened for the command.
func (c Command) startKeeper() (keeper *exec.Cmd, socket *os.File, err error) {
	self, err := executable()
	if err != nil {
		return nil, nil, err
	}
	starting.Lock()
	defer starting.Unlock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	defer syscall.Close(ends[1])
	syscall.CloseOnExec(ends[0])
	socket = os.NewFile(uintptr(ends[0]), "keeper")

	keeper = &exec.Cmd{
		Path: self, Args: []string{keeperName, strconv.Itoa(ends[1])}, Env: append(os.Environ(), c.Env...),
		Stdin: c.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		// A group of its own spares it when ours is killed.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
		// A daemon that the command left may keep Stdin's pipe open.
		WaitDelay: time.Second,
	}
	if c.Stdin == nil {
		keeper.Stdin = os.Stdin
	}
	if err := keeper.Start(); err != nil {
		socket.Close()
		return nil, nil, err
	}
	return keeper, socket, nil
}
