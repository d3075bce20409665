package processor_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/ehbaton/baton/processor"
)

func TestEachHandlerCallHasASpanWithItsOutcome(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		recorder := tracetest.NewSpanRecorder()
		provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
		var seen journal
		handler := processor.BatchHandler(func(ctx context.Context, _ processor.Partition, _ []*event) error {
			switch seen.add(trace.SpanContextFromContext(ctx).SpanID().String()); len(seen.all()) {
			case 1:
				return fmt.Errorf("writing: %w", errSink)
			case 2:
				return mishaps["panic"]()
			case 3:
				return mishaps["Goexit"]()
			case 4:
				<-ctx.Done()
			}
			return ctx.Err()
		})
		a := w.create("a", processor.Options{TracerProvider: provider})
		a.launch(func(ctx context.Context) error {
			ctx, _ = provider.Tracer("program").Start(ctx, "main")
			return a.Process(ctx, handler, &processor.ProcessOptions{MaxBatchWait: time.Second, HandlerTimeout: time.Second})
		})
		pass(lease)
		spans := recorder.Ended()
		want(w, "spans", len(spans), 5)
		for i, span := range spans {
			failure := []string{"writing: the sink failed", "panic: oops", "runtime.Goexit was called, as by t.Fatal", "the call outlasted HandlerTimeout (1s): context deadline exceeded", ""}[i]
			want(w, "status", span.Status().Description, failure)
			want(w, "failed", span.Status().Code == codes.Error && len(span.Events()) == 1, failure != "")
			want(w, "the handler's span", seen.all()[i], span.SpanContext().SpanID().String())
			want(w, "has a parent", span.Parent().IsValid(), false)
			want(w, "name and kind", fmt.Sprint(span.Name(), " ", span.SpanKind()), "process Events consumer")
		}
		attributes := attribute.NewSet(spans[3].Attributes()...)
		want(w, "attributes", attributes.Encoded(attribute.DefaultEncoder()), "baton.sequence_number=0,error.type=timeout,messaging.batch.message_count=3,"+
			"messaging.consumer.group.name=$Default,messaging.destination.name=Events,messaging.destination.partition.id=0,"+
			"messaging.operation.name=process,messaging.operation.type=process,messaging.system=eventhubs,server.address=ns.example")
	})
}
