package tree_test

import (
	"context"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
)

// A line is a recipe, called "x", whose contenders wait for a Hold.
type line struct {
	folder  string
	acquire func(context.Context, coord.Client, ...coord.LockOption) (coord.Hold, error)
}

var (
	lock = line{"/locks/x", func(ctx context.Context, c coord.Client, opts ...coord.LockOption) (coord.Hold, error) {
		return c.Lock("x", opts...).Acquire(ctx)
	}}
	election = line{"/elections/x", func(ctx context.Context, c coord.Client, opts ...coord.LockOption) (coord.Hold, error) {
		return c.Election("x", opts...).Campaign(ctx, "value")
	}}
	turnQueue = line{"/turns/x", func(ctx context.Context, c coord.Client, _ ...coord.LockOption) (coord.Hold, error) {
		place, err := c.TurnQueue("x").Join(ctx)
		if err != nil {
			return nil, err
		}
		return place.Wait(ctx)
	}}
)

// contend sends the Hold if the client gets one.
func (o *observer) contend(l line, c coord.Client, won chan<- coord.Hold, opts ...coord.LockOption) {
	o.calls.Go(func() {
		if hold, err := l.acquire(o.ctx, c, opts...); err == nil {
			won <- hold
		}
	})
}

func receive[T any](o *observer, from <-chan T) (item T) {
	o.Helper()
	select {
	case item = <-from:
	case <-o.ctx.Done():
		o.Fatal("nothing came")
	}
	return item
}

func sequence(n node) string { return n.path[len(n.path)-10:] }

func bySequence(nodes []node) []node {
	slices.SortFunc(nodes, func(a, b node) int { return strings.Compare(sequence(a), sequence(b)) })
	return nodes
}

func TestFairWaitersWatchOnlyTheirNeighbour(t *testing.T) {
	for name, l := range map[string]line{"lock": lock, "election": election, "turn queue": turnQueue} {
		t.Run(name, func(t *testing.T) {
			o := observe(t, zooKeeper)
			var clients [4]*tappedClient
			var won [4]chan coord.Hold
			var seats []node
			for i := range clients {
				clients[i], won[i] = o.openTapped(strconv.Itoa(i)), make(chan coord.Hold, 1)
				o.contend(l, clients[i], won[i])
				seats = bySequence(o.hasNodes(l.folder, i+1))
			}
			prefixes := map[string]bool{}
			for i, seat := range seats {
				assert.Regexp(t, "^"+l.folder+`/[0-9a-f]{20}-lock-\d{10}$`, seat.path)
				assert.Equal(t, o.sessionOf(strconv.Itoa(i)), seat.owner, "it is ephemeral, and numbered in the order of arrival")
				prefixes[strings.TrimSuffix(seat.path, sequence(seat))] = true
			}
			assert.Len(t, prefixes, len(seats), "each prefix is unique")

			// Each also watches its own node, to hear of an eviction.
			first := receive(o, won[0])
			o.watches(seats[0].owner, l.folder, seats[0].path)
			for i := 1; i < len(seats); i++ {
				o.watches(seats[i].owner, l.folder, seats[i].path, seats[i-1].path)
			}

			// The second dies. The third moves its watch up and goes on waiting.
			require.NoError(t, clients[1].Close())
			o.watches(seats[2].owner, l.folder, seats[2].path, seats[0].path)
			o.watches(seats[3].owner, l.folder, seats[3].path, seats[2].path)
			assert.Empty(t, won[2])

			require.NoError(t, first.Release(o.ctx))
			receive(o, won[2])
			assert.Equal(t, seats[2:], bySequence(o.nodes(l.folder)))
			assert.Empty(t, won[3])
			for i, c := range clients {
				assert.False(t, c.watchedChildrenOf(l.folder), "client %d watched the whole line", i)
			}
		})
	}
}

func TestUnfairContendersRaceForOneNode(t *testing.T) {
	for name, l := range map[string]line{"lock": lock, "election": election} {
		t.Run(name, func(t *testing.T) {
			o := observe(t, zooKeeper)
			gate, won := l.folder+"/owner", make(chan coord.Hold, 3)
			var racing []int64
			for _, identity := range []string{"a", "b", "c"} {
				o.contend(l, o.open(identity), won, coord.Unfair())
				racing = append(racing, o.sessionOf(identity))
			}
			for len(racing) > 0 {
				hold, winner := receive(o, won), o.node(gate).owner
				require.Contains(t, racing, winner, "the node is the winner's, and ephemeral")
				racing = slices.DeleteFunc(racing, func(session int64) bool { return session == winner })
				for _, loser := range racing {
					o.watches(loser, l.folder, gate)
				}
				// The winner also has a place in line, which keeps fair callers out.
				for _, n := range o.hasNodes(l.folder, 2) {
					assert.Equal(t, winner, n.owner, "a loser made %s", n.path)
				}
				assert.Empty(t, won)
				require.NoError(t, hold.Release(o.ctx))
			}
			assert.Empty(t, o.nodes(l.folder))
		})
	}
}

// pull returns a function that waits for a watch's next item.
func pull[T any](o *observer, watch iter.Seq2[T, error]) func() T {
	next, stop := iter.Pull2(watch)
	o.Cleanup(stop)
	return func() T {
		item, err, _ := next()
		require.NoError(o, err)
		return item
	}
}

func TestConfigIsAWatchedPersistentNode(t *testing.T) {
	o := observe(t, zooKeeper)
	const at = "/config/db+/host"
	tapped := o.openTapped("reader")
	next, reader := pull(o, tapped.Config().Watch(o.ctx, "db/host")), o.sessionOf("reader")
	assert.Equal(t, coord.Deleted, next().Kind)
	// A watch on a node that never comes would last as long as the session, so
	// the nearest folder is watched instead.
	assert.True(t, tapped.watchedChildrenOf(""))
	assert.Empty(t, o.watchedBy(reader, "/config"))

	writer := o.open("writer")
	must(writer.Config().Set(o.ctx, "db/host", []byte("one")))
	require.NoError(t, writer.Close())
	assert.Equal(t, node{path: at, data: "one"}, o.node(at))
	assert.Equal(t, coord.Created, next().Kind)
	o.watches(reader, "/config", at)

	o.overwrite(at, "two")
	event := next()
	assert.Equal(t, coord.Changed, event.Kind)
	assert.Equal(t, "two", string(event.Value))
	require.NoError(t, o.zk.Delete(o.root+at, -1))
	assert.Equal(t, coord.Deleted, next().Kind)
}

func TestATreeWatchIsAChildWatch(t *testing.T) {
	o := observe(t, zooKeeper)
	writer, reader := o.open("writer").Config(), o.openTapped("reader")
	must(writer.Set(o.ctx, "db/host", []byte("one")))
	next := pull(o, reader.Config().WatchTree(o.ctx, "db"))
	require.Len(t, next(), 1)
	assert.True(t, reader.watchedChildrenOf("/config/db+"))

	must(writer.Set(o.ctx, "db/port", []byte("1")))
	assert.Equal(t, "db/port", next()[0].Key)
	o.watches(o.sessionOf("reader"), "/config/db+/", "/config/db+/host", "/config/db+/port")
}

func TestInstancesAreEphemeralChildrenUnderAChildWatch(t *testing.T) {
	o := observe(t, zooKeeper)
	server, reader := o.open("server"), o.openTapped("reader")
	must(server.Registry().Register(o.ctx, "api", coord.Instance{ID: "one", Addr: "one.example:443"}))
	instance := o.node("/services/api/one")
	assert.Equal(t, o.sessionOf("server"), instance.owner)
	assert.Contains(t, instance.data, `"addr":"one.example:443"`)

	next := pull(o, reader.Registry().Watch(o.ctx, "api"))
	assert.Len(t, next(), 1)
	assert.True(t, reader.watchedChildrenOf("/services/api"))
	require.NoError(t, server.Close())
	assert.Empty(t, next())
	assert.Empty(t, o.nodes("/services"))
}

func TestItemsArePersistentSequentialChildren(t *testing.T) {
	o := observe(t, zooKeeper)
	producer, bodies := o.open("producer"), []string{"first", "second", "third"}
	for _, body := range bodies {
		require.NoError(t, producer.Queue("x").Put(o.ctx, []byte(body)))
	}
	require.NoError(t, producer.Close())
	for i, item := range bySequence(o.hasNodes("/items/x/0.1", len(bodies))) {
		assert.Regexp(t, `^[0-9a-f]{28}-\d{10}$`, path.Base(item.path))
		assert.Equal(t, node{path: item.path, data: bodies[i]}, item)
	}
}

func TestIDsComeFromSequenceNumbersAndLeaveNoNode(t *testing.T) {
	o := observe(t, zooKeeper)
	const idsPerNumber = 1_000_003
	ids := o.open("a").IDGen("x")
	for number := range int64(3) {
		assert.Equal(t, (number+1)*idsPerNumber, must(ids.Next(o.ctx)))
	}
	o.hasNodes("/ids", 0) // while the client, which could own some, is still open

	// A plain client's node takes the next number of the same counter.
	created := must(o.zk.Create(o.root+"/ids/x/0/plain-", nil, zk.FlagEphemeralSequential, zk.WorldACL(zk.PermAll)))
	assert.Equal(t, "plain-0000000003", path.Base(created))
	assert.EqualValues(t, 5*idsPerNumber, must(ids.Next(o.ctx)))
}
