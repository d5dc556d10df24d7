package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/coordkit/coordkit/backend"
)

// Commit must say which condition failed, and etcd does not. So the branch for
// failure reads a witness of each. That costs the server even on success, and
// a release hardly ever fails: it gets its witness only in a second try.
func (s *session) Commit(ctx context.Context, txn backend.Txn) (backend.Result, error) {
	result, err := s.commit(ctx, txn, false)
	if conflict, ok := errors.AsType[*backend.Conflict](err); ok && len(conflict.Ops) == 0 {
		return s.commit(ctx, txn, true)
	}
	return result, err
}

func (s *session) commit(ctx context.Context, txn backend.Txn, witnessAll bool) (result backend.Result, err error) {
	c, err := s.accepted.Await(ctx)
	if err != nil {
		return result, err
	}
	request, witnessed, batons := s.request(txn, witnessAll)
	// A proposal that is dropped in a leader change would hang for seven seconds.
	// A deadline would be sent along, and cost the server a timer too.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(s.ttl/2, cancel).Stop()
	response, err := c.txn(ctx, request)
	result.Litter = batons
	if err != nil {
		return result, cmp.Or(s.final(err), fmt.Errorf("%w: %w", backend.ErrInDoubt, err))
	}
	s.saw(response.Header)
	response.Responses = unnested(response.Responses)
	if !response.Succeeded && !txn.ReadOnConflict {
		txn.Reads = nil
	}
	for i, reply := range response.Responses[len(response.Responses)-len(txn.Reads):] {
		nodes := s.appendNodes(nil, txn.Reads[i], reply.GetResponseRange())
		backend.Sort(nodes)
		result.Reads = append(result.Reads, nodes)
	}
	if !response.Succeeded {
		return backend.Result{}, &backend.Conflict{Ops: s.failedOps(txn, witnessed, response), Reads: result.Reads}
	}
	// The revision is itself a number that rises.
	result.Rev = response.Header.Revision
	result.Drawn = slices.Repeat([]int64{result.Rev}, len(txn.Ops))
	return result, nil
}

// request also lists the ops that have a witness, and the batons that it puts.
func (s *session) request(txn backend.Txn, witnessAll bool) (request *pb.TxnRequest, witnessed []int, batons []string) {
	request = &pb.TxnRequest{}
	var witnesses []*pb.RangeRequest
	for _, op := range txn.Ops {
		if op.Kind == backend.Delete && op.HandOff {
			batons = append(batons, op.Path+batonSuffix)
		}
	}
	for i, op := range txn.Ops {
		key := s.key(op.Path)
		if op.If.Test != backend.TestNone {
			request.Compare = append(request.Compare, compare(key, op.If))
			if isRelease := op.Kind == backend.Delete && op.If.Test == backend.TestCreated; witnessAll || !isRelease {
				witnesses, witnessed = append(witnesses, &pb.RangeRequest{Key: key, KeysOnly: true}), append(witnessed, i)
			}
		}
		switch op.Kind {
		case backend.Put, backend.Append:
			put := &pb.PutRequest{Key: key, Value: op.Data, IgnoreLease: !op.Ephemeral && op.If.NeedsNode()}
			if op.Ephemeral {
				put.Lease = s.id
			}
			if request.Success = append(request.Success, putOp(put)); op.HandOff {
				request.Success = append(request.Success, deleteOp(s.key(op.Path+batonSuffix)))
			}
		case backend.Delete:
			// An old baton may be swept in the write that puts the next, and etcd refuses both at once.
			if !slices.Contains(batons, op.Path) {
				request.Success = append(request.Success, deleteOp(key))
			}
			if op.HandOff {
				request.Success = append(request.Success, putOp(&pb.PutRequest{Key: s.key(op.Path + batonSuffix), Lease: s.id}))
			}
		case backend.Check, backend.Draw:
		}
	}
	reads := asOps(s.rangesFor(txn.Reads))
	if request.Success, request.Failure = append(request.Success, reads...), asOps(witnesses); txn.ReadOnConflict {
		request.Failure = append(request.Failure, reads...)
	}
	nest(request)
	return request, witnessed, batons
}

func putOp(put *pb.PutRequest) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: put}}
}

func deleteOp(key []byte) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: key}}}
}

// compare relies on a missing key having version 0 and revision 0.
func compare(key []byte, when backend.Condition) *pb.Compare {
	c := &pb.Compare{Key: key, Target: pb.Compare_VERSION, TargetUnion: &pb.Compare_Version{Version: when.Value}}
	switch when.Test {
	case backend.TestPresent:
		c.Result = pb.Compare_GREATER
	case backend.TestRev:
		c.Target, c.TargetUnion = pb.Compare_MOD, &pb.Compare_ModRevision{ModRevision: when.Value}
	case backend.TestCreated:
		c.Target, c.TargetUnion = pb.Compare_CREATE, &pb.Compare_CreateRevision{CreateRevision: when.Value}
	default:
	}
	return c
}

func (s *session) failedOps(txn backend.Txn, witnessed []int, response *pb.TxnResponse) (failed []int) {
	for n, i := range witnessed {
		var node *backend.Node
		if kvs := response.Responses[n].GetResponseRange().Kvs; len(kvs) > 0 {
			node = new(s.node(kvs[0], backend.Names))
		}
		if !txn.Ops[i].If.Holds(node) {
			failed = append(failed, i)
		}
	}
	return failed
}
