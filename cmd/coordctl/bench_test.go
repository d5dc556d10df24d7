//go:build unix

package main

import (
	"fmt"
	"strings"
	"testing"
)

func benchmarkOnBoth(b *testing.B, run func(b *testing.B, freshURL func() string)) {
	b.Run("dev", func(b *testing.B) { run(b, freshDevURL) })
	b.Run("zookeeper", func(b *testing.B) { run(b, zooKeeper.Get(b).URL) })
}

// BenchmarkCommand times whole processes. --version is the cost of starting one.
func BenchmarkCommand(b *testing.B) {
	benchmarkOnBoth(b, func(b *testing.B, freshURL func() string) {
		for _, line := range []string{
			"--version", "lock a -- true", "lead a -- true", "status", "id a", "floor --at-least 1",
			"config get a", "config set a b", "config delete b", "config list", "config export", "config import a.env",
			"queue put q x", "queue take q", "queue work q -n 1 -- true", "queue stats q", "queue dead q", "queue redrive q",
			"service list", "service register s a:1 -- true",
		} {
			b.Run(line, func(b *testing.B) {
				s := newShell(b, freshURL())
				s.write("a.env", "a=b\n")
				s.ok("config", "import", "a.env")
				queue := s.put("item")
				for b.Loop() {
					s.ok(strings.Fields(line)...)
					b.StopTimer()
					if err := queue.Put(b.Context(), nil); err != nil {
						b.Fatal(err)
					}
					b.StartTimer()
				}
			})
		}
	})
}

func BenchmarkImport50000(b *testing.B) {
	var file strings.Builder
	for i := range 50_000 {
		if i%100 == 0 {
			fmt.Fprintf(&file, "service%d:\n", i/100)
		}
		fmt.Fprintf(&file, "  key%d: value %d\n", i, i)
	}
	benchmarkOnBoth(b, func(b *testing.B, freshURL func() string) {
		s := newShell(b, "")
		s.write("big.yaml", file.String())
		for b.Loop() {
			s.at(freshURL()).ok("config", "import", "big.yaml")
		}
	})
}
