//go:build unix

package main

import (
	"io"
	"os"
	"sync"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
)

// A console is a process on a terminal, whose screen is its stdout.
type console struct {
	*process
	keyboard *os.File
}

func (s shell) console(name string, args ...string) console {
	keyboard, terminal, err := pty.Open()
	require.NoError(s, err)
	defer terminal.Close()
	p := s.program(name, args...)
	p.Stdin, p.Stdout, p.Stderr, p.SysProcAttr.Setctty = terminal, terminal, terminal, true
	var screen sync.WaitGroup
	s.Cleanup(func() {
		keyboard.Close()
		screen.Wait()
	})
	p.start()
	screen.Go(func() { _, _ = io.Copy(&p.stdout, keyboard) })
	return console{p, keyboard}
}

func (c console) types(keys string) {
	_, err := c.keyboard.WriteString(keys)
	require.NoError(c.shell, err)
}

const greeter = `echo name?; read name; echo "hello $name"`

func TestCommandReadsTheTerminal(t *testing.T) {
	c := onDev(t).console(binary, "lock", "a", "--", "sh", "-c", greeter+"; exec sleep 300")
	c.prints("name?")
	c.types("\x1a") // Ctrl-Z
	c.prints("not suspended")
	c.types("you\n")
	c.prints("hello you")
	c.types("\x03") // Ctrl-C
	c.diesByInterrupt()
}

func (c console) diesByInterrupt() {
	_ = c.Wait()
	assert.Equal(c.shell, "signal: interrupt", c.ProcessState.String(), c.stdout.String())
}

func TestCtrlCEndsTheScriptToo(t *testing.T) {
	c := onDev(t).console("bash", "-c", `coordctl lock a -- sh -c 'echo ready; exec sleep 300'; echo went on`)
	c.prints("ready")
	c.types("\x03")
	c.diesByInterrupt()
}

func TestScriptLendsItsTerminalAndGetsItBack(t *testing.T) {
	c := onDev(t).console("sh", "-c", `coordctl lock a -- sh -c "$0"; read more; echo "then $more"`, greeter)
	c.types("you\nthis\n")
	c.prints("hello you")
	c.prints("then this")
	c.exits(0)
}

func TestStoredTextDoesNotActOnATerminal(t *testing.T) {
	s := onDev(t)
	const text = "x\x1b[2J\u009b\u202e\x7f\ay"
	ctx, client := t.Context(), s.client()
	_, err := client.Config().Set(ctx, text, []byte(text+"\x9b"))
	require.NoError(t, err)
	_, err = client.Election(text).Campaign(ctx, text)
	require.NoError(t, err)
	_, err = client.Registry().Register(ctx, text, coord.Instance{ID: text, Addr: text, Meta: map[string]string{text: text}})
	require.NoError(t, err)
	_, err = client.Queue(text).PutAll(ctx, [][]byte{[]byte(text), []byte(text)})
	require.NoError(t, err)
	item, err := client.Queue(text).Take(ctx)
	require.NoError(t, err)
	require.NoError(t, item.Nack(ctx, coord.Bury(text)))

	c := s.console("sh", "-ec", `coordctl config get "$0"; coordctl config list; coordctl config export
		coordctl status; coordctl status --json; coordctl queue dead "$0"; coordctl queue take "$0"
		coordctl config import "$0.json" || echo finished`, text)
	c.prints("finished")
	assert.Contains(t, c.stdout.String(), `x\x1b[2J\u009b\u202e\x7f\ay\x9b`)
	for _, code := range []string{"\x1b", "\x9b", "\u202e", "\x7f", "\a"} {
		assert.NotContains(t, c.stdout.String(), code)
	}
}
