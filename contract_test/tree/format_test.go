package tree_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
)

const guardPath = "/_coordkit/guard"

func (o *observer) fields(n node) (fields map[string]any) {
	require.NoError(o, json.Unmarshal([]byte(n.data), &fields), n.path)
	return fields
}

func TestTheGuardHasTheFormatAndTheFloor(t *testing.T) {
	onBothStores(t, func(o *observer) {
		require.NoError(o, o.open("first").Close())
		guard := o.node(guardPath)
		id := o.fields(guard)["id"]
		assert.NotEmpty(o, id)
		assert.Zero(o, guard.owner)
		assert.JSONEq(o, fmt.Sprintf(`{"format": 1, "id": %q, "floor": 0}`, id), guard.data)

		require.NoError(o, o.open("second").Admin().RaiseFloor(o.ctx, 5000))
		assert.JSONEq(o, fmt.Sprintf(`{"format": 1, "id": %q, "floor": 5000}`, id), o.node(guardPath).data)
	})
}

func TestEachSessionHasAPresenceNode(t *testing.T) {
	onBothStores(t, func(o *observer) {
		idle, other := o.open("idle"), o.open("other")
		assert.NotEqual(o, o.sessionOf("idle"), o.sessionOf("other"))
		require.NoError(o, other.Close())
		presence := o.hasNodes("/_coordkit/sessions", 1)[0]
		assert.NotZero(o, presence.owner)
		assert.Equal(o, "idle", o.fields(presence)["identity"])
		assert.WithinDuration(o, time.Now(), must(time.Parse(time.RFC3339, o.fields(presence)["since"].(string))), time.Hour)

		require.NoError(o, idle.Close())
		assert.Equal(o, []node{o.node(guardPath)}, o.nodes("/_coordkit"))
	})
}

func TestAContendersNodeHasItsKind(t *testing.T) {
	onBothStores(t, func(o *observer) {
		c := o.open("ann")
		for folder, want := range map[string]struct {
			lock coord.Lock
			word string
		}{
			"/locks/a%2Fb":  {c.Lock("a/b"), "lock"},
			"/rwlocks/x":    {c.RWLock("x").Read(), "read"},
			"/semaphores/x": {c.Semaphore("x", 3), "permit3"},
		} {
			must(want.lock.Acquire(o.ctx))
			seat := o.node(folder)
			assert.Regexp(o, "^"+folder+"/[0-9a-f]{20}-"+want.word+"-", seat.path)
			assert.Equal(o, o.sessionOf("ann"), seat.owner)
			assert.Equal(o, "ann", o.fields(seat)["identity"])
		}
	})
}

func TestAQueueIsBucketsWithClaimsApartFromBodies(t *testing.T) {
	onBothStores(t, func(o *observer) {
		queue := o.open("ann").Queue("x")
		require.NoError(o, queue.Put(o.ctx, []byte("body"), coord.Priority(7)))
		assert.JSONEq(o, `[{"priority": 7, "spans": [{"first": 1, "last": 1}], "open": true}]`,
			string(must(json.Marshal(o.fields(o.node("/queues/x"))["lanes"]))))
		const bucket = "/items/x/7.1"
		body := o.node(bucket)
		assert.Equal(o, node{path: body.path, data: "body"}, body)

		item := must(queue.Take(o.ctx))
		stem := bucket + "/" + item.ID()
		assert.Contains(o, body.path, stem+"-")
		assert.Contains(o, o.hasNodes(bucket, 3), body, "a take leaves the body as it is")
		assert.Equal(o, o.sessionOf("ann"), o.node(stem+":claim").owner)
		state := node{path: stem + ":state", data: `{"attempts":1}`}
		assert.Equal(o, state, o.node(state.path))

		require.NoError(o, item.Nack(o.ctx))
		assert.Equal(o, []node{body, state}, o.nodes(bucket))

		require.NoError(o, must(queue.Take(o.ctx)).Nack(o.ctx, coord.Bury("why")))
		assert.Empty(o, o.nodes(bucket))
		dead := o.node("/dead/x")
		assert.Regexp(o, "^/dead/x/[0-9a-f]{2}/"+item.ID()+"$", dead.path)
		assert.Equal(o, `{"priority":7,"attempts":2,"reason":"why"}`+"\nbody", dead.data)

		require.NoError(o, queue.Redrive(o.ctx))
		require.NoError(o, must(queue.Take(o.ctx)).Ack(o.ctx))
		assert.Empty(o, o.nodes("/dead"))
		for _, n := range o.nodes("/items") {
			assert.NotContains(o, n.path, item.ID())
		}
	})
}

func TestALongQueueHasManyShortBuckets(t *testing.T) {
	onBothStores(t, func(o *observer) {
		const items = 1200
		must(o.open("ann").Queue("x").PutAll(o.ctx, slices.Repeat([][]byte{{'.'}}, items)))
		first, second := len(o.nodes("/items/x/0.1")), len(o.nodes("/items/x/0.2"))
		assert.Positive(o, second)
		assert.Less(o, first, items*2/3)
	})
}

func TestANewerFormatIsRefused(t *testing.T) {
	onBothStores(t, func(o *observer) {
		running := o.open("running")
		const newer = `{"format": 2, "id": {"of": "a shape that is yet to come"}}`
		o.overwrite(guardPath, newer)

		_, openErr := coordkit.Open(o.ctx, o.url)
		_, writeErr := running.Config().Set(o.ctx, "key", []byte("value"))
		for _, err := range []error{openErr, writeErr} {
			assert.ErrorIs(o, err, coord.ErrInvalid)
			assert.ErrorContains(o, err, "records stored format 2, and this coordkit knows formats up to 1: upgrade it")
		}
		assert.Empty(o, o.nodes("/config"))
		assert.Equal(o, newer, o.node(guardPath).data)
		assert.Len(o, o.nodes("/_coordkit/sessions"), 1, "the refused client left no presence")
	})
}
