package koanfcoord_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"testing"
	"testing/synctest"
	"time"

	"github.com/knadh/koanf/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/contrib/koanfcoord"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
)

// inSim gives test a client that reads, and another's config to write to.
func inSim(t *testing.T, test func(t *testing.T, reader *coordtest.SimClient, apply func(...coord.Op))) {
	synctest.Test(t, func(t *testing.T) {
		sim := coordtest.NewSim()
		defer sim.Close()
		writer := sim.NewClient("writer").Config()
		test(t, sim.NewClient("reader"), func(ops ...coord.Op) { require.NoError(t, writer.Apply(t.Context(), ops...)) })
	})
}

func set(key, value string) coord.Op { return coord.SetOp(key, []byte(value)) }

func load(provider koanf.Provider, parser koanf.Parser) (map[string]any, error) {
	k := koanf.New(".")
	err := k.Load(provider, parser)
	return k.All(), err
}

// reloads returns a function that loads the watch's next state.
func reloads(t *testing.T, watch iter.Seq2[koanf.Provider, error], parser koanf.Parser) func() (map[string]any, error) {
	next, stop := iter.Pull2(watch)
	t.Cleanup(stop)
	return func() (map[string]any, error) {
		provider, err, _ := next()
		if err != nil {
			return nil, err
		}
		return load(provider, parser)
	}
}

func expect(t *testing.T, next func() (map[string]any, error), want map[string]any) {
	t.Helper()
	got, err := next()
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestATreeUnmarshals(t *testing.T) {
	inSim(t, func(t *testing.T, reader *coordtest.SimClient, apply func(...coord.Op)) {
		apply(set("app/db/port", "5432"), set("app/db/timeout", "3s"), set("app/debug", "true"), set("app", "no"), set("apple/debug", "no"))
		type settings struct {
			Debug bool
			DB    struct {
				Port    int
				Timeout time.Duration
			}
		}
		want := settings{Debug: true}
		want.DB.Port, want.DB.Timeout = 5432, 3*time.Second
		var got settings
		k := koanf.New(".")
		require.NoError(t, k.Load(koanfcoord.Tree(reader.Config(), "/app/"), nil))
		require.NoError(t, k.Unmarshal("", &got))
		assert.Equal(t, want, got)
		assert.Equal(t, []string{"db.port", "db.timeout", "debug"}, k.Keys())

		_, err := load(koanfcoord.Tree(reader.Config(), ""), nil)
		assert.ErrorContains(t, err, `a value at "app"`)
		_, err = load(koanfcoord.Tree(reader.Config(), "app"), jsonParser{})
		assert.ErrorContains(t, err, "nil parser")
		reader.Cut()
		_, err = load(koanfcoord.Tree(reader.Config(), "app"), nil)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestATreeReloads(t *testing.T) {
	inSim(t, func(t *testing.T, reader *coordtest.SimClient, apply func(...coord.Op)) {
		next := reloads(t, koanfcoord.Tree(reader.Config(), "").Watch(t.Context()), nil)
		expect(t, next, map[string]any{})
		apply(set("db/host", "a"), set("db/port", "1"))
		expect(t, next, map[string]any{"db.host": "a", "db.port": "1"})

		apply(set("db", "a mistake"))
		_, err := next()
		assert.ErrorIs(t, err, coord.ErrInvalid)

		reader.Cut()
		apply(coord.DeleteOp("db"), coord.DeleteOp("db/port"), set("db/host", ""))
		time.Sleep(time.Minute)
		reader.Heal()
		expect(t, next, map[string]any{"db.host": ""})

		require.NoError(t, reader.Close())
		_, err = next()
		assert.ErrorIs(t, err, coord.ErrClosed)
	})
}

type jsonParser struct{ koanf.Parser }

func (jsonParser) Unmarshal(text []byte) (values map[string]any, err error) {
	err = json.Unmarshal(text, &values)
	return values, err
}

func TestADocumentLoadsAndReloads(t *testing.T) {
	inSim(t, func(t *testing.T, reader *coordtest.SimClient, apply func(...coord.Op)) {
		provider := koanfcoord.Document(reader.Config(), "app.json")
		now := func() (map[string]any, error) { return load(provider, jsonParser{}) }
		next := reloads(t, provider.Watch(t.Context()), jsonParser{})
		for _, read := range []func() (map[string]any, error){now, next} {
			_, err := read()
			assert.ErrorIs(t, err, coord.ErrNotFound)
		}
		apply(set("app.json", `{"db": {"host": "a"}}`))
		expect(t, now, map[string]any{"db.host": "a"})
		expect(t, next, map[string]any{"db.host": "a"})
		_, err := load(provider, nil)
		assert.ErrorContains(t, err, "with a parser")
	})
}

// BenchmarkReload is from a change to one of 1,000 keys until a new Koanf has it.
func BenchmarkReload(b *testing.B) {
	client := coordtest.NewSim().NewClient("bench")
	defer client.Close()
	for i := range 1000 {
		require.NoError(b, client.Config().Apply(b.Context(), set(fmt.Sprintf("%d/%d", i/10, i), "value")))
	}
	next, stop := iter.Pull2(koanfcoord.Tree(client.Config(), "").Watch(b.Context()))
	defer stop()
	_, err, _ := next()
	require.NoError(b, err)
	for b.Loop() {
		require.NoError(b, client.Config().Apply(b.Context(), set("0/0", "changed")))
		state, err, _ := next()
		require.NoError(b, err)
		require.NoError(b, koanf.New(".").Load(state, nil))
	}
}
