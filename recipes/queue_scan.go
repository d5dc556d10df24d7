package recipes

import (
	"maps"
	"math"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/layout"
	"github.com/coordkit/coordkit/internal/link"
)

const (
	never = math.MaxInt64
	// idleLanes is how many priorities keep an open bucket while they are empty.
	idleLanes = 4
)

// A scanner finds the ready items at the head of a queue. Between rounds it
// remembers the buckets that cannot have one, so that it need not read them.
type scanner struct {
	session *link.Session
	indexID string
	memos   map[layout.Bucket]*memo
	// reach is how many buckets the last scan needed, and last is what it found.
	reach int
	last  survey
}

type memo struct {
	// asleepUntil is set for a sealed bucket whose items are all delayed or ours.
	asleepUntil int64
	// due has the items that were nacked with a delay.
	due    map[string]int64
	empty  bool
	warned bool
}

// A survey is what one scan found.
type survey struct {
	picks []pick
	// spare has ready items that come next, as far as they were in view.
	spare []layout.Item
	// rivals means that other clients are at work on the queue.
	rivals bool
	// lively are the buckets in which others can make an item ready.
	lively  []layout.Bucket
	nextDue int64
}

// A bucketListing is sealed only if an index read before it said so.
type bucketListing struct {
	nodes  []backend.Node
	sealed bool
}

// A glance is a read of the index and of the buckets that the last known index puts
// first. It takes one round trip, or none if it goes with a write.
type glance struct {
	known   *index
	head    []layout.Bucket
	queries []backend.Query
	// answers is nil until it has been read.
	answers [][]backend.Node
}

// A pass is one walk along the line.
type pass struct {
	*scanner
	survey
	consumer *consumer
	want     int
	// pool has the round's own claims, which count as free.
	pool     map[string]*delivery
	now      int64
	listings map[layout.Bucket]bucketListing
	untidy   bool
	idle     []int
}

// glanceAt plans a glance at no more than most buckets.
func (sc *scanner) glanceAt(c *consumer, s *link.Session, most int) *glance {
	sc.wakeStirred(c, s)
	look := &glance{known: c.queue.cachedIndex(s)}
	if look.known != nil {
		p := pass{scanner: sc, now: time.Now().UnixMilli()}
		look.head = p.unlisted(look.known, min(max(sc.reach, 1), most))
	}
	look.queries = append(c.queue.listQueries(look.head), c.queue.indexQuery())
	return look
}

// scan starts from a glance that has been read, and reads further if it must.
func (sc *scanner) scan(r *round, look *glance, want int) (survey, error) {
	c, s, g := r.consumer, r.session, r.guard
	p := &pass{scanner: sc, consumer: c, want: want, pool: r.pool, now: time.Now().UnixMilli(), listings: map[layout.Bucket]bucketListing{}}
	p.nextDue, sc.last = never, survey{}
	x, err := p.readHead(s, g, look)
	if err != nil {
		return survey{}, err
	}
	visited := 0
	for b, notBefore := range x.Buckets {
		if until := p.asleepUntil(b, notBefore); until > p.now {
			p.nextDue = min(p.nextDue, until)
			continue
		}
		if _, listed := p.listings[b]; !listed {
			more := p.unlisted(x, visited+1)
			answers, err := s.Read(s.Context(), c.queue.listQueries(more)...)
			if err != nil {
				return survey{}, err
			}
			for i, b := range more {
				p.listings[b] = bucketListing{answers[i], !x.IsOpen(b)}
			}
		}
		if err := p.visit(s, b); err != nil {
			return survey{}, err
		}
		if p.memos[b].asleepUntil <= p.now {
			visited++
		}
		if len(p.picks) == want {
			break
		}
	}
	if sc.reach, sc.last = visited, p.survey; len(p.spare) < want {
		sc.reach++
	}
	p.tidy(g, x)
	return p.survey, nil
}

func (sc *scanner) wakeStirred(c *consumer, s *link.Session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if sc.session != s {
		sc.session, sc.memos, sc.last = s, map[layout.Bucket]*memo{}, survey{}
		maps.DeleteFunc(c.held, func(_ string, d *delivery) bool { return d.session != s })
	}
	for b := range c.stirred {
		if m := sc.memos[b]; m != nil && !m.empty {
			m.asleepUntil = 0
		}
	}
	clear(c.stirred)
}

func (p *pass) readHead(s *link.Session, g *link.Guard, look *glance) (*index, error) {
	known, head, answers := look.known, look.head, look.answers
	x, err := p.consumer.queue.sawIndex(s.Context(), s, g, link.First(answers[len(head)]))
	if err != nil {
		return nil, err
	}
	if p.indexID != x.ID {
		p.indexID = x.ID
		clear(p.memos)
	}
	for i, b := range head {
		// A bucket sealed meanwhile may have got an item after our listing, and
		// that item comes before all in the next bucket.
		if known.ID == x.ID && known.IsOpen(b) == x.IsOpen(b) {
			p.listings[b] = bucketListing{answers[i], !known.IsOpen(b)}
		}
	}
	return x, nil
}

func (p *pass) asleepUntil(b layout.Bucket, notBefore int64) int64 {
	if m := p.memos[b]; m != nil {
		return max(notBefore, m.asleepUntil)
	}
	return notBefore
}

// unlisted gives the next n buckets that are awake and that this pass has not read.
func (p *pass) unlisted(x *index, n int) (buckets []layout.Bucket) {
	for b, notBefore := range x.Buckets {
		if _, listed := p.listings[b]; listed || p.asleepUntil(b, notBefore) > p.now {
			continue
		}
		if buckets = append(buckets, b); len(buckets) >= min(n, bucketsPerRead) {
			break
		}
	}
	return buckets
}

func (p *pass) visit(s *link.Session, b layout.Bucket) error {
	listing := p.listings[b]
	p.listings[b] = bucketListing{}
	m := p.memos[b]
	if m == nil {
		m = &memo{}
		p.memos[b] = m
	}
	items, corrupt := layout.Items(b, listing.nodes)
	if corrupt != nil && !m.warned {
		m.warned = true
		p.consumer.queue.link.Logger.Error("a node in the queue is passed over", "error", corrupt)
	}
	if len(items) == 0 && !listing.sealed {
		p.idle = append(p.idle, b.Priority)
	}
	m.empty = len(items) == 0 && listing.sealed
	p.untidy = p.untidy || m.empty

	free, rivals := p.sift(items)
	p.rivals = p.rivals || rivals
	picked := len(p.picks)
	nextDue, err := p.pickFrom(s, m, free)
	p.nextDue = min(p.nextDue, nextDue)
	if !listing.sealed || rivals {
		p.lively = append(p.lively, b)
	} else if len(p.picks) == picked && err == nil {
		m.asleepUntil = nextDue
	}
	return err
}

// sift returns the unclaimed items, and whether another client has claimed any.
func (p *pass) sift(items []layout.Item) (free []layout.Item, rivals bool) {
	c := p.consumer
	c.mu.Lock()
	defer c.mu.Unlock()
	free = items[:0]
	for _, item := range items {
		if p.pool[item.ID] != nil {
			item.HasState = false // it has been read
			free = append(free, item)
		} else if !item.Claimed {
			free = append(free, item)
		} else if c.held[item.ID] == nil {
			rivals = true
		}
	}
	return free, rivals
}

// pickFrom adds the ready items, and returns when the next of the others is due.
func (p *pass) pickFrom(s *link.Session, m *memo, free []layout.Item) (nextDue int64, err error) {
	nextDue = never
	maps.DeleteFunc(m.due, func(_ string, due int64) bool { return due <= p.now })
	ready := free[:0]
	for _, item := range free {
		if due := max(item.Due, m.due[item.ID]); due > p.now {
			nextDue = min(nextDue, due)
		} else {
			ready = append(ready, item)
		}
	}
	for step := p.want - len(p.picks); len(ready) > 0 && len(p.picks) < p.want; step *= 4 {
		some, err := p.consumer.queue.withStates(s.Context(), s, ready[:min(step, len(ready))])
		if err != nil {
			return 0, err
		}
		ready = ready[len(some):]
		for _, item := range some {
			if item.state.Due > p.now {
				if m.due == nil {
					m.due = map[string]int64{}
				}
				m.due[item.ID], nextDue = item.state.Due, min(nextDue, item.state.Due)
			} else if len(p.picks) < p.want {
				p.picks = append(p.picks, item)
			}
		}
	}
	p.spare = ready
	return nextDue, nil
}

// tidy takes spent buckets out of the index, without waiting. If the write fails,
// the next one covers them too.
func (p *pass) tidy(g *link.Guard, x *index) {
	next, changed := x.Index, false
	if len(x.Lanes) > idleLanes {
		for _, priority := range p.idle {
			next.Seal(priority)
			changed = true
		}
	}
	if p.untidy {
		for b, m := range p.memos {
			if !x.Has(b) {
				delete(p.memos, b)
			} else if m.empty && next.Drop(b) {
				changed = true
			}
		}
	}
	if changed {
		x.session.Submit(link.Write{Ops: p.consumer.queue.indexOps(x, &next), Guard: g})
	}
}
