package telemetry

import (
	"fmt"
	"slices"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/ehbaton/baton/internal/broker"
)

func TestASpanIsLinkedToEachSenderThatAnEventNames(t *testing.T) {
	parent := func(span int) string { return fmt.Sprintf("00-%032x-%016x-01", 9, span) }
	var events []*broker.Event
	for _, properties := range []map[string]any{
		{"traceparent": parent(1), "tracestate": "a=b", "Diagnostic-Id": parent(8)},
		{"traceparent": []byte(parent(2)), "tracestate": []byte("c=d")},
		{"Diagnostic-Id": parent(3)},
		{"traceparent": "garbage", "Diagnostic-Id": []byte(parent(4))},
		{"traceparent": parent(5), "tracestate": "\xff,,=="},
		{"traceparent": parent(0)},
		{"traceparent": 7, "Diagnostic-Id": "|4bf92f35.1."},
		{"traceparent": parent(6)[:40], "tracestate": "a=b"},
		nil,
	} {
		events = append(events, &broker.Event{})
		events[len(events)-1].Properties = properties
	}
	recorder := tracetest.NewSpanRecorder()
	_, end := NewTracer(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)), "ns", "hub", "group").Process(t.Context(), "0", events)
	end(nil)
	var links []string
	for _, link := range recorder.Ended()[0].Links() {
		links = append(links, fmt.Sprint(link.SpanContext.SpanID()[7], link.SpanContext.TraceState().String()))
	}
	if want := []string{"1a=b", "2c=d", "3", "4", "5"}; !slices.Equal(links, want) {
		t.Errorf("the links are %q, want %q", links, want)
	}
}
