package telemetry

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/ehbaton/baton/internal/broker"
)

// Tracer makes spans by OpenTelemetry's messaging conventions.
type Tracer struct {
	tracer trace.Tracer
	hub    string
	base   trace.SpanStartOption
}

// NewTracer returns nil for a nil provider.
func NewTracer(provider trace.TracerProvider, namespace, hub, group string) *Tracer {
	if provider == nil {
		return nil
	}
	if host, _, err := net.SplitHostPort(namespace); err == nil {
		namespace = host
	}
	return &Tracer{tracer: provider.Tracer("github.com/ehbaton/baton"), hub: hub, base: trace.WithAttributes(
		attribute.String("messaging.system", "eventhubs"),
		attribute.String("messaging.operation.name", "process"),
		attribute.String("messaging.operation.type", "process"),
		attribute.String("messaging.destination.name", hub),
		attribute.String("messaging.consumer.group.name", group),
		attribute.String("server.address", namespace),
	)}
}

// Process starts the span of one handler call. It is a root, since a span in ctx
// would be the program's own, and would gather weeks of calls in one trace.
func (t *Tracer) Process(ctx context.Context, partition string, events []*broker.Event) (_ context.Context, end func(error)) {
	var links []trace.Link
	for _, event := range events {
		if sender := senderOf(event.Properties); sender.IsValid() {
			links = append(links, trace.Link{SpanContext: sender})
		}
	}
	return t.start(ctx, "process ", partition, events[0].SequenceNumber, int64(len(events)), links)
}

// Flush starts the span of a sink's flush of some events.
func (t *Tracer) Flush(ctx context.Context, partition string, first, count int64) (_ context.Context, end func(error)) {
	return t.start(ctx, "flush ", partition, first, count, nil)
}

func (t *Tracer) start(ctx context.Context, verb, partition string, first, count int64, links []trace.Link) (_ context.Context, end func(error)) {
	ctx, span := t.tracer.Start(ctx, verb+t.hub, t.base, trace.WithNewRoot(), trace.WithSpanKind(trace.SpanKindConsumer), trace.WithLinks(links...), trace.WithAttributes(
		attribute.String("messaging.destination.partition.id", partition),
		attribute.Int64("messaging.batch.message_count", count),
		attribute.Int64("baton.sequence_number", first),
	))
	return ctx, func(err error) {
		if err != nil {
			summary, _, _ := strings.Cut(err.Error(), "\n")
			span.RecordError(err)
			span.SetStatus(codes.Error, summary)
			span.SetAttributes(attribute.String("error.type", errorType(err)))
		}
		span.End()
	}
}

// errorType looks through wrappers, whose types say nothing.
func errorType(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "timeout"
	}
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		err = inner
	}
	return fmt.Sprintf("%T", err)
}

// senderOf returns the span that sent an event, which is invalid if none is named.
// The SDK for JavaScript writes only Diagnostic-Id.
func senderOf(properties map[string]any) trace.SpanContext {
	for _, name := range []string{"traceparent", "Diagnostic-Id"} {
		if parent := broker.Text(properties[name]); parent != "" {
			carrier := propagation.MapCarrier{"traceparent": parent, "tracestate": broker.Text(properties["tracestate"])}
			if sender := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier)); sender.IsValid() {
				return sender
			}
		}
	}
	return trace.SpanContext{}
}
