package child

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// KeeperMain does nothing: here a job object does the keeper's work.
func KeeperMain() {}

// run has no TERM to send, so a stop is a kill. The console itself gives Ctrl-C
// to the command.
func (c Command) run(ctx, right context.Context) (int, error) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt)
	defer signal.Stop(signals)
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	job, err := newJob()
	if err != nil {
		return 0, cannotRun(c.Args[0], err)
	}
	defer windows.CloseHandle(job)

	cmd := exec.CommandContext(right, c.Args[0], c.Args[1:]...)
	cmd.Env, cmd.WaitDelay = append(os.Environ(), c.Env...), time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, os.Stdout, os.Stderr
	if c.Stdin == nil {
		cmd.Stdin = os.Stdin
	}
	cmd.Cancel = func() error { return errors.Join(windows.TerminateJobObject(job, 1), cmd.Process.Kill()) }
	if err := cmd.Start(); err != nil {
		return 0, cannotRun(c.Args[0], err)
	}
	var joinErr error
	err = cmd.Process.WithHandle(func(process uintptr) {
		joinErr = windows.AssignProcessToJobObject(job, windows.Handle(process))
	})
	if err = errors.Join(err, joinErr); err != nil {
		return 0, cannotRun(c.Args[0], errors.Join(err, cmd.Process.Kill(), cmd.Wait()))
	}
	err = cmd.Wait()
	switch {
	case right.Err() != nil:
		return 0, stopped(context.Cause(right))
	case cmd.ProcessState == nil:
		return 0, cannotRun(c.Args[0], err)
	}
	return cmd.ProcessState.ExitCode(), windows.TerminateJobObject(job, 1)
}

// newJob returns a job whose processes die when this one does.
func newJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return 0, errors.Join(err, windows.CloseHandle(job))
	}
	return job, nil
}
