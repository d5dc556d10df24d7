package otelcoord_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/backend/memory"
	"github.com/coordkit/coordkit/contrib/otelcoord"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
)

func recording() []otelcoord.Option {
	return []otelcoord.Option{
		otelcoord.WithTracerProvider(sdktrace.NewTracerProvider()),
		otelcoord.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))),
	}
}

func TestTheWrapperKeepsTheContract(t *testing.T) {
	coordtest.RunSynctest(t, func() coordtest.Target {
		store := memory.New()
		plain := coordtest.ForStore(store, "", func() (backend.Store, coordtest.Network, error) {
			wire := store.NewWire()
			return wire, wire, nil
		})
		wrapped := plain
		wrapped.Open = func(ctx context.Context, spec coordtest.ClientSpec) (coord.Client, error) {
			client, err := plain.Open(ctx, spec)
			if err != nil {
				return nil, err
			}
			return otelcoord.Wrap(client, recording()...)
		}
		wrapped.OpenFaulty = func(ctx context.Context, spec coordtest.ClientSpec) (coord.Client, coordtest.Network, error) {
			client, network, err := plain.OpenFaulty(ctx, spec)
			if err == nil {
				client, err = otelcoord.Wrap(client, recording()...)
			}
			return client, network, err
		}
		return wrapped
	})
}

// A rig is a wrapped client in a bubble, where times are exact.
type rig struct {
	coord.Client
	sim    *coordtest.Sim
	plain  *coordtest.SimClient
	spans  *tracetest.SpanRecorder
	traces *sdktrace.TracerProvider
	reader *sdkmetric.ManualReader
}

func inRig(t *testing.T, test func(*testing.T, context.Context, rig), opts ...otelcoord.Option) {
	synctest.Test(t, func(t *testing.T) {
		r := rig{sim: coordtest.NewSim(), spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
		defer r.sim.Close()
		r.plain, r.traces = r.sim.NewClient("wrapped"), sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(r.spans))
		r.Client = must(otelcoord.Wrap(r.plain, append(opts,
			otelcoord.WithTracerProvider(r.traces), otelcoord.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader))))...))
		test(t, t.Context(), r)
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// series maps the label values of each series of a metric to its figures.
func (r rig) series(t *testing.T, name string) map[string]string {
	synctest.Wait()
	var collected metricdata.ResourceMetrics
	require.NoError(t, r.reader.Collect(t.Context(), &collected))
	all := map[string]string{}
	add := func(labels attribute.Set, figures string) {
		var values []string
		for _, label := range labels.ToSlice() {
			values = append(values, label.Value.AsString())
		}
		all[strings.Join(values, " ")] = figures
	}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		if m.Name != "coordkit."+name {
			continue
		}
		var numbers []metricdata.DataPoint[int64]
		switch data := m.Data.(type) {
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				add(point.Attributes, fmt.Sprintf("%d in %.0fs", point.Count, point.Sum))
			}
		case metricdata.Sum[int64]:
			numbers = data.DataPoints
		case metricdata.Gauge[int64]:
			numbers = data.DataPoints
		}
		for _, point := range numbers {
			add(point.Attributes, fmt.Sprint(point.Value))
		}
	}
	return all
}

func TestWaitAndHoldTimes(t *testing.T) {
	inRig(t, func(t *testing.T, ctx context.Context, r rig) {
		rivals := must(r.sim.NewClient("rival").Lock("l").Acquire(ctx))
		time.AfterFunc(3*time.Second, func() { _ = rivals.Release(ctx) })
		hold := must(r.Lock("l").Acquire(ctx))
		place := must(r.TurnQueue("t").Join(ctx))
		assert.Same(t, must(place.Wait(ctx)), must(place.Wait(ctx)))
		must(r.Election("e").Campaign(ctx, "me"))
		time.Sleep(5 * time.Second)
		require.NoError(t, hold.Release(ctx))
		require.NoError(t, hold.Release(ctx))
		require.NoError(t, place.Leave(ctx))
		require.NoError(t, r.Close())

		assert.Equal(t, map[string]string{"l Acquire ok lock": "1 in 3s", "Wait ok turn": "2 in 0s", "Campaign ok election": "1 in 0s"}, r.series(t, "wait.duration"))
		assert.Equal(t, map[string]string{"l released lock": "1 in 5s", "released turn": "1 in 5s", "closed election": "1 in 5s"}, r.series(t, "hold.duration"))
		assert.Empty(t, r.series(t, "losses"))
	}, otelcoord.LabelNames("l"))
}

func TestEachLossCountsOnce(t *testing.T) {
	inRig(t, func(t *testing.T, ctx context.Context, r rig) {
		queue := r.Queue("q")
		must(queue.PutAll(ctx, make([][]byte, 4)))
		released, lost := must(r.Lock("a").Acquire(ctx)), must(queue.TakeUpTo(ctx, 3))
		must(r.Lock("never released").Acquire(ctx))
		lost[0].Context()
		r.plain.Expire()
		assert.Equal(t, map[string]string{"lock": "2", "queue": "1"}, r.series(t, "losses"))

		assert.ErrorIs(t, released.Release(ctx), coord.ErrLost)
		assert.ErrorIs(t, lost[1].Ack(ctx), coord.ErrLost)
		assert.ErrorIs(t, queue.AckAll(ctx, append(lost, must(queue.Take(ctx)))), coord.ErrLost)
		assert.Equal(t, map[string]string{"lost lock": "2 in 0s", "lost queue": "3 in 0s", "released queue": "1 in 0s"}, r.series(t, "hold.duration"))
		assert.Equal(t, map[string]string{"lock": "2", "queue": "3"}, r.series(t, "losses"))
	})
}

func TestQueueDepth(t *testing.T) {
	inRig(t, func(t *testing.T, ctx context.Context, r rig) {
		queue := r.Queue("q")
		must(queue.PutAll(ctx, make([][]byte, 7)))
		must(queue.PutAll(ctx, make([][]byte, 3), coord.Delay(time.Hour)))
		require.NoError(t, must(queue.TakeUpTo(ctx, 3))[0].Nack(ctx, coord.Bury("bad")))
		require.NoError(t, r.Space("s").Close())
		assert.Equal(t, map[string]string{"q ready": "4", "q taken": "2", "q delayed": "3", "q dead": "1"}, r.series(t, "queue.depth"))

		r.plain.Cut()
		assert.Empty(t, r.series(t, "queue.depth"), "an unknown depth is not zero")
		assert.NotEmpty(t, r.series(t, "call.duration"))
	}, otelcoord.QueueDepth("q"))
}

func TestNamesMakeNoSeries(t *testing.T) {
	inRig(t, func(t *testing.T, ctx context.Context, r rig) {
		for i := range 50 {
			name := fmt.Sprint(i)
			must(r.Lock(name).TryAcquire(ctx))
			must(r.Space(name).Space(name).Lock("7").TryAcquire(ctx))
			must(r.Config().Set(ctx, "key"+name, nil))
		}
		assert.Equal(t, map[string]string{"TryAcquire ok lock": "99 in 0s", "7 TryAcquire ok lock": "1 in 0s", "Set ok config": "50 in 0s"}, r.series(t, "call.duration"))
	}, otelcoord.LabelNames("7"))
}

func TestWrappedValuesWorkWithThePlainClient(t *testing.T) {
	inRig(t, func(t *testing.T, ctx context.Context, r rig) {
		hold := must(r.Lock("l").Acquire(ctx))
		require.NoError(t, r.plain.Queue("q").Put(ctx, nil, coord.While(hold)))
		require.NoError(t, r.plain.Queue("q").AckAll(ctx, must(r.Queue("q").TakeUpTo(ctx, 1))))
		assert.Equal(t, map[string]string{"released queue": "1 in 0s"}, r.series(t, "hold.duration"))

		require.NoError(t, r.plain.Admin().AskToRelease(ctx, must(r.Lock("l").Contenders(ctx))[0].ID))
		select {
		case <-coord.AskedToRelease(hold):
		case <-time.After(time.Minute):
			t.Error("the holder was not asked")
		}
	})
}

func TestSpans(t *testing.T) {
	inRig(t, func(t *testing.T, ctx context.Context, r rig) {
		ctx, parent := r.traces.Tracer("test").Start(ctx, "parent")
		lock := r.Space("a").Space("b").Lock("l")
		hold := must(lock.Acquire(ctx))
		_, held := lock.TryAcquire(ctx)
		require.ErrorIs(t, held, coord.ErrHeld)
		_, invalid := r.Lock("\xff").Acquire(ctx)

		spans := r.spans.Ended()
		require.Len(t, spans, 3)
		assert.Equal(t, parent.SpanContext(), spans[0].Parent())
		assert.ElementsMatch(t, []attribute.KeyValue{
			attribute.String("coordkit.name", "l"), attribute.String("coordkit.space", "a/b"),
			attribute.String("coordkit.outcome", "ok"), attribute.Int64("coordkit.token", hold.Token()),
		}, spans[0].Attributes())
		assert.Equal(t, codes.Unset, spans[1].Status().Code, "ErrHeld is an answer")
		assert.Equal(t, sdktrace.Status{Code: codes.Error, Description: invalid.Error()}, spans[2].Status())
		assert.Contains(t, spans[2].Attributes(), attribute.String("coordkit.name", "\ufffd"))
	})
}

func BenchmarkAcquireRelease(b *testing.B) {
	sim := coordtest.NewSim()
	defer sim.Close()
	plain := sim.NewClient("bench")
	for name, client := range map[string]coord.Client{"plain": plain, "no SDK": must(otelcoord.Wrap(plain)), "SDK": must(otelcoord.Wrap(plain, recording()...))} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for lock := client.Lock("l"); b.Loop(); {
				require.NoError(b, must(lock.Acquire(b.Context())).Release(b.Context()))
			}
		})
	}
}
