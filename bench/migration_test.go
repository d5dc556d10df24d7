package main

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/bench/internal/backends"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/migrate"
	"github.com/coordkit/coordkit/testserver"
)

// BenchmarkMigration times what each phase adds to a call, and the move of a large
// root with its pause:
//
//	go test ./bench -run '^$' -bench 'Migration/.*/phase'
//	go test ./bench -run '^$' -bench 'Migration/.*/move' -benchtime 1x -timeout 30m
func BenchmarkMigration(b *testing.B) {
	start := func(kind testserver.Kind) *testserver.Server {
		return testserver.New(b, kind, backends.Options(kind)...)
	}
	zooKeeper, etcd := start(testserver.ZooKeeper), start(testserver.Etcd)
	for _, way := range [][2]*testserver.Server{{zooKeeper, etcd}, {etcd, zooKeeper}} {
		b.Run(fmt.Sprintf("%v-to-%v", way[0].Kind(), way[1].Kind()), func(b *testing.B) {
			b.Run("phase", func(b *testing.B) { timePhases(b, way[0].URL(), way[1].URL()) })
			b.Run("move", func(b *testing.B) {
				for range b.N {
					timeMove(b, way[0].URL(), way[1].URL())
				}
			})
		})
	}
}

func migrationURL(from, to string) string {
	return "migrate://?from=" + url.QueryEscape(from) + "&to=" + url.QueryEscape(to)
}

var migratedCalls = []struct {
	name string
	call func(context.Context, coord.Client) error
}{
	{"lock", func(ctx context.Context, c coord.Client) error {
		return coord.WithLock(ctx, c.Lock("l"), func(context.Context, coord.Hold) error { return nil })
	}},
	{"set", func(ctx context.Context, c coord.Client) error {
		_, err := c.Config().Set(ctx, "k", []byte("value"))
		return err
	}},
	{"put-take-ack", func(ctx context.Context, c coord.Client) error {
		queue := c.Queue("busy")
		if err := queue.Put(ctx, []byte("item")); err != nil {
			return err
		}
		d, err := queue.Take(ctx)
		if err != nil {
			return err
		}
		return d.Ack(ctx)
	}},
}

func timePhases(b *testing.B, from, to string) {
	timeCalls := func(name, url string) {
		c, err := coordkit.Open(b.Context(), url)
		require.NoError(b, err)
		defer c.Close()
		for _, timing := range migratedCalls {
			b.Run(name+"/"+timing.name, func(b *testing.B) {
				for b.Loop() {
					require.NoError(b, timing.call(b.Context(), c))
				}
			})
		}
	}
	timeCalls("plain-source", from)
	for _, phase := range []migrate.Phase{migrate.Old, migrate.Both, migrate.Switched, migrate.New} {
		timeStep(b, migrationURL(from, to), migrate.AdvanceOptions{To: phase})
		timeCalls(string(phase), migrationURL(from, to))
	}
	timeCalls("plain-destination", to)
}

// timeStep uses a new Operator, as each run of coordctl does.
func timeStep(b *testing.B, url string, opts migrate.AdvanceOptions) time.Duration {
	began := time.Now()
	operator, err := coordkit.Operate(b.Context(), url)
	require.NoError(b, err)
	defer operator.Close()
	_, err = operator.Advance(b.Context(), opts)
	require.NoError(b, err)
	return time.Since(began)
}

const movedKeys, movedItems, movedBytes = 50_000, 100_000, 100

// timeMove reports the longest seal, and the longest that a caller waited for any
// of about a hundred calls a second.
func timeMove(b *testing.B, from, to string) {
	url := migrationURL(from, to)
	c, err := coordkit.Open(b.Context(), url)
	require.NoError(b, err)
	defer c.Close()
	fillForMove(b, c)

	var pauses []time.Duration
	var slowest time.Duration
	stop, stopped := make(chan struct{}), make(chan error, 1)
	go func() { stopped <- loadLightly(b.Context(), c, stop, &slowest) }()
	for _, phase := range []migrate.Phase{migrate.Both, migrate.Switched, migrate.New} {
		took := timeStep(b, url, migrate.AdvanceOptions{To: phase, Progress: func(p migrate.Progress) {
			if p.Pause > 0 {
				pauses = append(pauses, p.Pause)
			}
		}})
		b.ReportMetric(took.Seconds(), "s-to-"+string(phase))
	}
	close(stop)
	require.NoError(b, <-stopped)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(pauses)), "seals")
	b.ReportMetric(slices.Max(pauses).Seconds()*1000, "ms-pause")
	b.ReportMetric(slowest.Seconds()*1000, "ms-slowest-call")

	entries, err := c.Config().List(b.Context(), "bulk")
	require.NoError(b, err)
	stats, err := c.Queue("bulk").Stats(b.Context())
	require.NoError(b, err)
	require.Equal(b, []int{movedKeys, movedItems}, []int{len(entries), stats.Ready})
}

func fillForMove(b *testing.B, c coord.Client) {
	value := make([]byte, movedBytes)
	for first := 0; first < movedKeys; first += coord.MaxOps {
		ops := make([]coord.Op, coord.MaxOps)
		for i := range ops {
			ops[i] = coord.SetOp("bulk/"+strconv.Itoa(first/1000)+"/"+strconv.Itoa(first+i), value)
		}
		require.NoError(b, c.Config().Apply(b.Context(), ops...))
	}
	_, err := c.Queue("bulk").PutAll(b.Context(), slices.Repeat([][]byte{value}, movedItems))
	require.NoError(b, err)
}

func loadLightly(ctx context.Context, c coord.Client, stop <-chan struct{}, slowest *time.Duration) error {
	for turn := 0; ; turn++ {
		select {
		case <-stop:
			return nil
		case <-time.After(10 * time.Millisecond):
		}
		began := time.Now()
		if err := migratedCalls[turn%len(migratedCalls)].call(ctx, c); err != nil {
			return err
		}
		*slowest = max(*slowest, time.Since(began))
	}
}
