package history

import (
	"context"
	"fmt"
	"sync"

	"github.com/coordkit/coordkit/coord"
)

// An idTrial draws from one name both with and without Block.
type idTrial struct {
	scope
	strict journal[drawn]

	mu     sync.Mutex
	issued map[int64]bool
}

type drawn int64

func (d drawn) String() string { return fmt.Sprintf("next: %d", int64(d)) }

func (t *idTrial) join(m *member) {
	t.work(m, "strict", func(w *worker) {
		if id, when, ok := t.draw(w, m.IDGen(t.name)); ok {
			t.strict.add(m, when, drawn(id))
			t.succeeded()
		}
	})
	var blocks coord.IDGen
	var last int64
	t.work(m, "block", func(w *worker) {
		if blocks == nil || w.oneIn(4) { // one block would last the whole round
			blocks, last = m.IDGen(t.name, coord.Block(10)), 0
		}
		if id, _, ok := t.draw(w, blocks); ok {
			if id <= last {
				t.failf(ErrIDs, "one IDGen gave %d after %d", id, last)
			}
			last = id
		}
	})
}

func (t *idTrial) draw(w *worker, gen coord.IDGen) (id int64, when span, ok bool) {
	when, err := w.call(func(ctx context.Context) (err error) {
		id, err = gen.Next(ctx)
		return err
	})
	if err != nil {
		return 0, when, false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.issued[id] {
		t.failf(ErrIDs, "%d was given twice", id)
	}
	t.issued[id] = true
	return id, when, true
}

func (t *idTrial) settle(ctx context.Context, m *member) error {
	_, err := m.IDGen(t.name).Next(ctx)
	return err
}

func (t *idTrial) check() {
	linearize(t.scope, ErrIDs, "order", &t.strict, func(last, id drawn) []drawn { return only(id, id > last) })
}
