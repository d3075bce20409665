package processor_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/decode"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
)

type (
	message     = azeventhubs.AMQPAnnotatedMessage
	messageBody = azeventhubs.AMQPAnnotatedMessageBody
)

// socketHub is an emulated hub of one partition.
type socketHub struct {
	*testing.T
	*emulator.Hub
	emulator *emulator.Emulator
	producer *azeventhubs.ProducerClient
	reader   *azeventhubs.PartitionClient
}

// newSocketHub starts an emulator. All such hubs have the same name.
func newSocketHub(t *testing.T) socketHub {
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 1, ConsumerGroups: []string{"test"}})
	return openSocketHub(t, e, e.Hub)
}

// newSocketHubs returns two hubs of one emulator.
func newSocketHubs(t *testing.T) (source, target socketHub) {
	source = newSocketHub(t)
	dead, err := source.emulator.AddHub("dead", &emulator.HubOptions{Partitions: 1, ConsumerGroups: []string{"test"}})
	testrig.Check(t, err)
	return source, openSocketHub(t, source.emulator, dead)
}

func openSocketHub(t *testing.T, e *emulator.Emulator, hub *emulator.Hub) socketHub {
	producer, err := azeventhubs.NewProducerClientFromConnectionString(e.ConnectionString(), hub.HubName(), nil)
	testrig.Check(t, err)
	consumer, err := azeventhubs.NewConsumerClientFromConnectionString(e.ConnectionString(), hub.HubName(), "test", nil)
	testrig.Check(t, err)
	reader, err := consumer.NewPartitionClient("0", &azeventhubs.PartitionClientOptions{StartPosition: azeventhubs.StartPosition{Earliest: new(true)}})
	testrig.Check(t, err)
	t.Cleanup(func() {
		ctx := context.Background()
		testrig.Check(t, errors.Join(reader.Close(ctx), consumer.Close(ctx), producer.Close(ctx)))
	})
	return socketHub{t, hub, e, producer, reader}
}

func (h socketHub) send(key *string, m *message) {
	h.Helper()
	batch, err := h.producer.NewEventDataBatch(h.Context(), &azeventhubs.EventDataBatchOptions{PartitionKey: key})
	testrig.Check(h.T, err)
	testrig.Check(h.T, batch.AddAMQPAnnotatedMessage(m, nil))
	testrig.Check(h.T, h.producer.SendEventDataBatch(h.Context(), batch, nil))
}

func (h socketHub) next() *event {
	h.Helper()
	ctx, cancel := context.WithTimeout(h.Context(), time.Minute)
	defer cancel()
	events, err := h.reader.ReceiveEvents(ctx, 1, nil)
	testrig.Check(h.T, err)
	return events[0]
}

func (h socketHub) processor(log *zap.Logger) *processor.Processor {
	p, err := processor.New(processor.Hub{ConnectionString: h.emulator.ConnectionString(), Name: h.HubName()}, checkpointstore.NewMemory(), &processor.Options{Logger: log})
	testrig.Check(h.T, err)
	h.Cleanup(func() { testrig.Check(h.T, p.Close(context.Background())) })
	return p
}

func (h socketHub) same(what string, got, wanted any) {
	h.Helper()
	if diff := cmp.Diff(wanted, got); diff != "" {
		h.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestADeadLetterArrivesWholeWithItsOriginAndCause(t *testing.T) {
	t.Parallel()
	// Two emulators, since a hub of the same name in another namespace must not be taken for the source.
	source, target := newSocketHub(t), newSocketHub(t)
	data := messageBody{Data: [][]byte{[]byte("order")}}
	cases := []struct {
		key, copyKey *string
		message
	}{
		{new("k"), new("k"), message{
			Body: data, ApplicationProperties: map[string]any{"big": int64(1<<62 + 1), "small": uint8(3), "header": []byte{0xff}},
			Properties: &azeventhubs.AMQPAnnotatedMessageProperties{MessageID: uint64(7), CorrelationID: "c", ContentType: new("text/plain"), Subject: new("s")},
		}},
		{nil, new("kafka"), message{Body: messageBody{Value: map[string]any{"a": int32(1)}}, MessageAnnotations: map[any]any{"x-opt-kafka-key": []byte("kafka")}}},
		{nil, nil, message{Body: messageBody{Sequence: [][]any{{"a", true}, {1.5}}}, MessageAnnotations: map[any]any{"x-opt-kafka-key": []byte{0xff, 0}}}},
		{nil, new("device"), message{Body: messageBody{Data: [][]byte{{1}, {2}}}, MessageAnnotations: map[any]any{"iothub-connection-device-id": "device"}}},
		{nil, nil, message{Body: data, ApplicationProperties: map[string]any{"baton-dead-letter-count": int64(1), "baton-dead-letter-cause": "old", "baton-dead-letter-hub": "old"}}},
	}
	for _, c := range cases {
		source.send(c.key, &c.message)
	}
	p, done := source.processor(zap.NewNop()), make(chan error)
	go func() {
		done <- p.Process(context.Background(), processor.EventHandler(func(_ context.Context, _ processor.Partition, e *event) error {
			*e = event{RawAMQPMessage: e.RawAMQPMessage, SequenceNumber: e.SequenceNumber, Offset: e.Offset, PartitionKey: new("other")}
			return processor.Permanent(errors.New("x" + strings.Repeat("é", 5000)))
		}), &processor.ProcessOptions{DeadLetter: p.DeadLetterTo(target.producer)})
	}()
	for i, c := range cases {
		original, dead := source.next(), target.next()
		properties := map[string]any{}
		maps.Copy(properties, original.Properties)
		for name, value := range map[string]any{
			"namespace": source.emulator.Namespace(), "hub": "events", "consumer-group": "$Default", "partition": "0", "sequence-number": int64(i), "offset": original.Offset,
			"enqueued-time": *original.EnqueuedTime, "cause": "x" + strings.Repeat("é", 511), "count": int64(1 + i/4),
		} {
			properties["baton-dead-letter-"+name] = value
		}
		target.same("properties", dead.Properties, properties)
		target.same("key", dead.PartitionKey, c.copyKey)
		target.same("body", dead.RawAMQPMessage.Body, c.Body)
		target.same("message properties", dead.RawAMQPMessage.Properties, original.RawAMQPMessage.Properties)
		target.same("annotations", dead.SystemProperties, original.SystemProperties)
	}
	testrig.Check(t, errors.Join(p.Shutdown(t.Context()), <-done))
}

func TestALargeDeadLetterShedsItsNotesAndThenSaysWhatToDo(t *testing.T) {
	t.Parallel()
	source, target := newSocketHubs(t)
	core, logs := observer.New(zap.WarnLevel)
	deadLetter := source.processor(zap.New(core)).DeadLetterTo(target.producer)
	send := func(room int) error {
		return deadLetter(t.Context(), processor.Partition{ID: "0"}, &event{EventData: azeventhubs.EventData{Body: make([]byte, 1<<20-room)}}, errors.New(strings.Repeat("x", 2000)))
	}
	for room, notes := range map[int]int{4000: 8, 1500: 7, 200: 0} {
		testrig.Check(t, send(room))
		dead := target.next()
		target.same("size and notes", []int{len(dead.Body), len(dead.Properties)}, []int{1<<20 - room, notes})
	}
	target.same("warnings", logs.FilterMessageSnippet("no room").Len(), 2)
	if err := send(0); !errors.Is(err, azeventhubs.ErrEventDataTooLarge) || !strings.Contains(err.Error(), "baton skip") {
		t.Errorf("an event that cannot fit gave %v", err)
	}
}

func TestTheDeadLetterHubMustBeAnotherHub(t *testing.T) {
	t.Parallel()
	source := newSocketHub(t)
	testrig.Check(t, source.Append("0", []byte("bad")))
	p, bad := source.processor(zap.NewNop()), source.next()
	for text, producer := range map[string]*azeventhubs.ProducerClient{"is the hub being read": source.producer, "is nil": nil} {
		if err := p.DeadLetterTo(producer)(t.Context(), processor.Partition{ID: "0"}, bad, errSink); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
	source.same("the last event", source.LastSequence("0"), int64(0))
}

func TestADeadLetterGainsNoMessageIDAndOneThatWouldChangeSaysWhatToDo(t *testing.T) {
	t.Parallel()
	source, target := newSocketHubs(t)
	testrig.Check(t, source.Append("0", []byte("bad")))
	deadLetter, bad := source.processor(zap.NewNop()).DeadLetterTo(target.producer), source.next()
	for _, value := range []any{[]int32{-1000, 1}, "\xff", strings.Repeat("x", 600_000)} {
		bad.RawAMQPMessage.ApplicationProperties = map[string]any{"v": value}
		if err := deadLetter(t.Context(), processor.Partition{ID: "0"}, bad, errSink); err == nil || !strings.Contains(err.Error(), "`baton peek` and pass it with `baton skip`") {
			t.Errorf("%.20v gave %v", value, err)
		}
	}
	bad.RawAMQPMessage.ApplicationProperties = nil
	testrig.Check(t, deadLetter(t.Context(), processor.Partition{ID: "0"}, bad, errSink))
	target.same("the message id", target.next().MessageID, (*string)(nil))
	target.same("the last event", target.LastSequence("0"), int64(0))
}

func TestADeadLetterCarriesWhatTheSDKCannotSendAsBytes(t *testing.T) {
	t.Parallel()
	source, target := newSocketHubs(t)
	const (
		integerKey = "\x00\x53\x72\xc1\x18\x02\xa3\x13x-opt-partition-key\x54\x07"
		decimal    = "\x74\x22\x50\x00\x07"
		properties = "\x00\x53\x74\xc1\x11\x04\xa1\x05price" + decimal + "\xa1\x01n\x41"
		nullData   = "\x00\x53\x75\x40"
	)
	deadLetter, bad := source.processor(zap.NewNop()).DeadLetterTo(target.producer), decode.Event([]byte(integerKey+properties+nullData))
	for range 2 { // the bytes outlast a second dead letter
		testrig.Check(t, deadLetter(t.Context(), processor.Partition{ID: "0"}, bad, errSink))
		bad = target.next()
		own := maps.Clone(bad.Properties)
		maps.DeleteFunc(own, func(name string, _ any) bool { return strings.HasPrefix(name, "baton-dead-letter-") })
		target.same("properties", own, map[string]any{
			"n": true, "baton-unsent-properties.price": []byte(decimal), "baton-unsent-annotations.x-opt-partition-key": []byte("\x54\x07"),
			"baton-unsent-amqp_body.data": []byte("\xd0\x00\x00\x00\x05\x00\x00\x00\x01\x40"),
		})
		target.same("body", bad.RawAMQPMessage.Body, messageBody{})
	}
}
