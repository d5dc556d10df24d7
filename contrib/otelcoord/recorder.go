package otelcoord

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/coordkit/coordkit/coord"
)

const (
	recipeKey    = attribute.Key("coordkit.recipe")
	operationKey = attribute.Key("coordkit.operation")
	outcomeKey   = attribute.Key("coordkit.outcome")
	nameKey      = attribute.Key("coordkit.name")
	spaceKey     = attribute.Key("coordkit.space")
	tokenKey     = attribute.Key("coordkit.token")
	stateKey     = attribute.Key("coordkit.state")
)

type recorder struct {
	tracer              trace.Tracer
	calls, waits, holds metric.Float64Histogram
	losses              metric.Int64Counter
	labelled            map[string]bool
}

func newRecorder(tracer trace.Tracer, meter metric.Meter, labels []string) (*recorder, error) {
	var errs []error
	seconds := func(name, description string) metric.Float64Histogram {
		histogram, err := meter.Float64Histogram(name, metric.WithDescription(description), metric.WithUnit("s"),
			metric.WithExplicitBucketBoundaries(.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 3600))
		errs = append(errs, err)
		return histogram
	}
	losses, err := meter.Int64Counter("coordkit.losses", metric.WithDescription("Holds and deliveries that were lost."), metric.WithUnit("{loss}"))
	r := &recorder{
		tracer:   tracer,
		calls:    seconds("coordkit.call.duration", "Time in calls that wait only for the store."),
		waits:    seconds("coordkit.wait.duration", "Time spent waiting for a Hold or an item."),
		holds:    seconds("coordkit.hold.duration", "Time from getting a Hold or an item to its end."),
		losses:   losses,
		labelled: map[string]bool{},
	}
	for _, name := range labels {
		r.labelled[name] = true
	}
	return r, errors.Join(append(errs, err)...)
}

// A subject is what a call is about.
type subject struct {
	*recorder
	recipe, space, name string
}

func (s subject) named(name string) subject {
	s.name = name
	return s
}

func (s subject) labels(more ...attribute.KeyValue) metric.MeasurementOption {
	labels := append(append(make([]attribute.KeyValue, 0, 4), more...), recipeKey.String(s.recipe))
	if s.space == "" && s.labelled[s.name] {
		labels = append(labels, nameKey.String(s.name))
	}
	return metric.WithAttributeSet(attribute.NewSet(labels...))
}

// measure makes a span of fn, and puts its time in a histogram.
func measure[T any](ctx context.Context, s subject, in metric.Float64Histogram, operation string, fn func(context.Context) (T, error)) (T, error) {
	ctx, span := s.tracer.Start(ctx, "coordkit."+s.recipe+"."+operation, trace.WithSpanKind(trace.SpanKindClient))
	defer span.End()
	began := time.Now()
	value, err := fn(ctx)
	outcome, failed := outcomeOf(err)
	if in.Enabled(ctx) {
		in.Record(ctx, time.Since(began).Seconds(), s.labels(operationKey.String(operation), outcomeKey.String(outcome)))
	}
	if span.IsRecording() {
		span.SetAttributes(outcomeKey.String(outcome), text(nameKey, s.name))
		if s.space != "" {
			span.SetAttributes(text(spaceKey, s.space[1:]))
		}
		if failed {
			span.SetStatus(codes.Error, err.Error())
		}
	}
	return value, err
}

// text keeps a bad name from making an exporter drop its whole batch.
func text(key attribute.Key, name string) attribute.KeyValue {
	return key.String(strings.ToValidUTF8(name[:min(len(name), coord.MaxName)], "\ufffd"))
}

func call[T any](ctx context.Context, s subject, operation string, fn func(context.Context) (T, error)) (T, error) {
	return measure(ctx, s, s.calls, operation, fn)
}

func (s subject) do(ctx context.Context, operation string, fn func(context.Context) error) error {
	_, err := call(ctx, s, operation, func(ctx context.Context) (struct{}, error) { return struct{}{}, fn(ctx) })
	return err
}

// outcomes begins with the error that wraps others. Some errors are answers, not failures.
var outcomes = []struct {
	err    error
	name   string
	failed bool
}{
	{coord.ErrUnknownOutcome, "unknown", true},
	{coord.ErrHeld, "held", false},
	{coord.ErrNotFound, "not_found", false},
	{coord.ErrConflict, "conflict", false},
	{coord.ErrLost, "lost", true},
	{coord.ErrReleased, "released", true},
	{coord.ErrSuperseded, "superseded", true},
	{coord.ErrInvalid, "invalid", true},
	{coord.ErrDenied, "denied", true},
	{coord.ErrClosed, "closed", true},
	{context.Canceled, "canceled", false},
	{context.DeadlineExceeded, "timeout", true},
}

func outcomeOf(err error) (name string, failed bool) {
	if err == nil {
		return "ok", false
	}
	for _, outcome := range outcomes {
		if errors.Is(err, outcome.err) {
			return outcome.name, outcome.failed
		}
	}
	return "error", true
}
