package link

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/coordkit/coordkit/backend"
)

// lanes is how many Txns a session has in flight, each with its own receipt.
const lanes = 4

// A receipt is an ephemeral node that each Txn of one lane swaps. After a lost
// reply, looking for the Txn's own nodes would prove nothing: it could be on its way,
// or a consumer could have removed them. Swapping the receipt to void settles it,
// because only one of the two swaps can succeed.
//
// The receipt also ties a Txn to its session, which etcd would not do.
type receipt struct {
	path    string
	version int64
	rev     atomic.Int64
}

const void = "void"

var (
	errNotApplied   = errors.New("the write was voided")
	errReceiptMoved = errors.New("its receipt was deleted or went backwards")
)

func (r *receipt) swap(data []byte) backend.Op {
	return backend.Op{Kind: backend.Put, Path: r.path, Data: data, If: backend.AtVersion(r.version)}
}

func (r *receipt) swapped(rev int64) {
	r.version++
	r.rev.Store(rev)
}

// commit returns backend.ErrInDoubt only for a Txn that has no receipt.
func (s *Session) commit(m *merged) (backend.Result, error) {
	result, err := s.raw.Commit(s.ctx, m.txn)
	defer s.discard(result.Litter)
	switch {
	case m.receipt == nil && err != nil && AsConflict(err) == nil:
		if errors.Is(err, backend.ErrInDoubt) {
			Sleep(s.ctx, settlePause)
		}
		return result, s.why(s.ctx, err)
	case m.receipt == nil || AsConflict(err) != nil:
		return result, err
	case err == nil:
		m.receipt.swapped(result.Rev)
		return result, nil
	case errors.Is(err, backend.ErrInDoubt):
		return s.settle(m.receipt)
	case errors.Is(err, backend.ErrFull):
		if result, moved, readErr := s.readReceipt(m.receipt); moved {
			return result, readErr
		}
		return result, err
	}
	return result, s.why(s.ctx, err)
}

// settlePause keeps a store that fails at once from being asked in a tight loop.
const settlePause = 10 * time.Millisecond

func (s *Session) settle(r *receipt) (backend.Result, error) {
	for s.ctx.Err() == nil {
		result, err := s.raw.Commit(s.ctx, backend.Txn{Ops: []backend.Op{r.swap([]byte(void))}})
		if err == nil {
			r.swapped(result.Rev)
			return backend.Result{}, errNotApplied
		}
		if result, moved, err := s.readReceipt(r); moved {
			return result, err
		}
		Sleep(s.ctx, settlePause)
	}
	return backend.Result{}, Unknown(context.Cause(s.ctx))
}

// readReceipt gives the fate of the lane's Txn, unless the receipt has not moved.
func (s *Session) readReceipt(r *receipt) (result backend.Result, moved bool, err error) {
	n, err := s.Get(s.ctx, r.path)
	switch {
	case err != nil && s.ctx.Err() == nil:
		return result, false, nil
	case err != nil:
	case n != nil && uint32(n.Version) == uint32(r.version):
		return result, false, nil
	case n != nil && uint32(n.Version) == uint32(r.version+1):
		r.swapped(n.Rev)
		if string(n.Data) == void {
			return result, true, errNotApplied
		}
		return backend.Result{Rev: n.Rev}, true, nil
	default:
		s.Abandon(errReceiptMoved.Error())
	}
	return result, true, Unknown(context.Cause(s.ctx))
}

// audit runs after a reconnect. A store restored from a backup can bring a
// session back to life without its latest writes.
func (s *Session) audit() {
	var known [lanes]int64
	queries := make([]backend.Query, lanes)
	for lane := range s.receipts {
		known[lane] = s.receipts[lane].rev.Load()
		queries[lane] = backend.Query{Path: s.receipts[lane].path, Fresh: true}
	}
	answers, _ := s.Read(s.ctx, queries...) // if it fails, the next write finds out
	for lane, nodes := range answers {
		if n := First(nodes); n == nil || n.Rev < known[lane] {
			s.Abandon(errReceiptMoved.Error())
		}
	}
}
