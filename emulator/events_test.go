package emulator_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/emulator"
)

var toFirstPartition = &azeventhubs.EventDataBatchOptions{PartitionID: new("0")}

func TestEventsArriveInOrderWithRisingPositions(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	before := time.Now().Truncate(time.Millisecond)
	bodies := numbered(6000) // past the SDK's prefetch and its session window
	producer := newProducer(t, e)
	send(t, producer, toFirstPartition, bodies[:3000]...)
	send(t, producer, toFirstPartition, bodies[3000:]...)

	lastOffset := int64(-1)
	for i, event := range receive(t, openPartition(t, newConsumer(t, e), "0", earliest), len(bodies)) {
		offset, err := strconv.ParseInt(event.Offset, 10, 64)
		check(t, err)
		if event.SequenceNumber != int64(i) || !bytes.Equal(event.Body, bodies[i]) || offset <= lastOffset || event.EnqueuedTime.Before(before) {
			t.Fatalf("event %d is %q with sequence %d, offset %d after %d, enqueued %v", i, event.Body, event.SequenceNumber, offset, lastOffset, event.EnqueuedTime)
		}
		lastOffset = offset
	}
}

func TestMessagesComeBackAsSent(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	moment := time.UnixMilli(1_700_000_000_123).UTC()
	bodies := []azeventhubs.AMQPAnnotatedMessageBody{
		{Data: [][]byte{[]byte("one"), {0, 255}}},
		{Value: map[string]any{"list": []any{int64(1), "two", []int32{3}}}},
		{Sequence: [][]any{{"a", true}, {uint8(7)}}},
	}
	sent := azeventhubs.AMQPAnnotatedMessage{
		Header:                &azeventhubs.AMQPAnnotatedMessageHeader{Durable: true, Priority: 7, TTL: time.Minute},
		ApplicationProperties: map[string]any{"int": int32(-5), "float": 1.5, "time": moment, "bytes": []byte{1}, "id": amqp.UUID{1, 2}, "none": nil},
		MessageAnnotations:    map[any]any{"x-own": "kept", "x-opt-sequence-number": int64(99)},
		Properties:            &azeventhubs.AMQPAnnotatedMessageProperties{MessageID: uint64(9), CorrelationID: "c", ContentType: new("text/plain"), CreationTime: &moment},
		Footer:                map[any]any{"sum": "abc"},
	}
	producer := newProducer(t, e)
	batch, err := producer.NewEventDataBatch(bounded(t), toFirstPartition)
	check(t, err)
	for _, sent.Body = range bodies {
		check(t, batch.AddAMQPAnnotatedMessage(&sent, nil))
	}
	check(t, producer.SendEventDataBatch(bounded(t), batch, nil))

	for i, event := range receive(t, openPartition(t, newConsumer(t, e), "0", earliest), len(bodies)) {
		got := event.RawAMQPMessage
		equal(t, "body", got.Body, bodies[i])
		equal(t, "header", got.Header, sent.Header)
		equal(t, "properties", got.Properties, sent.Properties)
		equal(t, "application properties", got.ApplicationProperties, sent.ApplicationProperties)
		equal(t, "footer", got.Footer, sent.Footer)
		equal(t, "the sender's annotations", event.SystemProperties, map[string]any{"x-own": "kept", "x-opt-sequence-number-epoch": int32(-1)})
		equal(t, "sequence number", event.SequenceNumber, int64(i))
	}
}

func TestAnEventOfManyFramesCrossesBothWays(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	body := make([]byte, 1_000_000)
	_, err := rand.Read(body)
	check(t, err)
	producer := newProducer(t, e)
	send(t, producer, toFirstPartition, body)
	if got := receive(t, openPartition(t, newConsumer(t, e), "0", earliest), 1)[0].Body; !bytes.Equal(got, body) {
		t.Fatalf("the body changed; it now has %d bytes", len(got))
	}

	batch, err := producer.NewEventDataBatch(bounded(t), toFirstPartition)
	check(t, err)
	if err := batch.AddEventData(&azeventhubs.EventData{Body: make([]byte, 1<<20)}, nil); !errors.Is(err, azeventhubs.ErrEventDataTooLarge) {
		t.Fatalf("adding an event above the announced limit gave %v", err)
	}
}

func TestAPartitionKeyChoosesThePartitionAndIsDelivered(t *testing.T) {
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 32})
	producer, consumer := newProducer(t, e), newConsumer(t, e)
	for key, partition := range map[string]int{"7": 15263 % 32, "FWfAT": 22341 % 32} {
		send(t, producer, &azeventhubs.EventDataBatchOptions{PartitionKey: &key}, numbered(2)...)
		for _, event := range receive(t, openPartition(t, consumer, strconv.Itoa(partition), earliest), 2) {
			equal(t, "key", event.PartitionKey, &key)
		}
	}
}

func TestBatchesWithoutAKeyAreSpreadWhole(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	producer := newProducer(t, e)
	for range 4 {
		send(t, producer, nil, numbered(3)...)
	}
	for partition := range 4 {
		equal(t, "last sequence", e.LastSequence(strconv.Itoa(partition)), 2)
	}
}

func TestRetentionDropsTheOldest(t *testing.T) {
	for name, options := range map[string]*emulator.Options{"by events": {RetainEvents: 3}, "by bytes": {RetainBytes: 3500}} {
		t.Run(name, func(t *testing.T) {
			e := emulator.StartForTest(t, options)
			for range 10 {
				check(t, e.Append("0", make([]byte, 1000)))
			}
			start := azeventhubs.StartPosition{SequenceNumber: new(int64(1))}
			equal(t, "first sequence", receive(t, openPartition(t, newConsumer(t, e), "0", start), 1)[0].SequenceNumber, 7)
		})
	}
}
