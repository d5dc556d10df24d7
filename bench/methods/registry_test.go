package methods_test

import (
	"testing"

	"github.com/coordkit/coordkit/coord"
)

func BenchmarkRegistry(b *testing.B) {
	onEachWithValues(b, func(b *testing.B, c coord.Client, data []byte) {
		ctx, registry := b.Context(), c.Registry()
		inst := coord.Instance{Addr: "127.0.0.1:80", Meta: map[string]string{"data": string(data)}}
		loop(b, func(t timed) {
			listed := value(t, "Register", func() (coord.Registration, error) { return registry.Register(ctx, "a", inst) })
			t("Update", func() error { return listed.Update(ctx, inst) })
			expect(b, len(value(t, "Instances", func() ([]coord.Instance, error) { return registry.Instances(ctx, "a") })), 1)
			expect(b, len(value(t, "Watch", func() ([]coord.Instance, error) { return first(registry.Watch(ctx, "a")) })), 1)
			expect(b, len(value(t, "Services", func() ([]string, error) { return registry.Services(ctx) })), 1)
			t("Deregister", func() error { return listed.Deregister(ctx) })
		})
	})
}
