package etcd

import (
	"context"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/coordkit/coordkit/backend"
)

// Pages keep replies near pageBytes. The first must allow for the largest values.
const (
	firstPage = 128
	maxPage   = 10_000
	pageBytes = 4 << 20
)

func (s *session) Read(ctx context.Context, queries ...backend.Query) ([][]backend.Node, error) {
	return retry(ctx, s, func(c *connection) ([][]backend.Node, error) {
		answers, _, err := s.read(ctx, c, queries)
		return answers, err
	})
}

// read also returns the revision of the last answer. A member that has answered a
// heartbeat is not behind this session, so only fresh reads need the quorum.
func (s *session) read(ctx context.Context, c *connection, queries []backend.Query) (answers [][]backend.Node, rev int64, err error) {
	fresh := slices.ContainsFunc(queries, func(q backend.Query) bool { return q.Fresh })
	for some := range slices.Chunk(queries, backend.MaxSteps) {
		requests := s.rangesFor(some)
		for i, request := range requests {
			if request.Serializable, request.Limit = !fresh, firstPage; some[i].Detail == backend.Names {
				request.Limit = maxPage
			}
		}
		response, err := c.txn(ctx, &pb.TxnRequest{Success: asOps(requests)})
		if err != nil {
			return nil, 0, err
		}
		s.saw(response.Header)
		rev, fresh = response.Header.Revision, false
		for i, q := range some {
			requests[i].Revision = rev
			nodes, err := s.readOn(ctx, c, q, requests[i], response.Responses[i].GetResponseRange())
			if err != nil {
				return nil, 0, err
			}
			answers = append(answers, nodes)
		}
	}
	return answers, rev, nil
}

// readOn reads the pages after the first, at its revision.
func (s *session) readOn(ctx context.Context, c *connection, q backend.Query, request *pb.RangeRequest, page *pb.RangeResponse) ([]backend.Node, error) {
	nodes := s.appendNodes(make([]backend.Node, 0, page.Count), q, page)
	for page.More {
		size := 0
		for _, kv := range page.Kvs {
			size += len(kv.Key) + len(kv.Value)
		}
		request.Key = append(page.Kvs[len(page.Kvs)-1].Key, 0)
		request.Limit = min(max(int64(pageBytes*len(page.Kvs)/size), 8), 8*request.Limit, maxPage)
		request.Serializable = true
		response, err := c.txn(ctx, &pb.TxnRequest{Success: asOps([]*pb.RangeRequest{request})})
		if err != nil {
			return nil, err
		}
		page = response.Responses[0].GetResponseRange()
		nodes = s.appendNodes(nodes, q, page)
	}
	backend.Sort(nodes)
	return nodes, nil
}

// rangesFor reads values for Stats too: a read of keys alone leaves out the lease.
func (s *session) rangesFor(queries []backend.Query) []*pb.RangeRequest {
	requests := make([]*pb.RangeRequest, len(queries))
	for i, q := range queries {
		requests[i] = &pb.RangeRequest{KeysOnly: q.Detail == backend.Names}
		requests[i].Key, requests[i].RangeEnd = s.span(q)
	}
	return requests
}

func asOps(requests []*pb.RangeRequest) []*pb.RequestOp {
	ops := make([]*pb.RequestOp, len(requests))
	for i, request := range requests {
		ops[i] = &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: request}}
	}
	return ops
}

func (s *session) appendNodes(nodes []backend.Node, q backend.Query, page *pb.RangeResponse) []backend.Node {
	for _, kv := range page.Kvs {
		if n := s.node(kv, q.Detail); belongs(q, n.Path) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}
