package methods_test

import (
	"testing"

	"github.com/coordkit/coordkit/coord"
)

func BenchmarkConfigKey(b *testing.B) {
	onEachWithValues(b, func(b *testing.B, c coord.Client, data []byte) {
		ctx, config := b.Context(), c.Config()
		hold := must(c.Lock("a").Acquire(ctx))
		loop(b, func(t timed) {
			set := func(name string, conds ...coord.Condition) int64 {
				return value(t, name, func() (int64, error) { return config.Set(ctx, "dir/key", data, conds...) })
			}
			set("Set(IfAbsent)", coord.IfAbsent())
			set("Set(IfVersion)", coord.IfVersion(set("Set")))
			version := set("Set(While)", coord.While(hold))
			expect(b, value(t, "Get", func() (coord.Entry, error) { return config.Get(ctx, "dir/key") }).Version, version)
			expect(b, value(t, "Watch", func() (coord.Event, error) { return first(config.Watch(ctx, "dir/key")) }).Version, version)
			t("Delete", func() error { return config.Delete(ctx, "dir/key") })
		})
	})
}

// BenchmarkConfigTree spreads the value over 100 keys.
func BenchmarkConfigTree(b *testing.B) {
	onEachWithValues(b, func(b *testing.B, c coord.Client, data []byte) {
		ctx, config := b.Context(), c.Config()
		var ops []coord.Op
		for _, name := range names(coord.MaxOps) {
			ops = append(ops, coord.SetOp("dir/"+name, data[:len(data)/coord.MaxOps]))
		}
		loop(b, func(t timed) {
			t("Apply", func() error { return config.Apply(ctx, ops...) })
			expect(b, len(value(t, "List", func() ([]coord.Entry, error) { return config.List(ctx, "dir") })), len(ops))
			expect(b, len(value(t, "WatchTree", func() ([]coord.Event, error) { return first(config.WatchTree(ctx, "dir")) })), len(ops))
		})
	})
}

// BenchmarkConfigChange times what is left to wait for after Set has returned.
func BenchmarkConfigChange(b *testing.B) {
	onEachWithValues(b, func(b *testing.B, c coord.Client, data []byte) {
		ctx, config := b.Context(), c.Config()
		nextEvent, nextBatch := follow(b, config.Watch(ctx, "key")), follow(b, config.WatchTree(ctx, "dir"))
		loop(b, func(t timed) {
			version := must(config.Set(ctx, "key", data))
			expect(b, value(t, "Watch", nextEvent).Version, version)
			version = must(config.Set(ctx, "dir/key", data))
			expect(b, value(t, "WatchTree", nextBatch)[0].Version, version)
		})
	})
}
