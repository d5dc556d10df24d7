package faults

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/coordkit/coordkit/testserver"
)

// limitRoot gives a ZooKeeper root a hard quota, as zkCli.sh's setquota does.
func (o zkOutsider) limitRoot(t *testing.T, bytes int) (lift func()) {
	folder := "/zookeeper/quota" + o.root
	limits := fmt.Appendf(nil, "count=-1,bytes=-1=;byteHardLimit=%d", bytes)
	got(o.Create(folder, nil, 0, zk.WorldACL(zk.PermAll)))(t)
	got(o.Create(folder+"/zookeeper_limits", limits, 0, zk.WorldACL(zk.PermAll)))(t)
	got(o.Create(folder+"/zookeeper_stats", []byte("count=0,bytes=0"), 0, zk.WorldACL(zk.PermAll)))(t)
	return func() { must(t, o.Delete(folder+"/zookeeper_limits", -1)) }
}

// makeRoom follows etcd's manual. Its quota is a flag of the server.
func (o etcdOutsider) makeRoom(t *testing.T) {
	o.compact(t)
	got(o.Defragment(bounded(t), o.Endpoints()[0]))(t)
	got(o.AlarmDisarm(bounded(t), &clientv3.AlarmMember{}))(t)
}

func saysFull(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "the store is full") || strings.Contains(err.Error(), "quota is used up"))
}

func TestCase12StoreIsFull(t *testing.T) {
	t.Parallel()
	each(t, kinds, func(t *testing.T, kind testserver.Kind) {
		var at site
		var makeRoom func()
		if kind == testserver.ZooKeeper {
			at = newSite(t, freshRoot(singles[kind].Get(t)))
			makeRoom = at.outside.(zkOutsider).limitRoot(t, 1<<20)
		} else {
			at = newSite(t, freshRoot(ownServer(t, kind, testserver.WithSetting("quota-backend-bytes", "8000000"))))
			makeRoom = func() { at.outside.(etcdOutsider).makeRoom(t) }
		}
		c, kept := at.open(t), freshName()
		all := stageAll(t, at, c, calls)
		held := got(takeLock(bounded(t), c, kept))(t)

		// Most of etcd's space goes to history, so that compaction frees it. Ever smaller items fill what is left.
		if kind != testserver.ZooKeeper {
			for range 12 {
				got(c.Config().Set(bounded(t), "ballast", make([]byte, 400<<10)))(t)
			}
		}
		acknowledged := 0
		for size := 64 << 10; size > 0; {
			if err := c.Queue(kept).Put(bounded(t), make([]byte, size)); err == nil {
				acknowledged++
			} else {
				must(t, unless(saysFull(err), "the error does not say that the store is full: %v", err))
				size /= 2
			}
		}
		all.call(t)
		refused := 0
		for i, call := range all.calls {
			_, err := call.await(t)
			if refused += once(err != nil); err != nil && !saysFull(err) {
				t.Errorf("%s: the error does not say that the store is full: %v", all.ops[i], err)
			}
		}
		must(t, unless(refused > 0, "no call was refused"))
		must(t, context.Cause(held.Context()))

		makeRoom()
		for i, call := range all.calls {
			all.trials[i].check(call.err, nothing)
			must(t, unless(!t.Failed(), "in %s", all.ops[i]))
		}
		if stats := got(c.Queue(kept).Stats(bounded(t)))(t); stats.Ready != acknowledged {
			t.Errorf("%d puts were acknowledged, and the queue has %+v", acknowledged, stats)
		}
		must(t, held.Release(bounded(t)))
		figures.note("12 store full: clear errors, nothing lost", kind, "%d of %d operations refused", refused, len(calls))
	})
}
