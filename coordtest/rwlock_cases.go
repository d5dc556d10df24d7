package coordtest

import (
	"time"

	"github.com/coordkit/coordkit/coord"
)

func rwLockCases() []Case {
	return about("RWLock", writeLock.cases(
		plain(OneHolder, "TryAcquire does not wait", func(t *trial) {
			tryAcquire(t, func(c coord.Client) coord.Lock { return c.RWLock(contested).Write() })
		}),
		plain(OneHolder, "readers share and a waiting writer bars later ones", readersShare),
		plain(OneHolder, "readers go on when the writer between them gives up", writerGivesUp),
		plain(OneHolder, "a writer never meets a reader", readersAndWriters),
		withFaults(ToldFirst, "a reader that is cut off knows before the writer", readerCutOff),
	)...)
}

func readersShare(t *trial) {
	r, w, late := t.client("r"), t.client("w"), t.client("late")
	first, second := readLock.hold(t, r), must(r.RWLock(contested).Read().TryAcquire(t.ctx))
	writer := writeLock.lineUp(t, w)
	third, fourth := readLock.lineUp(t, late), readLock.lineUp(t, late)
	t.ErrorIs(errOf(r.RWLock(contested).Read().TryAcquire(t.ctx)), coord.ErrHeld)
	t.lineBecomes(r, "r*", "r*", "w", "late", "late")

	// The writer's neighbour goes first, which must not pass for a hand-over.
	t.release(second)
	stillWaiting(t, writer, third, fourth)
	t.release(first)
	written := must(writer.result())
	writeLock.follows(t, first, written)
	writeLock.follows(t, second, written)
	stillWaiting(t, third, fourth)

	t.release(written)
	writeLock.follows(t, written, must(third.result()))
	writeLock.follows(t, written, must(fourth.result()))
	t.Equal([]string{"late*", "late*"}, describe(must(late.RWLock(contested).Read().Contenders(t.ctx))))
}

func writerGivesUp(t *trial) {
	a, b := t.client("a"), t.client("b")
	first := readLock.hold(t, a)
	writer := writeLock.lineUp(t, b)
	reader := readLock.lineUp(t, b)
	last := writeLock.lineUp(t, a)
	stillWaiting(t, writer, reader, last)

	writer.cancel()
	t.release(must(reader.result()))
	t.servedInOrder(first, last)
}

func readersAndWriters(t *trial) {
	clients := t.clients("a", "b")
	var all census
	t.together(6, func(i int) {
		for round := range 6 {
			k, writes := readLock, (i+round)%3 == 0
			if writes {
				k = writeLock
			}
			h := k.hold(t, clients[i%2])
			if writers, total := all.enter(t, h, writes); total > 1 {
				t.Zero(writers, "a writer held along with others")
			}
			t.sleep(time.Duration(i) * time.Millisecond)
			t.release(h)
		}
	})
}

func readerCutOff(t *trial) {
	a, b := t.faultyClient("a"), t.client("b")
	reader := readLock.hold(t, a)
	writer := writeLock.lineUp(t, b)
	a.Cut()
	must(writer.result())
	t.hasEnded(reader.Context(), coord.ErrLost)
}
