package layout

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

// A Recipe is one of those that are a line of contenders.
type Recipe string

// The recipes that are lines.
const (
	Lock      Recipe = "lock"
	RWLock    Recipe = "rwlock"
	Semaphore Recipe = "semaphore"
	Election  Recipe = "election"
	Turn      Recipe = "turn"
)

// LineRecipes lists them.
var LineRecipes = []Recipe{Lock, RWLock, Semaphore, Election, Turn}

func (r Recipe) folder() string { return string(r) + "s" }

// A Kind is what a contender asks for. The zero value excludes all others.
type Kind struct {
	Reader  bool
	Permits int
	// Latch is for Curator, whose two kinds of election name their nodes apart.
	Latch bool
}

// Exclusive reports whether a holder of this kind has nobody ahead of it.
func (k Kind) Exclusive() bool { return !k.Reader && k.Permits == 0 }

// A Seat is a contender's node.
type Seat struct {
	backend.Node
	Kind
}

// A Line is a folder of contenders.
type Line struct {
	Recipe Recipe
	Name   string
	Folder string
	layout Layout
}

const gateName = "owner"

// Line places the recipe called name.
func (l Layout) Line(recipe Recipe, name string) (Line, error) {
	if l.Dialect != Own && recipe == Semaphore || l.Dialect == Etcd && recipe == RWLock {
		return Line{}, l.cannotShare("a " + string(recipe))
	}
	folder, err := l.named(recipe.folder(), name)
	return Line{recipe, name, folder, l}, err
}

// LineOf finds the line that a contender's node is in.
func (l Layout) LineOf(path string) (Line, bool) {
	folder := backend.Parent(path)
	if spaces := l.Spaces(); within(path, spaces.base) && l.base != spaces.base {
		l = spaces
	}
	if l.Dialect != Own {
		name, ok := l.nameOf("", folder)
		return Line{foreignRecipe(path), name, folder, l}, ok && !within(path, l.Private())
	}
	for _, recipe := range LineRecipes {
		if backend.Parent(folder) == l.folder(recipe.folder()) {
			name, _ := l.nameOf(recipe.folder(), folder)
			return Line{recipe, name, folder, l}, true
		}
	}
	return Line{}, false
}

// AllLines asks for the contenders of every line, among other things.
func (l Layout) AllLines() []backend.Query {
	if l.Dialect != Own {
		return []backend.Query{l.foreignTree(l.Root)}
	}
	queries := make([]backend.Query, len(LineRecipes))
	for i, recipe := range LineRecipes {
		queries[i] = twoLevels(l.folder(recipe.folder()), backend.Full)
	}
	return queries
}

// MayContend sifts the answers to AllLines, which in another library's layout
// have its config and instances too.
func (l Layout) MayContend(n backend.Node) bool {
	if l.Dialect == Own {
		return true
	}
	_, isInstance := l.ServiceOf(n)
	_, named := stem(n.Name())
	if l.Dialect == Etcd {
		named = strings.HasPrefix(n.Name(), n.Owner)
	}
	return n.Owner != "" && !isInstance && named
}

// Query asks for the line's nodes in order.
func (l Line) Query(detail backend.Detail) backend.Query {
	q := backend.Query{Path: l.Folder, Depth: backend.Children, Detail: detail}
	if l.layout.Dialect == Etcd { // every key under the prefix contends
		q.Depth = backend.Tree
	}
	return q
}

// LeaderQuery asks for enough of the line to notice each change of its leader.
func (l Line) LeaderQuery() backend.Query {
	if l.layout.Dialect == Etcd { // Proclaim changes the leader's value in place
		return l.Query(backend.Stats)
	}
	return l.Query(backend.Names)
}

// Gate is the node that unfair contenders race for.
func (l Line) Gate() string {
	if l.layout.Dialect != Own {
		return l.layout.Private() + "/gates/" + Escape(l.Folder)
	}
	return l.Folder + "/" + gateName
}

// HandsOff reports whether every contender follows backend.Op.HandOff.
func (l Line) HandsOff() bool { return l.layout.Dialect == Own }

// NewSeat is a path, never used before, for a contender to append.
func (l Line) NewSeat(kind Kind, session string) string {
	if l.layout.Dialect != Own {
		return l.Folder + "/" + l.foreignSeatName(kind, session)
	}
	word := "lock"
	switch {
	case kind.Reader:
		word = "read"
	case kind.Permits > 0:
		word = "permit" + strconv.Itoa(kind.Permits)
	}
	return l.Folder + "/" + RandomHex(10) + "-" + word + "-"
}

// IDSuffix tells apart the contenders that have had one path. It is empty for a
// name that ends in ZooKeeper's digits, which none shares.
func (l Layout) IDSuffix(seat backend.Node) string {
	if _, numbered := stem(seat.Name()); numbered && l.Dialect != Etcd {
		return ""
	}
	return "@" + strconv.FormatInt(seat.Created, 10)
}

// RandomHex has two digits for each byte.
func RandomHex(bytes int) string {
	random := make([]byte, bytes)
	_, _ = rand.Read(random) // it never fails
	return hex.EncodeToString(random)
}

// Seats reads a listing of the line. A node that is neither a contender nor
// known to be harmless is an error: it may be a holder that we cannot order.
func (l Line) Seats(nodes []backend.Node) ([]Seat, error) {
	seats := make([]Seat, 0, len(nodes))
	for _, n := range nodes {
		kind, contends, err := l.kindOf(n)
		if err != nil {
			return nil, err
		}
		if contends {
			seats = append(seats, Seat{n, kind})
		}
	}
	return seats, nil
}

func (l Line) kindOf(n backend.Node) (kind Kind, contends bool, err error) {
	if l.layout.Dialect != Own {
		return l.foreignKind(n)
	}
	name := n.Name()
	_, rest, _ := strings.Cut(name, "-")
	word, _, ok := strings.Cut(rest, "-")
	permits, isPermit := strings.CutPrefix(word, "permit")
	switch {
	case name == gateName:
		return kind, false, nil
	case ok && word == "lock":
		return kind, true, nil
	case ok && word == "read":
		return Kind{Reader: true}, true, nil
	case ok && isPermit:
		if kind.Permits, err = strconv.Atoi(permits); err == nil && kind.Permits > 0 {
			return kind, true, nil
		}
	}
	return kind, false, Corrupt(n.Path, "a contender")
}

// Agree says whether a contender of this kind can wait behind those ahead. If it
// cannot, it gives the kind to line up as instead, or an error.
func (l Line) Agree(kind Kind, ahead []Seat) (Kind, error) {
	if l.layout.Dialect == Curator {
		return l.agreeWithCurator(kind, ahead)
	}
	for _, other := range ahead {
		if other.Permits != kind.Permits {
			return kind, fmt.Errorf("%w: it is in use with %d permits, not %d", coord.ErrInvalid, other.Permits, kind.Permits)
		}
	}
	return kind, nil
}

// A Card is what a contender's node says about it.
type Card struct {
	Identity string    `json:"identity"`
	Since    time.Time `json:"since"`
	// Floor is the guard's when the node was made. With Created it gives the token.
	Floor int64 `json:"floor"`
	// Token takes the place of that one, for a holder that got it in another store.
	Token int64  `json:"token,omitempty"`
	Value string `json:"-"`
}

// TokenAt is the token of a contender whose node was made at this revision.
func (c Card) TokenAt(created int64) int64 {
	if c.Token != 0 {
		return c.Token
	}
	return c.Floor + created
}

// EncodeCard gives the node's data. Other libraries store one plain string.
func (l Line) EncodeCard(c Card) []byte {
	switch {
	case l.layout.Dialect == Own:
		return frame(c, []byte(c.Value))
	case l.Recipe == Election:
		return []byte(c.Value)
	}
	return []byte(c.Identity)
}

// DecodeCard uses floor where the node cannot record its own.
func (l Line) DecodeCard(n backend.Node, floor int64) (Card, error) {
	if l.layout.Dialect != Own {
		return Card{Identity: string(n.Data), Value: string(n.Data), Floor: floor}, nil
	}
	var c Card
	value, ok := unframe(n.Data, &c)
	if !ok {
		return c, Corrupt(n.Path, "a contender")
	}
	c.Value = string(value)
	return c, nil
}
