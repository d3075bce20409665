package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"
	"go.uber.org/zap"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/processor"
)

var positionFields = regexp.MustCompile(`"partition":.*?"enqueued":"[^"]*",`)

// contents returns the next n lines, without their positions.
func (w *world) contents(n int) string {
	w.t.Helper()
	return positionFields.ReplaceAllString(w.run("consume", "--max-events", fmt.Sprint(n)).succeeds().out.String(), "")
}

func TestWhatConsumeWritesIsSentAgainAsTheSameEvents(t *testing.T) {
	t.Parallel()
	from, to := newWorld(t, emulator.Options{Partitions: 1}), newWorld(t, emulator.Options{Partitions: 1})
	must(t, from.AppendEvents("0",
		emulator.Event{Key: "a", Body: []byte{0xFF}, Properties: map[string]any{"big": int64(math.MaxInt64), "n": int32(1), "id": amqp.UUID{1}}},
		emulator.Event{Annotations: map[string]any{"x-opt-kafka-key": []byte("order-7")}, Properties: map[string]any{"h": []byte("v")}},
		emulator.Event{Key: "b", Annotations: map[string]any{"iothub-connection-device-id": "pump-1", "iothub-enqueuedtime": time.UnixMilli(1)}},
		emulator.Event{Key: "a"}))
	producer, err := azeventhubs.NewProducerClientFromConnectionString(from.ConnectionString(), from.HubName(), nil)
	must(t, err)
	defer func() { must(t, producer.Close(t.Context())) }()
	batch, err := producer.NewEventDataBatch(t.Context(), nil)
	must(t, err)
	must(t, batch.AddEventData(&azeventhubs.EventData{MessageID: new("m"), CorrelationID: uint64(7), ContentType: new("text/plain")}, nil))
	for _, body := range []azeventhubs.AMQPAnnotatedMessageBody{{}, {Value: map[string]any{"n": 1.0}}, {Data: [][]byte{{1}, {2}}}, {Sequence: [][]any{{"a"}, {}}}} {
		must(t, batch.AddAMQPAnnotatedMessage(&azeventhubs.AMQPAnnotatedMessage{
			Body: body, Header: &azeventhubs.AMQPAnnotatedMessageHeader{TTL: time.Hour}, Footer: map[any]any{"sum": int16(3)},
			Properties: &azeventhubs.AMQPAnnotatedMessageProperties{Subject: new("s")},
		}, nil))
	}
	must(t, producer.SendEventDataBatch(t.Context(), batch, nil))

	saved := from.run("consume", "--max-events", "9").succeeds().out.String()
	contains(t, saved, `"kafka_key":"order-7"`, `"device_id":"pump-1"`, `"message_id":"m","correlation_id":7,"content_type":"text/plain"`, `"big":9223372036854775807`)
	contains(t, to.pipe(saved, "send", "--format", "json").succeeds().log.String(), "sent 9 events")
	if got, want := to.contents(9), positionFields.ReplaceAllString(saved, ""); got != want {
		t.Errorf("sent\n%swant\n%s", got, want)
	}
}

func TestJSONLinesKeepTheirOrderWithinEachKindOfKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{})
	const lines, keys = 900, 150
	var input strings.Builder
	for i := range lines {
		fmt.Fprintf(&input, `{"%s":"%d","body":"%d"}`+"\n", []string{"key", "kafka_key", "device_id"}[i%3], i%keys, i)
	}
	w.pipe(input.String(), "send", "--format", "json").succeeds()
	seen, partitions := map[int]int{}, map[int]string{}
	for line := range strings.Lines(w.run("consume", "--max-events", fmt.Sprint(lines)).succeeds().out.String()) {
		var e struct {
			Partition, Key string
			Body           int `json:",string"`
		}
		must(t, json.Unmarshal([]byte(line), &e))
		key := e.Body % keys
		if e.Body != key+seen[key]*keys || seen[key] > 0 && partitions[key] != e.Partition || (e.Key == fmt.Sprint(key)) != (key%3 == 0) {
			t.Fatalf("after %d events of its key in partition %q came %s", seen[key], partitions[key], line)
		}
		seen[key], partitions[key] = seen[key]+1, e.Partition
	}
}

func TestTheFlagsRouteJSONLinesInOneOrder(t *testing.T) {
	t.Parallel()
	const input = `{"key":"a","body":"1"}` + "\n" + `{"body":"2"}` + "\n" + `{"key":"a","body":"3"}` + "\n"
	w := newWorld(t, emulator.Options{})
	w.pipe(input, "send", "--format", "json", "--partition", "3").succeeds()
	if got := w.contents(3); got != input || w.LastSequence("3") != 2 {
		t.Errorf("--partition sent\n%s", got)
	}
	w.pipe(input, "send", "--format", "json", "--key", "z").succeeds()
	contains(t, w.contents(3), `{"key":"z","body":"1"}`+"\n"+`{"key":"z","body":"2"}`+"\n"+`{"key":"z","body":"3"}`)
	w.pipe(input, "send", "--format", "yaml").fails("must be text or json")
}

func TestABadJSONLineKeepsAFileFromBeingSent(t *testing.T) {
	t.Parallel()
	// The second line is the longest, but its event is small.
	good := `{"key":"a","body":"a"}` + "\n" + `{"key":"b","body":"` + strings.Repeat(`\u0000`, 200_000) + `"}` + "\n \n"
	for want, bad := range map[string]string{
		`line 4: "bdy": no such field`: `{"bdy":"c"}`,
		"line 4: its key of 600 bytes": `{"body":"","key":"` + strings.Repeat("k", 600) + `"}`,
		"line 4 is too large":          `{"body":"` + strings.Repeat("x", 1<<20) + `"}`,
	} {
		w := newWorld(t, emulator.Options{Partitions: 2})
		sent := func() int64 { return w.LastSequence("0") + w.LastSequence("1") + 2 }
		input, file := good+bad+"\n"+`{"body":"d"}`, filepath.Join(t.TempDir(), "events.jsonl")
		must(t, os.WriteFile(file, []byte(input), 0o600))
		redirected, err := os.Open(file)
		must(t, err)
		w.run("send", "--format", "json", file).fails(want, "nothing was sent")
		w.start(func(p *process) { p.stdin = redirected }, "send", "--format", "json").fails(want, "nothing was sent")
		must(t, redirected.Close())
		if sent() != 0 {
			t.Fatalf("%d events of a refused file were sent", sent())
		}
		if w.pipe(input, "send", "--format", "json").fails(want, "sent 2 events, through line 2, and nothing after it"); sent() != 2 {
			t.Errorf("%d events arrived from the pipe, want 2", sent())
		}
	}
}

func TestAJSONLineFarTooLargeIsRefusedBeforeItIsParsed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	// A parser would stop at the x, and name that.
	w.pipe(`{x"`+strings.Repeat("a", 30_000_000), "send", "--format", "json").fails("line 1 is too large for an event: it has over 16 MiB")
	w.pipe(`{x[`+strings.Repeat("0,", 2_000_000), "send", "--format", "json").fails("line 1: it is too large for an event: it has over 1048576 values")
	w.pipe(`{x`+strings.Repeat(`"":0,`, 300_000), "send", "--format", "json").fails("over 262144 with a name")
	// What is in a string is no value, and an event of nothing but escapes still fits its line.
	w.pipe(`{"body":"\"`+strings.Repeat(`\u0000,`, 500_000)+`"}`, "send", "--format", "json").succeeds()
}

// work runs a worker on the world's hub until the test ends.
func (w *world) work(handle func(*azeventhubs.ReceivedEventData) error, deadLetters *world) {
	p, err := processor.New(processor.Hub{ConnectionString: w.ConnectionString(), Name: w.HubName()}, w.store(), &processor.Options{Logger: zap.NewNop()})
	must(w.t, err)
	var options processor.ProcessOptions
	if deadLetters != nil {
		producer, err := azeventhubs.NewProducerClientFromConnectionString(deadLetters.ConnectionString(), deadLetters.HubName(), nil)
		must(w.t, err)
		w.t.Cleanup(func() { must(w.t, producer.Close(context.Background())) })
		options.DeadLetter = p.DeadLetterTo(producer)
	}
	done := make(chan struct{})
	w.t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		_ = p.Process(w.t.Context(), processor.EventHandler(func(_ context.Context, _ processor.Partition, e *azeventhubs.ReceivedEventData) error {
			return handle(e)
		}), &options) // the test sees what it has handled
	}()
}

func TestDeadLettersAreReplayedByAWorkerAndNotBySend(t *testing.T) {
	t.Parallel()
	orders, dead := newWorld(t, emulator.Options{Partitions: 1}), newWorld(t, emulator.Options{Hub: "orders-dead", Partitions: 1})
	must(t, orders.AppendEvents("0", emulator.Event{Key: "a", Body: []byte("order 1")}))
	orders.work(func(*azeventhubs.ReceivedEventData) error { return processor.Permanent(errors.New("api_key=1")) }, dead)
	until(t, "it is given up", func() bool { return dead.LastSequence("0") == 0 })

	line := dead.run("peek", "--partition", "0").succeeds().out.String()
	orders.pipe(line, "send", "--format", "json").fails("line 1 is a dead letter", "nothing was sent", "run the worker", "--force")
	if orders.LastSequence("0") != 0 {
		t.Error("the dead letter was sent")
	}
	newWorld(t, emulator.Options{}).pipe(line, "send", "--format", "json", "--force").succeeds()

	var replayed buffer
	dead.work(func(e *azeventhubs.ReceivedEventData) error {
		_, err := fmt.Fprintf(&replayed, "%s: %s", *e.PartitionKey, e.Body)
		return err
	}, nil)
	until(t, "the mended worker has it", func() bool { return replayed.String() == "a: order 1" })
}
