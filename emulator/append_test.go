package emulator_test

import (
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/emulator"
)

func TestAppendedEventsHaveTheirKeysPropertiesAndAnnotations(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, nil)
	properties := map[string]any{"n": int32(1), "header": []byte("h")}
	check(t, e.AppendEvents("2",
		emulator.Event{Body: []byte("a"), Key: "k", Properties: properties, Annotations: map[string]any{"x-opt-kafka-key": []byte{1}}},
		emulator.Event{Body: []byte("b")}))
	events := receive(t, openPartition(t, newConsumer(t, e), "2", earliest), 2)
	equal(t, "first event", events[0].EventData, azeventhubs.EventData{Body: []byte("a"), Properties: properties})
	equal(t, "keys", []*string{events[0].PartitionKey, events[1].PartitionKey}, []*string{new("k"), nil})
	equal[any](t, "annotation", events[0].SystemProperties["x-opt-kafka-key"], []byte{1})
}

func TestAnEventAppendedToNoPartitionJoinsItsKey(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, nil)
	send(t, newProducer(t, e), &azeventhubs.EventDataBatchOptions{PartitionKey: new("k")}, []byte("a"))
	check(t, e.AppendEvents("", emulator.Event{Key: "k"}, emulator.Event{Key: "k"}))
	equal(t, "last sequence number", max(e.LastSequence("0"), e.LastSequence("1"), e.LastSequence("2"), e.LastSequence("3")), 2)
}

func TestOneBadEventKeepsAllFromBeingAppended(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 1})
	for want, bad := range map[string]emulator.Event{
		"not implemented": {Properties: map[string]any{"p": struct{}{}}},
		"exceeds":         {Body: make([]byte, 1<<20)},
		"partition key":   {Key: strings.Repeat("k", 513)},
	} {
		wantError(t, e.AppendEvents("", emulator.Event{}, bad), "event 1", want)
	}
	wantError(t, e.AppendEvents("9", emulator.Event{}), "9")
	equal(t, "last sequence number", e.LastSequence("0"), -1)
}
