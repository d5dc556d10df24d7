package layout

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/coordkit/coordkit/backend"
)

// An Index lists the buckets of a queue that may hold items. Every Put checks
// its version, so all producers agree on where the line ends.
type Index struct {
	// ID names the index's twin: see Queue.Twin.
	ID string `json:"id"`
	// Next is above every bucket number so far. Numbers are not reused.
	Next  int64  `json:"next"`
	Lanes []Lane `json:"lanes"`
}

// A Lane has the buckets of one priority, in order. It has at least one.
type Lane struct {
	Priority int    `json:"priority"`
	Spans    []Span `json:"spans"`
	// Open means that the last bucket takes new items. All others are sealed.
	Open bool `json:"open"`
}

// A Span is a run of buckets.
type Span struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// NotBefore is in Unix milliseconds. No item in the span is due before it, so
	// consumers skip a backlog of delayed items without reading it.
	NotBefore int64 `json:"notBefore,omitempty"`
}

const (
	// maxSpans keeps the index small. Past it, a lane lists some empty buckets.
	maxSpans = 256
	// maxBucket is beyond any real queue, and bounds the work that a corrupt index
	// can ask for.
	maxBucket, maxBuckets = 1 << 50, 1 << 24
)

// Encode gives the node's data.
func (x Index) Encode() []byte { return marshal(x) }

// DecodeIndex reads the node.
func DecodeIndex(n backend.Node) (x Index, err error) {
	ok := json.Unmarshal(n.Data, &x) == nil && x.ID != "" && x.Next > 0 && x.Next <= maxBucket
	var count int64
	for i, lane := range x.Lanes {
		ok = ok && len(lane.Spans) > 0 && (i == 0 || x.Lanes[i-1].Priority < lane.Priority)
		var last int64
		for _, span := range lane.Spans {
			count += span.Last - span.First + 1
			ok = ok && last < span.First && span.First <= span.Last && span.Last < x.Next && count < maxBuckets
			last = span.Last
		}
	}
	if !ok {
		return Index{}, Corrupt(n.Path, "a queue's index")
	}
	return x, nil
}

// IndexOf builds an index, all sealed, from the answer to Queue.AllItems.
func IndexOf(nodes []backend.Node) Index {
	var buckets []Bucket
	for _, n := range nodes {
		// A stray folder's number must not become the end of the line.
		b, inBucket := BucketOf(n.Path)
		if _, isItem := ParseItem(b, n); inBucket && isItem {
			buckets = append(buckets, b)
		}
	}
	slices.SortFunc(buckets, func(a, b Bucket) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.Number, b.Number))
	})
	x := Index{ID: RandomHex(8), Next: 1}
	for _, b := range slices.Compact(buckets) {
		lane := x.laneFor(b.Priority)
		lane.Spans = append(lane.Spans, Span{First: b.Number, Last: b.Number})
		lane.join(0)
		x.Next = max(x.Next, b.Number+1)
	}
	return x
}

func (x Index) find(priority int) (int, bool) {
	return slices.BinarySearchFunc(x.Lanes, priority, func(l Lane, p int) int { return cmp.Compare(l.Priority, p) })
}

// laneFor returns the lane for editing, without changing earlier copies of x.
func (x *Index) laneFor(priority int) *Lane {
	at, found := x.find(priority)
	if x.Lanes = slices.Clone(x.Lanes); !found {
		x.Lanes = slices.Insert(x.Lanes, at, Lane{Priority: priority})
	}
	x.Lanes[at].Spans = slices.Clone(x.Lanes[at].Spans)
	return &x.Lanes[at]
}

func (l Lane) end() *Span { return &l.Spans[len(l.Spans)-1] }

// IsOpen reports whether b takes new items.
func (x Index) IsOpen(b Bucket) bool {
	at, found := x.find(b.Priority)
	return found && x.Lanes[at].Open && x.Lanes[at].end().Last == b.Number
}

// Has reports whether b is listed.
func (x Index) Has(b Bucket) bool {
	at, found := x.find(b.Priority)
	return found && slices.ContainsFunc(x.Lanes[at].Spans, b.in)
}

func (b Bucket) in(s Span) bool { return s.First <= b.Number && b.Number <= s.Last }

// Place finds the bucket for new items, the first of which is due at due. It
// opens a new bucket if roll is set. It reports whether it changed x.
func (x *Index) Place(priority int, due, now int64, roll bool) (b Bucket, changed bool) {
	at, found := x.find(priority)
	open := found && x.Lanes[at].Open
	if open && !roll && x.Lanes[at].end().NotBefore <= max(due, now) {
		return Bucket{priority, x.Lanes[at].end().Last}, false
	}
	lane, number := x.laneFor(priority), x.Next
	switch {
	case open && roll:
		number = lane.end().Last + 1
	case open:
		// Only the open bucket's NotBefore is lowered, not its whole span's.
		number = lane.end().Last
		if lane.end().Last--; lane.end().Last < lane.end().First {
			lane.Spans = lane.Spans[:len(lane.Spans)-1]
		}
	}
	lane.Spans, lane.Open = append(lane.Spans, Span{number, number, due}), true
	lane.join(now)
	x.Next = max(x.Next, number+1)
	return Bucket{priority, number}, true
}

// join merges neighbours where that costs consumers nothing, or there are too many.
func (l *Lane) join(now int64) {
	crowded := len(l.Spans) > maxSpans
	joined := l.Spans[:1]
	for _, span := range l.Spans[1:] {
		last := &joined[len(joined)-1]
		alike := max(last.NotBefore, span.NotBefore) <= now || now < last.NotBefore && last.NotBefore <= span.NotBefore
		if last.Last+1 == span.First && (alike || crowded) {
			last.Last, last.NotBefore = span.Last, min(last.NotBefore, span.NotBefore)
		} else {
			joined = append(joined, span)
		}
	}
	l.Spans = joined
}

// Seal closes the open bucket of a priority that is listed.
func (x *Index) Seal(priority int) { x.laneFor(priority).Open = false }

// Drop unlists a bucket that is sealed and empty, and reports whether it did.
func (x *Index) Drop(b Bucket) bool {
	if !x.Has(b) || x.IsOpen(b) {
		return false
	}
	lane := x.laneFor(b.Priority)
	at := slices.IndexFunc(lane.Spans, b.in)
	before, after := lane.Spans[at], lane.Spans[at]
	before.Last, after.First = b.Number-1, b.Number+1
	rest := slices.DeleteFunc([]Span{before, after}, func(s Span) bool { return s.Last < s.First })
	if len(rest) == 2 && len(lane.Spans) >= maxSpans {
		return false
	}
	lane.Spans = slices.Replace(lane.Spans, at, at+1, rest...)
	x.Lanes = slices.DeleteFunc(x.Lanes, func(l Lane) bool { return len(l.Spans) == 0 })
	return true
}

// Buckets yields each bucket, in the order of service, with its span's NotBefore.
func (x Index) Buckets(yield func(Bucket, int64) bool) {
	for _, lane := range x.Lanes {
		for _, span := range lane.Spans {
			for number := span.First; number <= span.Last; number++ {
				if !yield(Bucket{lane.Priority, number}, span.NotBefore) {
					return
				}
			}
		}
	}
}
