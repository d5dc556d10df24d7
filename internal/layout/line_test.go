package layout

import (
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

func TestSeatKeepsItsKind(t *testing.T) {
	for _, c := range []struct {
		dialect Dialect
		recipe  Recipe
		kind    Kind
	}{
		{Own, Lock, Kind{}}, {Own, RWLock, Kind{Reader: true}}, {Own, Semaphore, Kind{Permits: 12}},
		{Curator, Lock, Kind{}}, {Curator, RWLock, Kind{}}, {Curator, RWLock, Kind{Reader: true}},
		{Curator, Election, Kind{}}, {Curator, Election, Kind{Latch: true}},
		{Kazoo, Lock, Kind{}}, {Kazoo, RWLock, Kind{Reader: true}}, {Etcd, Lock, Kind{}},
	} {
		line, err := layoutOf(t, c.dialect).Line(c.recipe, "a")
		require.NoError(t, err)
		n := backend.Node{Path: line.NewSeat(c.kind, "session") + "0000000042"}
		seats, err := line.Seats([]backend.Node{n})
		require.NoError(t, err)
		require.Equal(t, []Seat{{n, c.kind}}, seats, "%+v", c)
	}
}

func FuzzSeatName(f *testing.F) {
	for _, name := range []string{
		"owner", "x-lock-", "x-read-7", "x-permit3-", "x-permit0-", "x-permit-", "x", "_c_1-lock-0000000001", "_c_1-latch-0000000001",
		"_c_1-__READ__0000000001", "0__rlock__0000000001", strings.Repeat("0", 32),
	} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		for _, dialect := range dialects {
			l := layoutOf(t, dialect)
			line, _ := l.Line(Lock, "a")
			n := backend.Node{Path: line.Folder + "/" + name, Owner: "session"}
			l.MayContend(n)
			l.LineOf(n.Path)
			seats, err := line.Seats([]backend.Node{n})
			if err != nil {
				require.ErrorIs(t, err, coord.ErrInvalid)
				require.ErrorContains(t, err, strconv.Quote(n.Path))
			} else if _, err := line.Agree(Kind{}, seats); err != nil {
				require.ErrorIs(t, err, coord.ErrInvalid)
			}
		}
	})
}

func FuzzCard(f *testing.F) {
	for _, data := range []string{"", "\n", "{}\n", `{"floor":"x"}` + "\n", `{"identity":"a","since":"2026-01-01T00:00:00Z"}` + "\nvalue\n\xff"} {
		f.Add([]byte(data), "host/\"program\"\n", int64(5))
	}
	f.Fuzz(func(t *testing.T, data []byte, identity string, floor int64) {
		line, _ := layoutOf(t, Own).Line(Election, "a")
		n := backend.Node{Path: line.Folder + "/x-lock-", Data: data}
		if _, err := line.DecodeCard(n, 0); err != nil {
			requireCorrupt(t, err, n.Path)
		}
		if !utf8.ValidString(identity) {
			return
		}
		card := Card{Identity: identity, Since: time.Unix(1e9, 1).UTC(), Floor: floor, Value: string(data)}
		n.Data = line.EncodeCard(card)
		decoded, err := line.DecodeCard(n, 0)
		require.NoError(t, err)
		require.Equal(t, card, decoded)
	})
}
