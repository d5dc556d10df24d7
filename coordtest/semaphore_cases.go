package coordtest

import (
	"context"
	"time"

	"github.com/coordkit/coordkit/coord"
)

func semaphoreCases() []Case {
	return about("Semaphore", semaphore(1).cases(
		plain(OneHolder, "the release of any permit frees the first waiter", anyPermitFrees),
		plain(OneHolder, "releases that come together free as many waiters", releasesTogether),
		plain(OneHolder, "never more holders than permits", neverPastPermits),
		plain(OneHolder, "another number of permits is invalid", otherPermits),
	)...)
}

func anyPermitFrees(t *trial) {
	a, b, k := t.client("a"), t.client("b"), semaphore(3)
	holds := []coord.Hold{k.hold(t, a), k.hold(t, a), must(a.Semaphore(contested, 3).TryAcquire(t.ctx))}
	t.ErrorIs(errOf(b.Semaphore(contested, 3).TryAcquire(t.ctx)), coord.ErrHeld)
	t.lineBecomes(b, "a*", "a*", "a*")
	quitter := k.lineUp(t, b)
	waiters := []*pending[coord.Hold]{k.lineUp(t, b), k.lineUp(t, b), k.lineUp(t, b)}
	quitter.cancel()
	t.ErrorIs(errOf(quitter.result()), context.Canceled)
	t.lineBecomes(b, "a*", "a*", "a*", "b", "b", "b")

	for i, permit := range []int{1, 0, 2} {
		stillWaiting(t, waiters[i:]...)
		t.release(holds[permit])
		must(waiters[i].result())
	}
	t.Equal([]string{"b*", "b*", "b*"}, describe(must(b.Semaphore(contested, 3).Contenders(t.ctx))))
}

func releasesTogether(t *trial) {
	a, b, k := t.client("a"), t.client("b"), semaphore(3)
	var waiters []*pending[coord.Hold]
	for range 3 {
		k.hold(t, a)
	}
	for range 4 {
		waiters = append(waiters, k.lineUp(t, b))
	}
	t.NoError(a.Close())
	for _, waiter := range waiters[:3] {
		must(waiter.result())
	}
	t.servedInOrder(must(waiters[0].result()), waiters[3])
}

func neverPastPermits(t *trial) {
	clients, k := t.clients("a", "b", "c"), semaphore(3)
	var all census
	t.together(9, func(i int) {
		for round := range 5 {
			h := k.hold(t, clients[i%3])
			_, total := all.enter(t, h, false)
			t.LessOrEqual(total, 3, "more holders than permits")
			t.sleep(time.Duration((i+round)%5) * time.Millisecond)
			t.release(h)
		}
	})
}

func otherPermits(t *trial) {
	a, b := t.client("a"), t.client("b")
	h := semaphore(2).hold(t, a)
	t.ErrorIs(errOf(b.Semaphore(contested, 3).Acquire(t.ctx)), coord.ErrInvalid)
	t.ErrorIs(errOf(b.Semaphore(contested, 1).TryAcquire(t.ctx)), coord.ErrInvalid)
	t.lineBecomes(b, "a*")
	t.release(h)
	semaphore(3).hold(t, b)
}
