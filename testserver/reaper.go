package testserver

import (
	"context"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

// reaperVar holds a sandbox's id in a process that was started to be its reaper.
const reaperVar = "COORDKIT_TESTSERVER_REAP"

// A reaper is a copy of this program that sweeps a sandbox when its standard input ends.
// The kernel closes that pipe however this process dies, so no signal handler or deferred call is needed.
type reaper struct{ cmd *exec.Cmd }

// reapers keeps the pipes reachable. The garbage collector would close that of a server whose user kept only its URL.
var reapers sync.Map

func init() {
	if id := os.Getenv(reaperVar); id != "" {
		if reap(id) != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
}

func startReaper(id string) (*reaper, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), reaperVar+"="+id)
	cmd.SysProcAttr = detached()
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	r := &reaper{cmd}
	reapers.Store(r, pipe)
	return r, nil
}

func (r *reaper) dismiss() {
	_ = r.cmd.Process.Kill()
	_ = r.cmd.Wait() // it reports the kill
	reapers.Delete(r)
}

func reap(id string) error {
	_, _ = io.Copy(io.Discard, os.Stdin) // an error also means that the owner is gone
	client, err := connect(context.Background())
	if err != nil {
		return err
	}
	b := &sandbox{id: id, docker: client}
	// Docker finishes a creation whose caller has died, so something may appear after the first sweep.
	for _, wait := range []time.Duration{0, time.Second, 5 * time.Second} {
		time.Sleep(wait)
		err = b.sweep()
	}
	return err
}
