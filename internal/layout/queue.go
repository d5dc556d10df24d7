package layout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

// A Queue is where one queue's nodes are.
type Queue struct {
	// Index is the node that says which buckets there are.
	Index       string
	items, dead string
}

// Queue places the queue called name.
func (l Layout) Queue(name string) (Queue, error) {
	index, err := l.own("a queue", "queues", name)
	return l.queueAt(backend.Node{Path: index}.Name()), err
}

func (l Layout) queueAt(stored string) Queue {
	return Queue{l.folder("queues") + "/" + stored, l.folder("items") + "/" + stored, l.folder("dead") + "/" + stored}
}

// AllQueues asks for each queue's index.
func (l Layout) AllQueues() backend.Query {
	return backend.Query{Path: l.folder("queues"), Depth: backend.Children, Detail: backend.Names}
}

// QueueOf is false for an index in another space.
func (l Layout) QueueOf(index backend.Node) (string, bool) { return l.nameOf("queues", index.Path) }

// A Bucket is a few hundred items of one priority. Buckets keep each listing
// short, however long the queue.
type Bucket struct {
	Priority int
	Number   int64
}

// Folder is where the bucket's nodes are.
func (q Queue) Folder(b Bucket) string {
	return q.items + "/" + strconv.Itoa(b.Priority) + "." + strconv.FormatInt(b.Number, 10)
}

// BucketOf finds the bucket that a node is in.
func BucketOf(path string) (b Bucket, ok bool) {
	priority, number, _ := strings.Cut(backend.Node{Path: backend.Parent(path)}.Name(), ".")
	var err1, err2 error
	b.Priority, err1 = strconv.Atoi(priority)
	b.Number, err2 = strconv.ParseInt(number, 10, 64)
	return b, err1 == nil && err2 == nil && b.InRange()
}

// InRange reports whether an index can list b.
func (b Bucket) InRange() bool { return b.Number > 0 && b.Number < maxBucket }

// List asks for the names in a bucket.
func (q Queue) List(b Bucket) backend.Query {
	return backend.Query{Path: q.Folder(b), Depth: backend.Children, Detail: backend.Names}
}

// Twin is a node that exists only as long as x's line of versions. Without it, a
// producer's old version could match an index that was deleted and built again.
func (q Queue) Twin(x Index) string { return q.items + "/index/" + Escape(x.ID) }

// IsTwin tells a twin in the answer to AllItems.
func (q Queue) IsTwin(path string) bool { return backend.Parent(path) == q.items+"/index" }

// AllItems asks for the names in all buckets.
func (q Queue) AllItems() backend.Query { return twoLevels(q.items, backend.Names) }

// What follows an item's ID in the names of its nodes.
const (
	dueMark     = "."
	appendMark  = "-"
	rankMark    = "@"
	claimSuffix = ":claim"
	stateSuffix = ":state"
	idLength    = 28
)

// NewItemID is unique if a client never repeats nanos. It sorts by time.
func NewItemID(nanos int64, client string) string { return fmt.Sprintf("%016x%s", nanos, client) }

// NewClientID is for NewItemID.
func NewClientID() string { return RandomHex((idLength - 16) / 2) }

// An Item is what a bucket's listing says about one item.
type Item struct {
	ID     string
	Bucket Bucket
	// Path is the node with the body.
	Path string
	// Due is in Unix milliseconds, or 0.
	Due               int64
	Rank              int64
	Claimed, HasState bool
}

func (q Queue) itemStem(b Bucket, id string, due int64) string {
	if due == 0 {
		return q.Folder(b) + "/" + id
	}
	return q.Folder(b) + "/" + id + dueMark + strconv.FormatInt(due, 10)
}

// NewItem is the path that a producer appends.
func (q Queue) NewItem(b Bucket, id string, due int64) string {
	return q.itemStem(b, id, due) + appendMark
}

// Copy is an item of another store as it is stored in q: with its rank in its
// name, so that it keeps its place in whatever order the copies are made.
func (q Queue) Copy(item Item) Item {
	item.Path = q.itemStem(item.Bucket, item.ID, item.Due) + rankMark + strconv.FormatInt(item.Rank, 10)
	return item
}

// Claim is the ephemeral node of the item's consumer.
func (i Item) Claim() string { return backend.Parent(i.Path) + "/" + i.ID + claimSuffix }

// State is the node that an item gets when it is first taken.
func (i Item) State() string { return backend.Parent(i.Path) + "/" + i.ID + stateSuffix }

// ParseItem reads the name of a body's node.
func ParseItem(b Bucket, n backend.Node) (item Item, ok bool) {
	name := n.Name()
	if len(name) <= idLength {
		return item, false
	}
	item = Item{ID: name[:idLength], Bucket: b, Path: n.Path, Rank: n.Rank}
	rest := name[idLength:]
	end := strings.IndexAny(rest, appendMark+rankMark)
	if end < 0 {
		return item, false
	}
	var err error
	if due, has := strings.CutPrefix(rest[:end], dueMark); has {
		item.Due, err = strconv.ParseInt(due, 10, 64)
	} else if end > 0 {
		return item, false
	}
	if rank, has := strings.CutPrefix(rest[end:], rankMark); has && err == nil {
		item.Rank, err = strconv.ParseInt(rank, 10, 64)
	}
	return item, err == nil
}

// Items reads a bucket's listing, in order. It gives the items even along with
// an error, which names a node that it skipped.
func Items(b Bucket, nodes []backend.Node) (items []Item, err error) {
	items = make([]Item, 0, len(nodes))
	claimed, hasState := map[string]bool{}, map[string]bool{}
	for _, n := range nodes {
		if id, ok := strings.CutSuffix(n.Name(), claimSuffix); ok {
			claimed[id] = true
		} else if id, ok := strings.CutSuffix(n.Name(), stateSuffix); ok {
			hasState[id] = true
		} else if item, ok := ParseItem(b, n); ok {
			items = append(items, item)
		} else {
			err = Corrupt(n.Path, "a queue item")
		}
	}
	for i := range items {
		items[i].Claimed, items[i].HasState = claimed[items[i].ID], hasState[items[i].ID]
	}
	slices.SortFunc(items, func(a, b Item) int {
		if a.Rank != b.Rank {
			return cmp.Compare(a.Rank, b.Rank)
		}
		return strings.Compare(a.ID, b.ID)
	})
	return items, err
}

// State is an item's history.
type State struct {
	Attempts int `json:"attempts"`
	// Due is set by a Nack with a delay, in Unix milliseconds.
	Due int64 `json:"due,omitempty"`
}

// Encode gives the node's data.
func (s State) Encode() []byte { return marshal(s) }

// DecodeState gives the zero State along with an error.
func DecodeState(n backend.Node) (s State, err error) {
	if json.Unmarshal(n.Data, &s) != nil || s.Attempts < 0 {
		return State{}, Corrupt(n.Path, "an item's state")
	}
	return s, nil
}

// Dead is the node of a buried item. The folders keep each listing short.
func (q Queue) Dead(id string) string {
	return fmt.Sprintf("%s/%02x/%s", q.dead, byte(crc32.ChecksumIEEE([]byte(id))), Escape(id))
}

// AllDead asks for the names of the buried items.
func (q Queue) AllDead() backend.Query { return twoLevels(q.dead, backend.Names) }

type deadHeader struct {
	Priority int    `json:"priority"`
	Attempts int    `json:"attempts"`
	Reason   string `json:"reason"`
}

const maxReason = 4 << 10

// EncodeDead gives the node's data.
func EncodeDead(item coord.DeadItem, priority int) []byte {
	reason := strings.ToValidUTF8(item.Reason[:min(len(item.Reason), maxReason)], "")
	return frame(deadHeader{priority, item.Attempts, reason}, item.Body)
}

// DecodeDead reads a buried item's node.
func DecodeDead(n backend.Node) (item coord.DeadItem, priority int, err error) {
	var header deadHeader
	body, ok := unframe(n.Data, &header)
	if !ok || len(n.Name()) != idLength {
		return item, 0, Corrupt(n.Path, "a dead item")
	}
	return coord.DeadItem{ID: n.Name(), Body: append([]byte{}, body...), Attempts: header.Attempts, Reason: header.Reason}, header.Priority, nil
}
