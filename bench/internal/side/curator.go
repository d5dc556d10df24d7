package side

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/coordkit/coordkit/bench/internal/workload"
)

//go:embed CuratorTrials.java
var curatorSource []byte

// DebianClassPath is where Debian's libcurator-recipes-java puts Curator and what it needs.
const DebianClassPath = "/usr/share/java/curator-recipes.jar:/usr/share/java/curator-framework.jar:" +
	"/usr/share/java/curator-client.jar:/usr/share/java/zookeeper.jar:/usr/share/java/guava.jar:/usr/share/java/slf4j-nop.jar"

// A Curator is a JVM that runs one trial at a time. The workers are its own
// threads, so no operation waits on the pipe.
type Curator struct {
	cmd      *exec.Cmd
	commands io.WriteCloser
	replies  *bufio.Scanner
}

// StartCurator needs a JDK.
func StartCurator(ctx context.Context, classPath string) (*Curator, error) {
	dir, err := os.MkdirTemp("", "coordkit-bench")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	source := filepath.Join(dir, "CuratorTrials.java")
	if err := os.WriteFile(source, curatorSource, 0o600); err != nil {
		return nil, err
	}
	c := &Curator{cmd: exec.CommandContext(ctx, "java", "-cp", classPath, "-Dzookeeper.sasl.client=false", source,
		strconv.Itoa(workload.ItemSize), strconv.Itoa(workload.Backlog), strconv.Itoa(workload.TakesPerTurn))}
	c.cmd.Stderr = os.Stderr
	if c.commands, err = c.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	replies, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.replies = bufio.NewScanner(replies)
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	if _, err := c.call(ctx, "ping"); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// call ends the JVM if ctx ends, since a command cannot be taken back.
func (c *Curator) call(ctx context.Context, words ...any) (string, error) {
	defer context.AfterFunc(ctx, func() { _ = c.cmd.Process.Kill() })()
	if _, err := fmt.Fprintln(c.commands, words...); err != nil {
		return "", fmt.Errorf("write to the JVM: %w", err)
	}
	if !c.replies.Scan() {
		return "", errors.Join(errors.New("the JVM has ended"), ctx.Err())
	}
	status, text, _ := strings.Cut(c.replies.Text(), " ")
	if status != "ok" {
		return "", errors.New(text)
	}
	return text, nil
}

// Close ends the JVM.
func (c *Curator) Close() error { return errors.Join(c.commands.Close(), c.cmd.Wait()) }

// Start is workload.Start, for the lock and queue jobs.
func (c *Curator) Start(ctx context.Context, job workload.Job, target Target) (workload.Trial, error) {
	t := curatorTrial{c}
	if _, err := c.call(ctx, "start", job.Kind, target.Addr, target.Root, job.Clients, job.Workers); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

type curatorTrial struct{ jvm *Curator }

func (t curatorTrial) Turn(ctx context.Context, d time.Duration) (float64, error) {
	rate, err := t.jvm.call(ctx, "turn", d.Nanoseconds())
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(rate, 64)
}

func (t curatorTrial) Verify(ctx context.Context) error {
	_, err := t.jvm.call(ctx, "verify")
	return err
}

func (t curatorTrial) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	_, err := t.jvm.call(ctx, "close")
	return err
}
