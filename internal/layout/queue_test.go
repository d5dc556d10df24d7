package layout

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

var someID = NewItemID(1, "0123456789ab")

func someQueue(t testing.TB) Queue {
	q, err := layoutOf(t, Own).Queue("q")
	require.NoError(t, err)
	return q
}

func TestItemsAreInOrderWithTheirClaimsAndStates(t *testing.T) {
	q, b := someQueue(t), Bucket{Priority: -3, Number: 2}
	item := func(nanos, rank int64) Item {
		id := NewItemID(nanos, "0123456789ab")
		return Item{ID: id, Bucket: b, Path: q.NewItem(b, id, 0), Rank: rank}
	}
	first, second, third := item(9, 1), item(2, 5), item(3, 5)
	first.Claimed, third.HasState = true, true
	items, err := Items(b, []backend.Node{
		{Path: third.Path, Rank: 5}, {Path: third.State()}, {Path: q.Folder(b) + "/stray"},
		{Path: first.Claim()}, {Path: second.Path, Rank: 5}, {Path: first.Path, Rank: 1},
	})
	requireCorrupt(t, err, q.Folder(b)+"/stray")
	require.Equal(t, []Item{first, second, third}, items)
}

func FuzzItemName(f *testing.F) {
	for _, name := range []string{"", "x", ":claim", someID, someID + "-", someID + ".5-0000000001", someID + ".5@7", someID + ".@", someID + "x-"} {
		f.Add(name, int16(-7), uint32(1), uint32(0), int64(3))
		f.Add(name, int16(0), uint32(9), uint32(1e9), int64(-3))
	}
	f.Fuzz(func(t *testing.T, name string, priority int16, number, due uint32, rank int64) {
		q, b := someQueue(t), Bucket{int(priority), int64(number) + 1}
		n := backend.Node{Path: q.Folder(b) + "/" + name}
		if _, err := Items(b, []backend.Node{n}); err != nil {
			requireCorrupt(t, err, n.Path)
		}

		want := Item{ID: someID, Bucket: b, Path: q.NewItem(b, someID, int64(due)) + "0000000001", Due: int64(due), Rank: rank}
		found, ok := BucketOf(want.Path)
		require.True(t, ok)
		item, ok := ParseItem(found, backend.Node{Path: want.Path, Rank: rank})
		require.True(t, ok)
		require.Equal(t, want, item)

		want = q.Copy(item)
		item, ok = ParseItem(b, backend.Node{Path: want.Path, Rank: 1})
		require.True(t, ok)
		require.Equal(t, want, item)
	})
}

func FuzzItemState(f *testing.F) {
	for _, data := range []string{"", "null", `{"attempts":2,"due":5}`, `{"attempts":-1}`, `{"attempts":1e99}`} {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		state, err := DecodeState(backend.Node{Path: "/state", Data: data})
		if err != nil {
			requireCorrupt(t, err, "/state")
			require.Zero(t, state)
		}
		again, err := DecodeState(backend.Node{Data: state.Encode()})
		require.NoError(t, err)
		require.Equal(t, state, again)
	})
}

func FuzzDeadItem(f *testing.F) {
	for _, data := range []string{"", "\n", `{"priority":1,"attempts":2,"reason":"r"}` + "\nbody\n", `{"priority":"x"}` + "\n"} {
		f.Add([]byte(data), "why\n\xff", int16(-1))
	}
	f.Add([]byte{}, "x"+strings.Repeat("é", maxReason), int16(0))
	f.Fuzz(func(t *testing.T, data []byte, reason string, priority int16) {
		n := backend.Node{Path: someQueue(t).Dead(someID), Data: data}
		if _, _, err := DecodeDead(n); err != nil {
			requireCorrupt(t, err, n.Path)
		}

		want := coord.DeadItem{ID: someID, Body: append([]byte{}, data...), Attempts: 3, Reason: reason}
		priority %= coord.MaxPriority + 1
		n.Data = EncodeDead(want, int(priority))
		item, found, err := DecodeDead(n)
		require.NoError(t, err)
		require.EqualValues(t, priority, found)
		if len(reason) > maxReason || !utf8.ValidString(reason) {
			require.LessOrEqual(t, len(item.Reason), maxReason)
			want.Reason = item.Reason
		}
		require.Equal(t, want, item)
	})
}
