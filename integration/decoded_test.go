package integration

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
)

func TestAnEventThatIsNeitherKeptNorMarkedIsFreed(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 1})
	testrig.Check(t, s.emulator.Append("0", make([]byte, 1000)))
	w := s.newWorker("a", nil)
	go func() { _ = w.Run(t.Context()) }()
	client, err := w.NextPartitionClient(t.Context())
	testrig.Check(t, err)
	events, err := client.ReceiveEvents(t.Context(), 1)
	testrig.Check(t, err)
	body := weak.Make(&events[0].Body[0])
	testrig.Until(t, "the body is freed", func() bool {
		runtime.GC()
		return body.Value() == nil
	})
}

func TestEventsThatAreFarLargerOnceDecodedComeAFewAtATime(t *testing.T) {
	t.Parallel()
	const count, maps = 40, 2000 // each takes 10 KB, and 700 KB decoded
	for name, options := range map[string]processor.ProcessOptions{
		"at once": {}, "in a batch that fills": {MaxBatchWait: time.Minute}, "in a window": {Concurrency: 4},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, emulator.Options{Partitions: 1})
			for range count {
				testrig.Check(t, s.emulator.AppendEncoded("0", []byte(valueSection+compound(0xd0, maps, strings.Repeat("\xc1\x03\x02\x40\x40", maps)))))
			}
			w, batches := s.newWorker("a", []option{func(c *setup) { c.MemoryBudget = 1 << 20 }}), make(chan int, count)
			go func() {
				_ = w.Process(t.Context(), processor.BatchHandler(func(_ context.Context, _ processor.Partition, events []*azeventhubs.ReceivedEventData) error {
					time.Sleep(10 * time.Millisecond) // the buffer fills
					batches <- len(events)
					return nil
				}), &options)
			}()
			for got := 0; got < count; {
				size := testrig.Receive(t, "a batch", batches)
				if got += size; size > 2 {
					t.Fatalf("a batch has %d events", size)
				}
			}
		})
	}
}
