//go:build unix

package faults

import (
	"syscall"
	"testing"
	"time"

	"github.com/coordkit/coordkit/testserver"
)

func TestCase06StoppedHolderKnowsAtOnce(t *testing.T) {
	t.Parallel()
	onSingles(t, func(t *testing.T, srv *testserver.Server) {
		at := newSite(t, freshRoot(srv))
		each(t, make([]struct{}, pick(1, 5)), func(t *testing.T, _ struct{}) {
			p := boot(func() *holderProcess { return startHolder(t, at) })
			must(t, p.Process.Signal(syscall.SIGSTOP))
			for _, rival := range p.rivals {
				got(rival.await(t))(t)
			}
			// The question is waiting when it wakes, so it races the process's timers.
			must(t, p.ask())
			must(t, p.Process.Signal(syscall.SIGCONT))
			var reports []holderReport
			must(t, p.answers.Decode(&reports))
			for i, s := range everySubject(at.Kind) {
				if s.judge(t, "06 stopped and resumed: first check says lost", reports[i].Lost); s.peer != "" {
					continue
				}
				s.judge(t, "06 stopped and resumed: fenced write, ack and release refused", reports[i].WriteRefused && reports[i].ReleaseRefused)
				must(t, p.rivals[i].value.Release(bounded(t)))
			}
			if written := got(at.other.Config().List(bounded(t), ""))(t); len(written) > 0 {
				t.Errorf("the stopped holder wrote %v", written)
			}
		})
	})
}

func TestCase06KilledHolderIsReplaced(t *testing.T) {
	busy(t)
	onSingles(t, func(t *testing.T, srv *testserver.Server) {
		at := newSite(t, freshRoot(srv))
		each(t, make([]struct{}, pick(1, 5)), func(t *testing.T, _ struct{}) {
			p := boot(func() *holderProcess { return startHolder(t, at) })
			reachAnyPhase(shortTTL)
			must(t, p.Process.Kill())
			killed := time.Now()
			for i, s := range everySubject(at.Kind) {
				got(p.rivals[i].await(t))(t)
				if s.peer == "" && p.rivals[i].at.Before(killed) {
					t.Errorf("%s: the rival acquired while the holder lived", s)
				}
				s.judgeTime(t, "06 killed: rival takes over within ttl + 1 s", p.rivals[i].at.Sub(killed), shortTTL+time.Second)
			}
		})
	})
}
