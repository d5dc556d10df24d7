package methods_test

import (
	"testing"

	"github.com/coordkit/coordkit/bench/internal/backends"
	"github.com/coordkit/coordkit/coord"
)

func BenchmarkClient(b *testing.B) {
	backends.Each(b, func(b *testing.B, open backends.Open) {
		loop(b, func(t timed) {
			t("Close", value(t, "Open", func() (coord.Client, error) { return open(), nil }).Close)
		})
	})
}

func BenchmarkIDGen(b *testing.B) {
	for i, name := range []string{"Strict", "Block"} {
		b.Run(name, func(b *testing.B) {
			onEach(b, func(b *testing.B, c coord.Client) {
				ctx, ids := b.Context(), c.IDGen("a", []coord.IDOption{coord.Block(1000)}[:i]...)
				last := must(ids.Next(ctx))
				for b.Loop() { // too quick to read the clock for each
					id := must(ids.Next(ctx))
					expect(b, id > last, true)
					last = id
				}
			})
		})
	}
}

func BenchmarkAdmin(b *testing.B) {
	onEach(b, func(b *testing.B, c coord.Client) {
		ctx, admin, lock := b.Context(), c.Admin(), c.Lock("a")
		loop(b, func(t timed) {
			hold := must(lock.Acquire(ctx))
			value(t, "Status(all)", func() (coord.Status, error) { return admin.Status(ctx, "") })
			id := value(t, "Status", func() (coord.Status, error) { return admin.Status(ctx, "a") }).Lines[0].Contenders[0].ID
			t("AskToRelease", func() error { return admin.AskToRelease(ctx, id) })
			<-coord.AskedToRelease(hold)
			t("Evict", func() error { return admin.Evict(ctx, id) })
			<-hold.Context().Done()
			t("RaiseFloor", func() error { return admin.RaiseFloor(ctx, hold.Token()+1000) })
		})
	})
}
