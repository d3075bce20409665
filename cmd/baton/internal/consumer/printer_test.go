package consumer

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// steady is a partition that goes on delivering.
type steady struct{}

func (steady) PartitionID() string                          { return "0" }
func (steady) MarkProcessed(*azeventhubs.ReceivedEventData) {}
func (steady) delivering() bool                             { return true }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// Other partitions' events can reach the printer before the processor has stopped.
func TestAPrinterWritesNothingAfterItsLimitOrAFailure(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ limit, room int }{{limit: 2, room: 9}, {limit: 9, room: 2}} {
		disk := &testrig.FullDisk{Room: c.room}
		out := newPrinter(disk, int64(c.limit), false)
		events := slices.Repeat([]*azeventhubs.ReceivedEventData{{}}, 3)
		for _, want := range []int{2, 0} {
			if written := out.print(t.Context(), steady{}, events).events; written != want {
				t.Errorf("%+v: %d events count as written, want %d", c, written, want)
			}
		}
		if lines := strings.Count(disk.String(), "\n"); lines != 2 {
			t.Errorf("%+v: %d lines were written", c, lines)
		}
	}
}

func TestOnlyATerminalGetsInvisibleCharactersSpelledOut(t *testing.T) {
	t.Parallel()
	event := &azeventhubs.ReceivedEventData{EventData: azeventhubs.EventData{Body: []byte("é\u202e")}}
	for terminal, want := range map[bool]string{true: `"é\u202e"}`, false: "\"é\u202e\"}"} {
		var lines strings.Builder
		out := newPrinter(&lines, 1, terminal)
		out.print(t.Context(), steady{}, []*azeventhubs.ReceivedEventData{event})
		if !strings.HasSuffix(lines.String(), want+"\n") {
			t.Errorf("got %q, want it to end in %q", &lines, want)
		}
	}
}

func TestAPartitionThatWaitedBehindASlowReaderWritesOneLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events := slices.Repeat([]*azeventhubs.ReceivedEventData{{}}, 10)
		var reports atomic.Int32
		out := newPrinter(writerFunc(func(p []byte) (int, error) {
			time.Sleep(2 * blockedAfter)
			return len(p), nil
		}), 100, false)
		out.watch(t.Context(), func() { reports.Add(1) })
		first := make(chan int)
		go func() { first <- out.print(t.Context(), steady{}, events).events }()
		synctest.Wait()
		second := out.print(t.Context(), steady{}, events).events
		if first := <-first; first != 10 || second != 1 || reports.Load() != 2 {
			t.Errorf("the writes had %d and %d lines, and %d were reported as blocked", first, second, reports.Load())
		}
	})
}
