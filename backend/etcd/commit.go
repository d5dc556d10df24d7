package etcd

import (
	"context"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/coordkit/coordkit/backend"
)

// maxOps is etcd's default limit on each branch of a transaction.
const maxOps = 128

func (s *session) Commit(ctx context.Context, txn backend.Txn) (result backend.Result, err error) {
	c, err := s.connected(ctx)
	if err != nil {
		return result, err
	}
	request, tested, batons := s.request(txn)
	// A proposal that is dropped in a leader change would hang for seven seconds.
	// A deadline would be sent along, and cost the server a timer too.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(s.ttl/2, cancel).Stop()
	response, err := c.txn(ctx, request)
	result.Litter = batons
	switch {
	case err != nil && refusal(err) != nil:
		return result, refusal(err)
	case is(err, rpctypes.ErrLeaseNotFound):
		return result, s.end("the server no longer has its lease")
	case err != nil:
		return result, fmt.Errorf("%w: %w", backend.ErrInDoubt, err)
	}
	s.saw(response.Header)
	for i, reply := range response.Responses[len(response.Responses)-len(txn.Reads):] {
		nodes := s.appendNodes(nil, txn.Reads[i], reply.GetResponseRange())
		backend.Sort(nodes)
		result.Reads = append(result.Reads, nodes)
	}
	if !response.Succeeded {
		return backend.Result{}, &backend.Conflict{Ops: s.failedOps(txn, tested, response), Reads: result.Reads}
	}
	// The revision is itself a number that rises.
	result.Rev = response.Header.Revision
	result.Drawn = slices.Repeat([]int64{result.Rev}, len(txn.Ops))
	return result, nil
}

// request also lists the ops that have a condition, and the batons that it puts.
func (s *session) request(txn backend.Txn) (request *pb.TxnRequest, tested []int, batons []string) {
	request = &pb.TxnRequest{}
	var witnesses []*pb.RangeRequest
	spare := maxOps - len(txn.Ops) - len(txn.Reads)
	for i, op := range txn.Ops {
		key := s.key(op.Path)
		if op.If.Test != backend.TestNone {
			request.Compare, tested = append(request.Compare, compare(key, op.If)), append(tested, i)
			witnesses = append(witnesses, &pb.RangeRequest{Key: key, KeysOnly: true})
		}
		switch op.Kind {
		case backend.Put, backend.Append:
			put := &pb.PutRequest{Key: key, Value: op.Data, IgnoreLease: !op.Ephemeral && op.If.NeedsNode()}
			if op.Ephemeral {
				put.Lease = s.id
			}
			request.Success = append(request.Success, putOp(put))
		case backend.Delete:
			remove := &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: key}}
			request.Success = append(request.Success, &pb.RequestOp{Request: remove})
			if op.HandOff && len(batons) < spare {
				batons = append(batons, op.Path+batonSuffix)
				request.Success = append(request.Success, putOp(&pb.PutRequest{Key: s.key(op.Path + batonSuffix), Lease: s.id}))
			}
		case backend.Check, backend.Draw:
		}
	}
	if len(tested) == 1 { // then it is clear which failed
		witnesses = nil
	}
	reads := asOps(s.rangesFor(txn.Reads))
	request.Success, request.Failure = append(request.Success, reads...), append(asOps(witnesses), reads...)
	return request, tested, batons
}

func putOp(put *pb.PutRequest) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: put}}
}

// compare relies on a missing key having version 0 and revision 0.
func compare(key []byte, when backend.Condition) *pb.Compare {
	c := &pb.Compare{Key: key, Target: pb.Compare_VERSION, TargetUnion: &pb.Compare_Version{Version: when.Value}}
	switch when.Test {
	case backend.TestPresent:
		c.Result = pb.Compare_GREATER
	case backend.TestRev:
		c.Target, c.TargetUnion = pb.Compare_MOD, &pb.Compare_ModRevision{ModRevision: when.Value}
	default:
	}
	return c
}

func (s *session) failedOps(txn backend.Txn, tested []int, response *pb.TxnResponse) (failed []int) {
	if len(tested) == 1 {
		return tested
	}
	for n, i := range tested {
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
