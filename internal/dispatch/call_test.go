package dispatch

import (
	"context"
	"testing"
	"time"

	"go.opentelemetry.io/otel/metric/noop"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/internal/timing"
)

// oneCall returns a worker's call of a handler that does nothing.
func oneCall(tb testing.TB, timeout time.Duration, tracer *telemetry.Tracer) func() {
	metrics, _ := telemetry.New(noop.Meter{})
	w := &worker[string]{ctx: context.Background(), tenure: open(tb, 0).Tenure, Config: &Config[string]{
		Options: Options[string]{HandlerTimeout: timeout}, Tracer: tracer, Metrics: metrics, Timings: timing.Default,
	}, handler: func(context.Context, string, []*broker.Event) error { return nil }}
	events := []*broker.Event{{}}
	return func() { _ = w.handle(events) }
}

func TestACallWithNoTimeoutAndNoTracerAllocatesNothing(t *testing.T) {
	if allocations := testing.AllocsPerRun(100, oneCall(t, 0, nil)); allocations > 0 {
		t.Errorf("a call makes %v allocations", allocations)
	}
}

func BenchmarkCall(b *testing.B) {
	metrics, _ := telemetry.New(noop.Meter{})
	for name, call := range map[string]func(){
		"metrics alone": func() { metrics.Handled(metrics.Now(), nil) },
		"plain":         oneCall(b, 0, nil),
		"timeout":       oneCall(b, time.Minute, nil),
		"traced":        oneCall(b, 0, telemetry.NewTracer(sdktrace.NewTracerProvider(), "ns", "hub", "group")),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				call()
			}
		})
	}
}
