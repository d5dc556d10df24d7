package etcd

import (
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// maxOps is etcd's default limit on a transaction's compares and on each of its
// branches. A transaction within it may be as long as the longest of those leaves
// room for, so a bulk Txn goes as several short ones inside one.
const maxOps = 128

func nest(request *pb.TxnRequest) {
	if max(len(request.Success), len(request.Failure)) <= maxOps {
		return
	}
	const fewestGroups = 8
	size := maxOps - max(len(request.Compare), fewestGroups)
	request.Success, request.Failure = grouped(request.Success, size), grouped(request.Failure, size)
}

// grouped leaves the first op outside: a full server looks for puts only there.
func grouped(ops []*pb.RequestOp, size int) []*pb.RequestOp {
	if len(ops) == 0 {
		return nil
	}
	groups := []*pb.RequestOp{ops[0]}
	for some := range slices.Chunk(ops[1:], size) {
		groups = append(groups, &pb.RequestOp{Request: &pb.RequestOp_RequestTxn{RequestTxn: &pb.TxnRequest{Success: some}}})
	}
	return groups
}

// unnested gives one reply for each op of the branch as it was before nest.
func unnested(replies []*pb.ResponseOp) []*pb.ResponseOp {
	flat := make([]*pb.ResponseOp, 0, len(replies))
	for _, reply := range replies {
		if group := reply.GetResponseTxn(); group != nil {
			flat = append(flat, group.Responses...)
		} else {
			flat = append(flat, reply)
		}
	}
	return flat
}
