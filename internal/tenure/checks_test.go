package tenure

import (
	"errors"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/decode"
	"github.com/ehbaton/baton/internal/records"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func at(offset string, sequence int64) records.Position {
	return records.Position{Offset: offset, SequenceNumber: sequence}
}

func messageAt(p records.Position) broker.Message {
	encoded, err := (&amqp.Message{Annotations: amqp.Annotations{"x-opt-sequence-number": p.SequenceNumber, "x-opt-offset": p.Offset}}).MarshalBinary()
	if err != nil {
		panic(err)
	}
	return broker.Message{Stamp: decode.Stamp{Offset: p.Offset, SequenceNumber: p.SequenceNumber}, Bytes: encoded}
}

// startedAt returns a cursor that has buffered the given events.
func startedAt(start records.Position, events ...records.Position) *cursor {
	t := &newBuffer(nil, nil).cursor
	t.begin(start, records.Checkpoint{Position: start}, time.Time{})
	for _, event := range events {
		t.receive(messageAt(event))
	}
	return t
}

func TestALinksFirstEventIsCheckedAgainstThePosition(t *testing.T) {
	for name, c := range map[string]struct {
		cursor         *cursor
		first          int64
		disagree       bool
		drop           error
		nextLinkOffset string
		received       int64
	}{
		"they agree":                    {startedAt(at("x", 9)), 10, false, nil, "x", 9},
		"the number was unknown":        {startedAt(at("x", -1)), 10, false, nil, "x", 9},
		"the offset is earlier":         {startedAt(at("x", 9)), 5, true, nil, "x", 4},
		"the offset may be later":       {startedAt(at("x", 9)), 15, false, errReopen, "", 9},
		"a gap after events were read":  {startedAt(at("x", 9), at("y", 10)), 15, false, nil, "y", 10},
		"numbers went back in a tenure": {startedAt(at("x", 9), at("y", 10)), 5, false, errRewound, "y", 10},
	} {
		disagree, drop := c.cursor.checkStart(c.cursor.link(), c.first, c.first-1)
		if next := c.cursor.link(); disagree != c.disagree || !errors.Is(drop, c.drop) || next.Offset != c.nextLinkOffset || next.Sequence != c.received {
			t.Errorf("%s: got %t, %v and a next link after %q, %d", name, disagree, drop, next.Offset, next.Sequence)
		}
	}
}

func TestAnOffsetThatPassesOverEventsIsFoundOutBySequenceNumber(t *testing.T) {
	for first, want := range map[int64]bool{10: true, 15: false} {
		cursor := startedAt(at("x", 9))
		if drop := cursor.checkOffset(broker.Partition{Last: 14, LastOffset: "x"}); !errors.Is(drop, errReopen) {
			t.Fatalf("got %v; want a new link", drop)
		}
		if disagree, _ := cursor.checkStart(cursor.link(), first, first-1); disagree != want {
			t.Errorf("with %d as the first event, disagree is %t", first, disagree)
		}
	}
}

func TestACutLogTakesTwoProbesAndAQuietLink(t *testing.T) {
	short := broker.Partition{Last: 5, LastOffset: "2:5"}
	for name, c := range map[string]struct {
		cursor        *cursor
		end           broker.Partition
		quiet         bool
		first, second error
		received      int64
	}{
		"the log is whole":          {startedAt(at("1:9", 9)), broker.Partition{Last: 9, LastOffset: "1:9"}, true, nil, nil, 9},
		"the hub is not replicated": {startedAt(at("900", 9)), short, true, nil, nil, 9},
		"the link is too new":       {startedAt(at("1:9", 9)), short, false, errReopen, nil, 9},
		"the start is lowered":      {startedAt(at("1:9", 9)), short, true, errReopen, errReopen, 5},
		"the log is empty":          {startedAt(at("1:9", 9)), broker.Partition{Last: -1}, true, errReopen, errReopen, -1},
		"events were received":      {startedAt(at("1:8", 8), at("1:9", 9)), short, true, errReopen, errRewound, 9},
		"the log was refilled":      {startedAt(at("1:9", 9)), broker.Partition{Last: 9, LastOffset: "2:9"}, true, errReopen, nil, 9},
	} {
		_, first := c.cursor.checkCut(c.cursor.received, c.end, c.quiet)
		lowered, second := c.cursor.checkCut(c.cursor.received, c.end, c.quiet)
		if got := c.cursor.received.SequenceNumber; !errors.Is(first, c.first) || !errors.Is(second, c.second) || got != c.received || lowered != (got < 9) {
			t.Errorf("%s: got %v, then %v, at %d; lowered is %t", name, first, second, got, lowered)
		}
	}
}

func TestTheEndIsPassableOnlyIfNothingBeforeItCanBeDelivered(t *testing.T) {
	from := func(start time.Time) *cursor {
		cursor := startedAt(records.Beginning)
		cursor.startTime = start
		return cursor
	}
	empty, early := broker.Partition{Last: 20, Empty: true}, noon.Add(-time.Hour)
	for name, c := range map[string]struct {
		cursor  *cursor
		end     broker.Partition
		ok      bool
		expired int64
	}{
		"events are retained":          {startedAt(at("x", 9)), broker.Partition{Last: 20}, false, 0},
		"all have expired":             {startedAt(at("x", 9)), empty, true, 10},
		"none of them was owed":        {startedAt(records.Beginning), empty, true, -1},
		"one is buffered":              {startedAt(at("x", 9), at("y", 10)), empty, false, 0},
		"all precede the start time":   {from(early), broker.Partition{Last: 20, LastEnqueued: early.Add(-time.Second)}, true, -1},
		"one is from the start time":   {from(early), broker.Partition{Last: 20, LastEnqueued: early}, false, 0},
		"the start time may lie ahead": {from(noon), empty, false, 0},
	} {
		if expired, ok := c.cursor.passable(c.end, noon); ok != c.ok || ok && expired != c.expired {
			t.Errorf("%s: got %d, %t", name, expired, ok)
		}
	}
}
