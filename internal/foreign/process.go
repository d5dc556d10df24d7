// Package foreign runs the real Curator and the real kazoo for tests, each as
// one long-lived child process with one ZooKeeper session.
//
// A request is a line with a JSON array of strings: a number, a verb and its
// arguments. The reply has that number, an error or "", and the results.
// Requests run side by side. CuratorDriver.java and kazoo_driver.py list the verbs.
package foreign

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// A Process is a client of another library. It is safe for concurrent use.
type Process struct {
	name    string
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	numbers atomic.Int64
	// exit says why the process ended, once exited is closed.
	exit   error
	exited chan struct{}

	mu      sync.Mutex
	waiting map[string]chan []string
}

// start returns once the child has a session.
func start(ctx context.Context, name string, cmd *exec.Cmd) (*Process, error) {
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	stderr := &bytes.Buffer{}
	cmd.Stderr = stderr
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	p := &Process{name: name, cmd: cmd, stdin: stdin, exited: make(chan struct{}), waiting: map[string]chan []string{}}
	go func() {
		defer close(p.exited)
		readErr := p.deliverReplies(stdout)
		p.exit = fmt.Errorf("the process ended: %w\n%s", errors.Join(readErr, cmd.Wait()), stderr)
	}()
	if _, err := p.Call(ctx, "ping"); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Process) deliverReplies(stdout io.Reader) error {
	for replies := json.NewDecoder(stdout); ; {
		var reply []string
		if err := replies.Decode(&reply); err != nil {
			return err
		}
		p.mu.Lock()
		p.waiting[reply[0]] <- reply[1:]
		delete(p.waiting, reply[0])
		p.mu.Unlock()
	}
}

func (p *Process) nextNumber() string { return strconv.FormatInt(p.numbers.Add(1), 10) }

func (p *Process) send(verb string, args ...string) <-chan []string {
	number, reply := p.nextNumber(), make(chan []string, 1)
	p.mu.Lock()
	p.waiting[number] = reply
	p.mu.Unlock()
	// The write fails only if the process has ended, which Call reports.
	_ = json.NewEncoder(p.stdin).Encode(append([]string{number, verb}, args...))
	return reply
}

// Call runs one of the driver's verbs. It goes on in the child if ctx ends.
func (p *Process) Call(ctx context.Context, verb string, args ...string) (results []string, err error) {
	select {
	case reply := <-p.send(verb, args...):
		if reply[0] == "" {
			return reply[1:], nil
		}
		err = errors.New(reply[0])
	case <-p.exited:
		err = p.exit
	case <-ctx.Done():
		err = ctx.Err()
	}
	return nil, fmt.Errorf("%s: %s %q: %w", p.name, verb, args, err)
}

// Close ends the child's session and waits for it to exit.
func (p *Process) Close() {
	_ = p.stdin.Close()
	stuck := time.AfterFunc(5*time.Second, func() { _ = p.cmd.Process.Kill() })
	defer stuck.Stop()
	<-p.exited
}
