package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
)

// holderVariable makes the test program a holder of every subject. Its value is a holderJob.
const holderVariable = "COORDKIT_FAULTS_HOLDER"

type holderJob struct {
	Address address
	// Names has one for each of everySubject.
	Names []string
}

// A holderReport says what one hold did after the process was resumed.
type holderReport struct{ Lost, WriteRefused, ReleaseRefused bool }

func runHolder(encoded string) int {
	if err := holdUntilAsked(encoded); err != nil {
		fmt.Fprintln(os.Stderr, "holder:", err)
		return 1
	}
	return 0
}

func holdUntilAsked(encoded string) error {
	var job holderJob
	if err := json.Unmarshal([]byte(encoded), &job); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	own, err := coordkit.Open(ctx, job.Address.url())
	if err != nil {
		return err
	}
	all := everySubject(job.Address.Kind)
	holds := make([]coord.Hold, len(all))
	for i, s := range all {
		c := own
		if s.peer != "" {
			if c, err = openPeer(s.peer, job.Address); err != nil {
				return err
			}
		}
		if holds[i], err = s.hold(ctx, c, job.Names[i]); err != nil {
			return err
		}
	}
	out := json.NewEncoder(os.Stdout)
	if err := out.Encode("holding"); err != nil {
		return err
	}
	if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
		return err
	}
	reports := make([]holderReport, len(all))
	for i, h := range holds {
		reports[i].Lost = h.Context().Err() != nil
	}
	for i, h := range holds[:len(everyRecipe)] {
		reports[i].WriteRefused = errors.Is(fencedWrite(ctx, own, h, job.Names[i]), coord.ErrLost)
		reports[i].ReleaseRefused = errors.Is(h.Release(ctx), coord.ErrLost)
	}
	return out.Encode(reports)
}

// A holderProcess holds every subject, and a rival waits for each.
type holderProcess struct {
	*exec.Cmd
	ask     func() error
	answers *json.Decoder
	names   []string
	rivals  []*future[coord.Hold]
}

func startHolder(t *testing.T, at site) *holderProcess {
	p := &holderProcess{Cmd: exec.CommandContext(t.Context(), got(os.Executable())(t))}
	for _, s := range everySubject(at.Kind) {
		name := freshName()
		s.prepared(t, at.other, name)
		p.names = append(p.names, name)
	}
	job := got(json.Marshal(holderJob{at.lasting(shortTTL), p.names}))(t)
	p.Env, p.Stderr = append(os.Environ(), holderVariable+"="+string(job)), os.Stderr
	stdin := got(p.StdinPipe())(t)
	p.answers = json.NewDecoder(got(p.StdoutPipe())(t))
	p.ask = func() error { _, err := stdin.Write([]byte{'\n'}); return err }
	must(t, p.Start())
	t.Cleanup(func() { _ = p.Wait() }) // it is killed when the test ends
	must(t, p.answers.Decode(new(string)))
	for i, s := range everySubject(at.Kind) {
		c := at.other
		if s.peer != "" {
			c = s.open(t, at.address)
		}
		p.rivals = append(p.rivals, start(t, func() (coord.Hold, error) { return s.rival(t.Context(), c, p.names[i]) }))
	}
	return p
}
