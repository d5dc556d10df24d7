package etcd

import (
	"cmp"
	"context"
	"errors"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/coordkit/coordkit/internal/flow"
)

// A watchStream carries a connection's watches. The client's own Watcher sets up
// one watch for each round trip, which would cap a process's lock hand-offs.
type watchStream struct {
	cancel context.CancelFunc
	toSend chan struct{}

	mu     sync.Mutex
	outbox []*pb.WatchRequest
	lastID int64
	// unconfirmed has the IDs whose creation has not been answered. A refusal
	// carries no ID, but answers come in order.
	unconfirmed []int64
	listeners   map[int64]*listener
	// retired means that it takes no new watch.
	retired bool
}

// A listener gathers the events of some watches.
type listener struct {
	stream *watchStream
	ids    []int64
	signal chan struct{}

	// The stream's mutex guards these.
	unconfirmed int
	events      []*mvccpb.Event
	err         error
}

// listen returns once the server has the watches. They start from now: one that
// starts in the past would wait for a catch-up loop that runs every 100 ms.
func (c *connection) listen(ctx context.Context, watches ...*pb.WatchCreateRequest) (*listener, error) {
	c.mu.Lock()
	var l *listener
	for c.ctx.Err() == nil && l == nil {
		if c.watches != nil {
			l = c.watches.add(watches)
		}
		if l == nil {
			c.watches = c.newWatchStream()
		}
	}
	c.mu.Unlock()
	if l == nil {
		return nil, context.Cause(c.ctx)
	}
	if _, err := l.wait(ctx, false); err != nil {
		l.close()
		if errors.Is(err, errWatchRefused) {
			err = cmp.Or(c.mayRead(ctx, watches), err)
		}
		return nil, err
	}
	return l, nil
}

var errWatchRefused = errors.New("etcd refused a watch")

// mayRead tells a missing permission from a stale token, which etcd 3.4 does not
// do when it refuses a watch. It also renews the token for the next stream.
func (c *connection) mayRead(ctx context.Context, watches []*pb.WatchCreateRequest) error {
	reads := make([]*pb.RangeRequest, len(watches))
	for i, watch := range watches {
		reads[i] = &pb.RangeRequest{Key: watch.Key, RangeEnd: watch.RangeEnd, CountOnly: true, Serializable: true}
	}
	_, err := c.txn(ctx, &pb.TxnRequest{Success: asOps(reads)})
	return err
}

// newWatchStream needs the connection's mutex.
func (c *connection) newWatchStream() *watchStream {
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(c.ctx))
	w := &watchStream{cancel: cancel, toSend: make(chan struct{}, 1), listeners: map[int64]*listener{}}
	c.goroutines.Go(func() {
		stream, err := pb.NewWatchClient(c.client.ActiveConnection()).Watch(ctx)
		var sender sync.WaitGroup
		if err == nil {
			sender.Go(func() { w.send(ctx, stream) })
		}
		for err == nil {
			var response *pb.WatchResponse
			if response, err = stream.Recv(); err == nil {
				w.route(response)
			}
		}
		cancel()
		w.fail(err)
		sender.Wait()
	})
	return w
}

func (w *watchStream) send(ctx context.Context, stream pb.Watch_WatchClient) {
	for {
		select {
		case <-w.toSend:
		case <-ctx.Done():
			return
		}
		w.mu.Lock()
		requests := w.outbox
		w.outbox = nil
		w.mu.Unlock()
		for _, request := range requests {
			_ = stream.Send(request) // Recv reports what is wrong
		}
	}
}

// add is nil if the stream is retired.
func (w *watchStream) add(watches []*pb.WatchCreateRequest) *listener {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.retired {
		return nil
	}
	l := &listener{stream: w, signal: make(chan struct{}, 1), unconfirmed: len(watches)}
	for _, watch := range watches {
		w.lastID++
		watch.WatchId, w.listeners[w.lastID] = w.lastID, l
		l.ids, w.unconfirmed = append(l.ids, w.lastID), append(w.unconfirmed, w.lastID)
		w.outbox = append(w.outbox, &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: watch}})
	}
	flow.Signal(w.toSend)
	return l
}

func (w *watchStream) route(response *pb.WatchResponse) {
	w.mu.Lock()
	defer w.mu.Unlock()
	id := response.WatchId
	if response.Created && len(w.unconfirmed) > 0 {
		id, w.unconfirmed = w.unconfirmed[0], w.unconfirmed[1:]
	}
	l := w.listeners[id]
	switch {
	case l == nil:
		return
	case response.Created && response.Canceled:
		// A stream keeps its first token. When that expires, its watches go on,
		// but new ones need a new stream.
		w.retired, l.err = true, errWatchRefused
	case response.Canceled:
		l.err = rpctypes.ErrCompacted
	case response.Created:
		l.unconfirmed--
	}
	l.events = append(l.events, response.Events...)
	flow.Signal(l.signal)
}

func (w *watchStream) fail(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.retired = true
	for _, l := range w.listeners {
		l.err = err
		flow.Signal(l.signal)
	}
}

// wait returns the events so far, which are whole revisions. Without wantEvents it
// only waits for the watches to be set.
func (l *listener) wait(ctx context.Context, wantEvents bool) (events []*mvccpb.Event, err error) {
	for {
		l.stream.mu.Lock()
		ready, err := l.unconfirmed == 0, l.err
		if wantEvents {
			events, l.events, ready = l.events, nil, len(l.events) > 0
		}
		l.stream.mu.Unlock()
		if ready || err != nil {
			return events, err
		}
		select {
		case <-l.signal:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *listener) close() {
	w := l.stream
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range l.ids {
		delete(w.listeners, id)
		w.outbox = append(w.outbox, &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CancelRequest{CancelRequest: &pb.WatchCancelRequest{WatchId: id}}})
	}
	flow.Signal(w.toSend)
	if w.retired && len(w.listeners) == 0 {
		w.cancel()
	}
}
