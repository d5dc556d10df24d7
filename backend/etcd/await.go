package etcd

import (
	"context"
	"math"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/coordkit/coordkit/backend"
)

// A transaction cannot both write and delete a key, so a holder hands off by
// putting a baton: the next key after its own, where its neighbour's watch sees it.
const batonSuffix = "\x00"

func (s *session) Await(ctx context.Context, w backend.Wait) (backend.Gone, error) {
	return retry(ctx, s, func(c *connection) (backend.Gone, error) { return s.awaitOn(ctx, c, w) })
}

func (s *session) awaitOn(ctx context.Context, c *connection, w backend.Wait) (backend.Gone, error) {
	l, err := c.listen(ctx, s.watchesFor(w)...)
	if err != nil {
		return backend.Gone{}, err
	}
	defer l.close()
	paths := w.Paths()
	gone, batons, err := s.alreadyGone(ctx, c, w)
	for err == nil {
		if at := slices.IndexFunc(paths, func(path string) bool { return gone[path] }); at >= 0 {
			return backend.Gone{Path: paths[at], HandedOff: batons[paths[at]]}, nil
		}
		clear(gone)
		var events []*mvccpb.Event
		events, err = l.wait(ctx, true)
		for _, event := range events {
			if path, isBaton := strings.CutSuffix(s.path(event.Kv.Key), batonSuffix); isBaton {
				batons[path] = batons[path] || event.Type == mvccpb.Event_PUT
			} else if event.Type == mvccpb.Event_DELETE {
				gone[path] = true
			}
		}
	}
	return backend.Gone{}, err
}

func (s *session) watchesFor(w backend.Wait) []*pb.WatchCreateRequest {
	deletions := []pb.WatchCreateRequest_FilterType{pb.WatchCreateRequest_NOPUT}
	ahead := &pb.WatchCreateRequest{Key: s.key(w.Ahead[0]), Filters: deletions}
	switch {
	case len(w.Ahead) > 1:
		ahead.Key, ahead.RangeEnd = s.span(backend.Query{Path: backend.Parent(w.Ahead[0]), Depth: backend.Children})
		return []*pb.WatchCreateRequest{ahead}
	case w.HandOff:
		ahead.RangeEnd, ahead.Filters = s.key(w.Ahead[0]+"\x01"), nil
	}
	if w.Own == "" {
		return []*pb.WatchCreateRequest{ahead}
	}
	return []*pb.WatchCreateRequest{ahead, {Key: s.key(w.Own), Filters: deletions}}
}

// alreadyGone covers the time before the watches were set.
func (s *session) alreadyGone(ctx context.Context, c *connection, w backend.Wait) (gone, batons map[string]bool, err error) {
	gone, batons = map[string]bool{}, map[string]bool{}
	paths := w.Paths()
	if w.HandOff {
		paths = append(slices.Clip(paths), w.Ahead[0]+batonSuffix)
	}
	ownCreated := int64(math.MaxInt64) // Own comes first in paths
	for some := range slices.Chunk(paths, maxOps) {
		requests := make([]*pb.RangeRequest, len(some))
		for i, path := range some {
			requests[i] = &pb.RangeRequest{Key: s.key(path), KeysOnly: true, Serializable: true}
		}
		response, err := c.txn(ctx, &pb.TxnRequest{Success: asOps(requests)})
		if err != nil {
			return nil, nil, err
		}
		for i, reply := range response.Responses {
			kvs := reply.GetResponseRange().Kvs
			switch path, isBaton := strings.CutSuffix(some[i], batonSuffix); {
			case isBaton:
				batons[path] = len(kvs) > 0
			case len(kvs) > 0 && path == w.Own:
				ownCreated = kvs[0].CreateRevision
			default: // etcd's own Mutex puts the same key each time, and that one waits for us
				gone[path] = len(kvs) == 0 || kvs[0].CreateRevision > ownCreated
			}
		}
	}
	return gone, batons, nil
}
