package etcd

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/coordkit/coordkit/backend"
)

// Watch sets the watch and then reads, and starts afresh after any break. So it
// never asks for a revision that may have been compacted.
func (s *session) Watch(ctx context.Context, q backend.Query, update func(backend.Update)) error {
	_, err := retry(ctx, s, func(c *connection) (struct{}, error) {
		return struct{}{}, s.watchOn(ctx, c, q, update)
	})
	return err
}

func (s *session) watchOn(ctx context.Context, c *connection, q backend.Query, update func(backend.Update)) error {
	watch := &pb.WatchCreateRequest{}
	watch.Key, watch.RangeEnd = s.span(q)
	l, err := c.listen(ctx, watch)
	if err != nil {
		return err
	}
	defer l.close()
	answers, rev, err := s.read(ctx, c, []backend.Query{q})
	if err != nil {
		return err
	}
	update(backend.Update{Reset: true, Nodes: answers[0]})
	for {
		events, err := l.wait(ctx, true)
		if err != nil {
			return err
		}
		s.saw(&pb.ResponseHeader{Revision: events[len(events)-1].Kv.ModRevision})
		if u := s.merge(q, events, rev); len(u.Nodes)+len(u.Deleted) > 0 {
			update(u)
		}
	}
}

// merge keeps the last event of each key, if it came after the read.
func (s *session) merge(q backend.Query, events []*mvccpb.Event, after int64) (u backend.Update) {
	last := make(map[string]*mvccpb.Event, len(events))
	for _, event := range events {
		if path := s.path(event.Kv.Key); event.Kv.ModRevision > after && belongs(q, path) {
			last[path] = event
		}
	}
	for path, event := range last {
		if event.Type == mvccpb.Event_DELETE {
			u.Deleted = append(u.Deleted, path)
		} else {
			u.Nodes = append(u.Nodes, s.node(event.Kv, q.Detail))
		}
	}
	return u
}
