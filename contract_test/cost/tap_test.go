package cost_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/protobuf/proto"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/faultproxy"
	"github.com/coordkit/coordkit/testserver"
)

// A kind is what a request asks for.
type kind string

const (
	kindWrite     kind = "write"
	kindList      kind = "list"
	kindGet       kind = "get"
	kindWatch     kind = "watch" // on ZooKeeper, also a read
	kindHeartbeat kind = "heartbeat"
	kindOther     kind = "other"
)

type request struct {
	kind kind
	body []byte
}

type tally map[kind]int

// subject is in the name of all that a test touches. It tells the test's requests from the session's own.
const subject = "subject"

// A tap is a client whose requests are recorded.
type tap struct {
	coord.Client
	proxy       *faultproxy.Proxy
	t           *testing.T
	isZooKeeper bool

	mu   sync.Mutex
	sent []byte
	// onSend is called with each chunk before the server gets it.
	onSend func([]byte)
}

// onServers gives test a tapped client, and another one on the same root.
func onServers(t *testing.T, ttl string, test func(t *testing.T, tap *tap, other coord.Client)) {
	t.Parallel()
	for i, name := range []string{"zookeeper", "etcd"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			srv := servers[i].Get(t)
			open := func(url string) coord.Client {
				client, err := coordkit.Open(t.Context(), url+"?ttl="+ttl)
				require.NoError(t, err)
				t.Cleanup(func() { _ = client.Close() })
				return client
			}
			direct := srv.URL()
			other := open(direct)
			url, proxies := faultproxy.ForURL(t, direct)
			tapped := &tap{proxy: proxies[0], t: t, isZooKeeper: srv.Kind() == testserver.ZooKeeper}
			tapped.proxy.OnRequest(tapped.record)
			tapped.Client = open(url)
			test(t, tapped, other)
		})
	}
}

func (tap *tap) record(chunk []byte) {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	if tap.sent = append(tap.sent, chunk...); tap.onSend != nil {
		tap.onSend(chunk)
	}
}

// holdRepliesFrom withholds the reply to the first request that has text in it, and all after it.
func (tap *tap) holdRepliesFrom(text string) {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	tap.onSend = func(chunk []byte) {
		if bytes.Contains(chunk, []byte(text)) {
			tap.proxy.HoldReplies()
			tap.onSend = nil
		}
	}
}

func (tap *tap) requests() []request {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	if tap.isZooKeeper {
		return zooKeeperRequests(tap.sent)
	}
	return etcdRequests(tap.sent)
}

// since returns a function that counts the requests from now on that have text in them.
func (tap *tap) since(text string) func() tally {
	from := len(tap.requests())
	return func() tally {
		counts := tally{}
		for _, r := range tap.requests()[from:] {
			if bytes.Contains(r.body, []byte(text)) {
				counts[r.kind]++
			}
		}
		return counts
	}
}

func (tap *tap) measure(fn func()) tally {
	count := tap.since(subject)
	fn()
	return count()
}

func (tap *tap) await(what string, condition func() bool) {
	tap.t.Helper()
	require.Eventually(tap.t, condition, time.Minute, 5*time.Millisecond, what)
}

// zooKeeperRequests reads frames of a length, an xid, an opcode and a body.
func zooKeeperRequests(stream []byte) (requests []request) {
	const exists, getData, getChildren, ping, getChildren2, checkVersion, multi = 3, 4, 8, 11, 12, 13, 14
	for handshake := true; len(stream) >= 4; handshake = false {
		end := 4 + int(binary.BigEndian.Uint32(stream))
		if end > len(stream) {
			break
		}
		opcode, r := binary.BigEndian.Uint32(stream[8:]), request{kindOther, stream[12:end]}
		switch stream = stream[end:]; {
		case handshake:
		case opcode == ping, opcode == multi && binary.BigEndian.Uint32(r.body) == checkVersion && len(r.body) <= 27: // one check, of "/"
			r.kind = kindHeartbeat
		case !slices.Contains([]uint32{exists, getData, getChildren, getChildren2}, opcode):
			r.kind = kindWrite
		case r.body[len(r.body)-1] != 0:
			r.kind = kindWatch
		case opcode == exists || opcode == getData:
			r.kind = kindGet
		default:
			r.kind = kindList
		}
		requests = append(requests, r)
	}
	return requests
}

// etcdRequests reads the gRPC messages in an HTTP/2 connection.
func etcdRequests(stream []byte) (requests []request) {
	const prefix = 5 // a flag and a length
	framer := http2.NewFramer(nil, bytes.NewReader(bytes.TrimPrefix(stream, []byte(http2.ClientPreface))))
	framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	methods, unread := map[uint32]string{}, map[uint32][]byte{}
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return requests
		}
		id := frame.Header().StreamID
		switch frame := frame.(type) {
		case *http2.MetaHeadersFrame:
			methods[id] = frame.PseudoValue("path")
		case *http2.DataFrame:
			data := append(unread[id], frame.Data()...)
			for len(data) >= prefix && len(data) >= prefix+int(binary.BigEndian.Uint32(data[1:])) {
				end := prefix + int(binary.BigEndian.Uint32(data[1:]))
				requests, data = append(requests, request{etcdKind(methods[id], data[prefix:end]), data[prefix:end]}), data[end:]
			}
			unread[id] = data
		}
	}
}

func etcdKind(method string, message []byte) kind {
	var txn pb.TxnRequest
	switch {
	case method == "/etcdserverpb.Lease/LeaseKeepAlive":
		return kindHeartbeat
	case method == "/etcdserverpb.Watch/Watch":
		return kindWatch
	case method != "/etcdserverpb.KV/Txn" || proto.Unmarshal(message, &txn) != nil:
		return kindOther
	case slices.ContainsFunc(txn.Success, func(op *pb.RequestOp) bool { return op.GetRequestRange() == nil }):
		return kindWrite
	case slices.ContainsFunc(txn.Success, func(op *pb.RequestOp) bool { return len(op.GetRequestRange().RangeEnd) > 0 }):
		return kindList
	case len(txn.Success) == 1 && txn.Success[0].GetRequestRange().CountOnly && !txn.Success[0].GetRequestRange().Serializable:
		return kindHeartbeat // the read that confirms one
	}
	return kindGet
}
