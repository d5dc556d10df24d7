package layout

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
)

func requireDecodes(t *testing.T, x Index) {
	t.Helper()
	_, err := DecodeIndex(backend.Node{Data: x.Encode()})
	require.NoError(t, err, "%s", x.Encode())
}

func FuzzIndexNode(f *testing.F) {
	for _, data := range []string{
		"", "null", `{"id":"a","next":1}`,
		`{"id":"a","next":9,"lanes":[{"priority":0,"open":true,"spans":[{"first":1,"last":2},{"first":5,"last":8,"notBefore":7}]}]}`,
		`{"id":"a","next":9,"lanes":[{"priority":0,"spans":[]}]}`,
		`{"id":"a","next":9,"lanes":[{"priority":0,"spans":[{"first":2,"last":1}]}]}`,
		`{"id":"a","next":1000000000000,"lanes":[{"priority":0,"spans":[{"first":1,"last":999999999999}]}]}`,
		`{"id":"a","next":1125899906842624}`,
	} {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		x, err := DecodeIndex(backend.Node{Path: "/index", Data: data})
		if err != nil {
			requireCorrupt(t, err, "/index")
			return
		}
		b, _ := x.Place(0, 0, 1, true)
		require.True(t, x.Has(b))
		found, ok := BucketOf(someQueue(t).NewItem(b, someID, 0))
		require.Equal(t, b.InRange(), ok, "whatever a producer may put can be found again")
		require.Equal(t, b, found)
	})
}

// Each byte of the script is one edit. A model keeps each bucket's earliest item.
func FuzzIndexEdits(f *testing.F) {
	f.Add([]byte{0, 1, 1, 2, 3, 5, 0x41, 0x81, 0x40, 0, 0xc1, 7, 3, 3, 2, 1})
	crowded := make([]byte, 0, 6*maxSpans)
	for i := range cap(crowded) {
		crowded = append(crowded, []byte{0xc1, 0x41, 0x01, 0xc1, 0x41, 0x83}[i%6])
	}
	f.Add(crowded)
	f.Fuzz(func(t *testing.T, script []byte) {
		x, earliest := IndexOf(nil), map[Bucket]int64{}
		var made []Bucket
		for i, edit := range script[:min(len(script), cap(crowded))] {
			before, encoded := x, x.Encode()
			now, priority, amount := int64(i), int(edit>>2&3), int64(edit>>4)
			switch edit & 3 {
			case 0, 1:
				due := amount * 200
				b, _ := x.Place(priority, due, now, edit&1 == 1)
				require.True(t, x.IsOpen(b))
				if old, listed := earliest[b]; listed {
					require.True(t, before.IsOpen(b), "a sealed bucket takes no item")
					due = min(due, old)
				} else {
					require.NotContains(t, made, b, "a number is not used again")
					made = append(made, b)
				}
				earliest[b] = due
			case 2:
				if _, listed := x.find(priority); listed {
					x.Seal(priority)
				}
			case 3:
				if len(made) == 0 {
					continue
				}
				if b := made[int(amount)*len(made)/16]; x.Drop(b) {
					require.False(t, before.IsOpen(b))
					delete(earliest, b)
				}
			}
			require.Equal(t, encoded, before.Encode(), "an edit leaves earlier copies alone")
			listed := 0
			for b, notBefore := range x.Buckets {
				if due, ok := earliest[b]; !ok || notBefore > max(due, now) {
					t.Fatalf("%v is listed as not before %d, and the model has %v", b, notBefore, earliest)
				}
				listed++
			}
			require.Equal(t, len(earliest), listed)
		}
		requireDecodes(t, x)
	})
}

func FuzzIndexOfStrayNodes(f *testing.F) {
	for _, path := range []string{"stray", "0.2/stray", "0.2/" + someID + "-", "0.0/" + someID + "-", "0.1125899906842623/" + someID + "-", "index/a"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		q, real := someQueue(t), Bucket{0, 1}
		x := IndexOf([]backend.Node{{Path: q.items + "/" + path}, {Path: q.NewItem(real, someID, 0)}})
		requireDecodes(t, x)
		require.True(t, x.Has(real))
	})
}
