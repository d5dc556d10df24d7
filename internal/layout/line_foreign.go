package layout

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

// What comes before the sequence number in other libraries' contenders.
const (
	curatorLock  = "-lock-"
	curatorLatch = "-latch-"
	curatorRead  = "-__READ__"
	curatorWrite = "-__WRIT__"
	kazooLock    = "__lock__"
	kazooRead    = "__rlock__"
)

// Curator sorts contenders by the text after the last "lock-" (LeaderSelector)
// or "latch-" (LeaderLatch), and we cannot know which will come. Our candidates
// carry both words. The class that looks for the last one sees their true place,
// and the other sees a "-", which sorts before any digit, so it waits for them.
const (
	selectorCandidate = "-latch-" + curatorLock
	latchCandidate    = "-lock-" + curatorLatch
)

var (
	sequenced  = regexp.MustCompile(`^(.*)\d{10}$`)
	kazooLease = regexp.MustCompile(`^[0-9a-f]{32}$`)
	// go-zookeeper, which does see kazoo's nodes, has no dashes in its prefix.
	curatorName = regexp.MustCompile(`^_c_[0-9a-f]{8}-`)
)

func (l Line) foreignSeatName(kind Kind, session string) string {
	id := RandomHex(16)
	switch {
	case l.layout.Dialect == Etcd:
		return session + "-" + id[:20]
	case l.layout.Dialect == Kazoo && kind.Reader:
		return id + kazooRead
	case l.layout.Dialect == Kazoo:
		return id + kazooLock
	}
	prefix := "_c_" + id[:8] + "-" + id[8:12] + "-" + id[12:16] + "-" + id[16:20] + "-" + id[20:]
	switch {
	case kind.Reader:
		return prefix + curatorRead
	case l.Recipe == RWLock:
		return prefix + curatorWrite
	case kind.Latch:
		return prefix + latchCandidate
	case l.Recipe == Election:
		return prefix + selectorCandidate
	}
	return prefix + curatorLock
}

// stem is a contender's name without its sequence number.
func stem(name string) (string, bool) {
	match := sequenced.FindStringSubmatch(name)
	if match == nil {
		return "", false
	}
	return match[1], true
}

func (l Line) foreignKind(n backend.Node) (kind Kind, contends bool, err error) {
	if l.layout.Dialect == Etcd {
		return kind, true, nil
	}
	word, ok := stem(n.Name())
	switch {
	case kazooLease.MatchString(n.Name()) || !ok && l.layout.Dialect == Curator:
		return kind, false, l.cannotOrder(n)
	case !ok: // kazoo ignores other children too
		return kind, false, nil
	}
	kind.Reader = strings.HasSuffix(word, curatorRead[1:]) || strings.HasSuffix(word, kazooRead)
	kind.Latch = strings.HasSuffix(word, curatorLatch[1:])
	return kind, true, nil
}

// foreignRecipe guesses from a contender's name what it contends for.
func foreignRecipe(path string) Recipe {
	name := backend.Node{Path: path}.Name()
	switch {
	case strings.Contains(name, curatorRead[1:]) || strings.Contains(name, curatorWrite[1:]) || strings.Contains(name, kazooRead):
		return RWLock
	case strings.Contains(name, curatorLatch[1:]):
		return Election
	}
	return Lock
}

// agreeWithCurator refuses a line that mixes classes which sort it differently. A
// candidate takes after Curator's own if there are any, and else after ours.
func (l Line) agreeWithCurator(kind Kind, ahead []Seat) (Kind, error) {
	var latch, selector *Seat
	for i, other := range ahead {
		switch {
		case !l.sortsLike(other) || other.Latch && l.Recipe != Election:
			return kind, l.cannotOrder(other.Node)
		case isOurCandidate(other.Node):
			kind.Latch = kind.Latch || other.Latch
		case other.Latch:
			latch = &ahead[i]
		default:
			selector = &ahead[i]
		}
	}
	switch {
	case latch != nil && selector != nil:
		return kind, l.cannotOrder(selector.Node)
	case latch != nil || selector != nil:
		kind.Latch = latch != nil
	}
	return kind, nil
}

func isOurCandidate(n backend.Node) bool {
	return strings.Contains(n.Name(), selectorCandidate) || strings.Contains(n.Name(), latchCandidate)
}

// sortsLike reports whether Curator's class for this line and other's see each other.
func (l Line) sortsLike(other Seat) bool {
	if (foreignRecipe(other.Path) == RWLock) != (l.Recipe == RWLock) {
		return false
	}
	return !other.Latch || l.Recipe == Election || isOurCandidate(other.Node)
}

// CheckBehind refuses a line in which a later contender does not wait for ours,
// and so may be holding by now.
func (l Line) CheckBehind(behind []Seat) error {
	if l.layout.Dialect != Curator && l.layout.Dialect != Kazoo {
		return nil
	}
	for _, other := range behind {
		blind := curatorName.MatchString(other.Name())
		if l.layout.Dialect == Curator {
			blind = !l.sortsLike(other) || strings.Contains(other.Name(), kazooLock) || strings.Contains(other.Name(), kazooRead)
		}
		if blind {
			return l.cannotOrder(other.Node)
		}
	}
	return nil
}

func (l Line) cannotOrder(n backend.Node) error {
	return fmt.Errorf("%w: layout=%s cannot order this %s with the node %q, which belongs to another recipe or library",
		coord.ErrInvalid, l.layout.Dialect, l.Recipe, n.Path)
}

// AskData is what to write to a holder's node to ask it to give up. Our holders
// hear any write, so the node keeps its identity or value where it can.
func (l Line) AskData(n backend.Node) ([]byte, error) {
	switch {
	case l.layout.Dialect != Curator:
	case foreignRecipe(n.Path) == Election:
		return nil, fmt.Errorf("%w: layout=curator cannot ask a leader: a LeaderLatch that waits for its node would never wake after the write", coord.ErrInvalid)
	case len(n.Data) == 0: // as the node of a revocable lock always is
		return []byte("__REVOKE__"), nil
	}
	return n.Data, nil
}
