package faults

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/net/http2"
	"google.golang.org/protobuf/proto"

	"github.com/coordkit/coordkit/internal/faultproxy"
)

// onWrite calls fn just before the write with this index, counted from now, passes the proxy. It then closes the result.
func (n network) onWrite(a address, index int, fn func()) <-chan struct{} {
	hit := make(chan struct{})
	var seen atomic.Int64
	n.all(func(p *faultproxy.Proxy) {
		p.OnRequest(func(chunk []byte) {
			if hasWrite(a, chunk) && seen.Add(1) == int64(index+1) {
				fn()
				close(hit)
			}
		})
	})
	return hit
}

func (n network) stopWatching() { n.all(func(p *faultproxy.Proxy) { p.OnRequest(nil) }) }

// hasWrite tells requests that change the root from reads and heartbeats. Both clients send whole frames at a time.
func hasWrite(a address, chunk []byte) bool {
	if a.isZooKeeper() {
		return hasZooKeeperWrite(chunk, a.Root)
	}
	return hasEtcdWrite(chunk)
}

// A request is its length, its xid, its opcode and the rest.
func hasZooKeeperWrite(chunk []byte, root string) bool {
	const create, remove, setData, multi, createContainer = 1, 2, 5, 14, 19
	for len(chunk) >= 12 {
		request := chunk[:min(4+int(binary.BigEndian.Uint32(chunk)), len(chunk))]
		writes := slices.Contains([]uint32{create, remove, setData, multi, createContainer}, binary.BigEndian.Uint32(chunk[8:]))
		if writes && bytes.Contains(request, []byte(root)) {
			return true
		}
		chunk = chunk[len(request):]
	}
	return false
}

func hasEtcdWrite(chunk []byte) bool {
	const grpcHeader = 5
	framer := http2.NewFramer(nil, bytes.NewReader(chunk))
	framer.SetMaxReadFrameSize(uint32(len(chunk)))
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return false
		}
		data, ok := frame.(*http2.DataFrame)
		if !ok || len(data.Data()) < grpcHeader {
			continue
		}
		// A long request goes on in the next frame, so this may stop with an error after the first operations.
		var txn pb.TxnRequest
		_ = proto.Unmarshal(data.Data()[grpcHeader:], &txn)
		if slices.ContainsFunc(txn.Success, func(op *pb.RequestOp) bool { return op.GetRequestPut() != nil || op.GetRequestDeleteRange() != nil }) {
			return true
		}
	}
}
