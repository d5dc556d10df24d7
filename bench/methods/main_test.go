// Package methods_test times every public method on each backend:
//
//	go test -bench . -benchtime 200ms ./bench/methods
//
// Methods that undo each other share a benchmark, which reports a time for each.
package methods_test

import (
	"context"
	"iter"
	"os"
	"testing"
	"time"

	"github.com/coordkit/coordkit/bench/internal/backends"
	"github.com/coordkit/coordkit/coord"
)

func TestMain(m *testing.M) { os.Exit(backends.Run(m)) }

func onEach(b *testing.B, fn func(*testing.B, coord.Client)) {
	backends.Each(b, func(b *testing.B, open backends.Open) { fn(b, open()) })
}

func onEachWithValues(b *testing.B, fn func(*testing.B, coord.Client, []byte)) {
	for _, size := range []struct {
		name  string
		bytes int
	}{{"100B", 100}, {"256KiB", 256 << 10}} {
		value := make([]byte, size.bytes)
		for i := range value {
			value[i] = 'a' + byte(i%26)
		}
		b.Run(size.name, func(b *testing.B) {
			onEach(b, func(b *testing.B, c coord.Client) { fn(b, c, value) })
		})
	}
}

// A timed runs one call under a name.
type timed func(name string, call func() error)

// loop repeats body, and reports the mean time of each name in it.
func loop(b *testing.B, body func(timed)) {
	b.ReportAllocs()
	spent, calls := map[string]time.Duration{}, map[string]int{}
	measure := func(name string, call func() error) {
		start := time.Now()
		err := call()
		spent[name] += time.Since(start)
		calls[name]++
		if err != nil {
			b.Fatalf("%s: %v", name, err)
		}
	}
	for b.Loop() {
		body(measure)
	}
	for name, total := range spent {
		b.ReportMetric(float64(total)/float64(calls[name]), "ns/"+name)
	}
}

// value times a call that has a result.
func value[T any](t timed, name string, call func() (T, error)) (result T) {
	t(name, func() (err error) {
		result, err = call()
		return err
	})
	return result
}

// must is for set-up.
func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func expect[T comparable](b *testing.B, got, want T) {
	if got != want {
		b.Helper()
		b.Fatalf("got %v, want %v", got, want)
	}
}

// first starts a watch and ends it after one item.
func first[T any](watch iter.Seq2[T, error]) (item T, err error) {
	for item, err = range watch {
		break
	}
	return item, err
}

// follow starts a watch, passes over its first item, and returns a way to await the next.
func follow[T any](b *testing.B, watch iter.Seq2[T, error]) func() (T, error) {
	pull, stop := iter.Pull2(watch)
	b.Cleanup(stop)
	next := func() (T, error) {
		item, err, _ := pull()
		return item, err
	}
	must(next())
	return next
}

func inParallel(b *testing.B, call func() error) {
	b.SetParallelism(8)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := call(); err != nil {
				b.Error(err)
			}
		}
	})
}

func nothing(context.Context, coord.Hold) error { return nil }
