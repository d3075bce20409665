package processor_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/processor"
)

type fieldErrors []string

func (f fieldErrors) Error() string { return strings.Join(f, ",") }

func TestDeadLetterMayWrapACauseThatCannotBeCompared(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 1)
		a := w.create("a", processor.Options{})
		a.process(processor.EventHandler(func(context.Context, processor.Partition, *event) error {
			return processor.Permanent(fieldErrors{"bad"})
		}), &processor.ProcessOptions{DeadLetterIf: anyFailure, DeadLetter: func(_ context.Context, _ processor.Partition, _ *event, cause error) error {
			return fmt.Errorf("the queue is down, for %w", cause)
		}})
		pass(10 * time.Second)
		if status := fmt.Sprintf("%+v", a.partition(0)); !strings.Contains(status, "the queue is down, for bad") {
			t.Errorf("the status lacks DeadLetter's error: %s", status)
		}
	})
}
