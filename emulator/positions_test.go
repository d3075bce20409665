package emulator_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/emulator"
)

// appendApart writes n events to partition 0, each in a later millisecond, and reads them back.
func appendApart(t *testing.T, e *emulator.Emulator, n int) []*azeventhubs.ReceivedEventData {
	t.Helper()
	for _, body := range numbered(n) {
		check(t, e.Append("0", body))
		awaitMillisecondAfter(t, time.Now())
	}
	client := openPartition(t, newConsumer(t, e), "0", earliest)
	events := receive(t, client, n)
	check(t, client.Close(bounded(t)))
	return events
}

func awaitMillisecondAfter(t *testing.T, moment time.Time) {
	t.Helper()
	eventually(t, "the clock moves on", func() bool { return time.Now().UnixMilli() > moment.UnixMilli() })
}

func TestEveryStartPositionBeginsAtItsEvent(t *testing.T) {
	for _, geo := range []bool{false, true} {
		e := emulator.StartForTest(t, &emulator.Options{GeoReplicated: geo})
		at := appendApart(t, e, 5)[2]
		consumer := newConsumer(t, e)
		for name, c := range map[string]struct {
			start azeventhubs.StartPosition
			want  int64
		}{
			"earliest":          {earliest, 0},
			"after sequence -1": {azeventhubs.StartPosition{SequenceNumber: new(int64(-1))}, 0},
			"after a sequence":  {azeventhubs.StartPosition{SequenceNumber: &at.SequenceNumber}, 3},
			"at a sequence":     {azeventhubs.StartPosition{SequenceNumber: &at.SequenceNumber, Inclusive: true}, 2},
			"after an offset":   {azeventhubs.StartPosition{Offset: &at.Offset}, 3},
			"at an offset":      {azeventhubs.StartPosition{Offset: &at.Offset, Inclusive: true}, 2},
			"after a time":      {azeventhubs.StartPosition{EnqueuedTime: at.EnqueuedTime}, 3},
			"at a time":         {azeventhubs.StartPosition{EnqueuedTime: at.EnqueuedTime, Inclusive: true}, 2},
		} {
			t.Run(fmt.Sprintf("%s, geo %t", name, geo), func(t *testing.T) {
				equal(t, "first sequence", receive(t, openPartition(t, consumer, "0", c.start), 1)[0].SequenceNumber, c.want)
			})
		}
	}
}

func TestFiltersAreReadInEverySDKsSpelling(t *testing.T) {
	const key = "apache.org:selector-filter:string"
	e := emulator.StartForTest(t, nil)
	events := appendApart(t, e, 3)
	session := newSession(t, dial(t, e))
	for name, filter := range map[string]amqp.LinkFilter{
		"Go and JavaScript": amqp.NewSelectorFilter("amqp.annotation.x-opt-offset > '" + events[1].Offset + "'"),
		".NET":              amqp.NewLinkFilter(key, 0x137000000A, "amqp.annotation.x-opt-sequence-number >= 2"),
		"Java and Python":   amqp.NewLinkFilter(key, 0, fmt.Sprintf("amqp.annotation.x-opt-enqueued-time > '%d'", events[1].EnqueuedTime.UnixMilli())),
		"Rust":              amqp.NewSelectorFilter("amqp.annotation.x-opt-sequence-number >'1'"),
	} {
		t.Run(name, func(t *testing.T) {
			const address = "amqps://host/EVENTS/consumergroups/$default/partitions/0"
			receiver, err := session.NewReceiver(bounded(t), address, &amqp.ReceiverOptions{Filters: []amqp.LinkFilter{filter}})
			check(t, err)
			equal(t, "first body", nextBody(t, receiver), "2")
		})
	}
}

func TestAStartAtTheEndGetsOnlyLaterEvents(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	last := appendApart(t, e, 2)[1]
	session := newSession(t, dial(t, e))
	var receivers []*amqp.Receiver
	for _, filter := range []string{"x-opt-offset > '@latest'", "x-opt-offset > '" + last.Offset + "'", "x-opt-sequence-number > '1'"} {
		receiver, err := attachAt(t, session, filter)
		check(t, err)
		receivers = append(receivers, receiver)
	}
	check(t, e.Append("0", []byte("later")))
	for _, receiver := range receivers {
		equal(t, "first body", nextBody(t, receiver), "later")
	}
}

func TestAStartTimeInTheFutureSkipsEventsUntilThen(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	session := newSession(t, dial(t, e))
	then := time.Now().Add(200 * time.Millisecond)
	receiver, err := attachAt(t, session, fmt.Sprintf("x-opt-enqueued-time > '%d'", then.UnixMilli()))
	check(t, err)
	check(t, e.Append("0", []byte("early")))
	awaitMillisecondAfter(t, then)
	check(t, e.Append("0", []byte("due")))

	message, err := receiver.Receive(bounded(t), nil)
	check(t, err)
	if enqueued, _ := message.Annotations["x-opt-enqueued-time"].(time.Time); !enqueued.After(then) {
		t.Fatalf("got %q, enqueued %v, for a start after %v", message.GetData(), enqueued, then)
	}
}

func TestStartsBeyondTheEndAreRefused(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	check(t, e.Append("0", numbered(2)...))
	session := newSession(t, dial(t, e))
	for filter, text := range map[string]string{
		"x-opt-sequence-number > '2'":  "The supplied sequence number",
		"x-opt-sequence-number >= '2'": "The supplied sequence number",
		"x-opt-offset > '99999'":       "The supplied offset",
	} {
		_, err := attachAt(t, session, filter)
		wantError(t, err, "com.microsoft:argument-error", text)
	}
}

func TestUnreadableFiltersAreNotAllowed(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	session := newSession(t, dial(t, e))
	refused := func(filter string) {
		t.Helper()
		_, err := attachAt(t, session, filter)
		wantError(t, err, "amqp:not-allowed", "is not a valid amqp filter for EventHub entities")
	}
	refused("x-opt-offset > '2:-1:-1'")
	for _, geo := range []bool{false, true} {
		e.SetGeoReplicated(geo)
		for _, filter := range []string{
			"x-opt-offset > 'no offset'", "x-opt-offset > no offset", "x-opt-offset > ''", "x-opt-offset > '2:x:0'",
			"x-opt-offset > '" + strings.Repeat("x", 1000) + "'",
			"x-opt-offset < '0'", "x-opt-other > '0'", "x-opt-enqueued-time > 'noon'",
		} {
			refused(filter)
		}
	}
}

func TestGeoReplicationRefusesIntegerOffsets(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	integer := appendApart(t, e, 2)[0].Offset
	e.SetGeoReplicated(true)
	producer, consumer := newProducer(t, e), newConsumer(t, e)

	hub, err := producer.GetEventHubProperties(bounded(t), nil)
	check(t, err)
	equal(t, "geo-replicated", hub.GeoReplicationEnabled, true)
	unwritten, err := producer.GetPartitionProperties(bounded(t), "1", nil)
	check(t, err)
	equal(t, "offset of an unwritten partition", unwritten.LastEnqueuedOffset, "2:-1:-1")

	_, err = openPartition(t, consumer, "0", azeventhubs.StartPosition{Offset: &integer}).ReceiveEvents(bounded(t), 1, nil)
	wantError(t, err, "com.microsoft:georeplication:invalid-offset")
	first := receive(t, openPartition(t, consumer, "0", azeventhubs.StartPosition{Offset: &unwritten.LastEnqueuedOffset}), 1)[0]
	equal(t, "offset", first.Offset, "2:0:0")
}
