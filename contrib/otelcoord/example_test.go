package otelcoord_test

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/coordkit/coordkit/contrib/otelcoord"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
)

func ExampleWrap() {
	plain := coordtest.NewSim().NewClient("example") // or coordkit.Open
	spans := tracetest.NewSpanRecorder()
	client, err := otelcoord.Wrap(plain,
		otelcoord.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))),
		otelcoord.LabelNames("billing"), otelcoord.QueueDepth("invoices"))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	err = coord.WithLock(context.Background(), client.Lock("billing"), func(ctx context.Context, hold coord.Hold) error {
		return client.Queue("invoices").Put(ctx, []byte("March"), coord.While(hold))
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, span := range spans.Ended() {
		fmt.Println(span.Name())
	}
	// Output:
	// coordkit.lock.Acquire
	// coordkit.queue.Put
	// coordkit.lock.Release
}
