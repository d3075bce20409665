package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// These begin the sections of an AMQP message.
const (
	annotationsSection, propertiesSection, dataSection, valueSection = "\x00\x53\x72", "\x00\x53\x74", "\x00\x53\x75", "\x00\x53\x77"

	plainBody = dataSection + "\xa0\x01x"
)

// compound encodes a list (0xd0) or a map (0xd1) of so many values.
func compound(code byte, count int, values string) string {
	number := func(n int) string { return string([]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)}) }
	return string([]byte{code}) + number(4+len(values)) + number(count) + values
}

func withProperty(value string) string {
	return propertiesSection + compound(0xd1, 2, "\xa1\x01p"+value) + plainBody
}

var decimal = "\x94" + strings.Repeat("\x00", 16)

// oddEvents crash, hold or hang a reader on the Azure SDK, or look alike to it.
func oddEvents() map[string]string {
	twins := "\x40"
	for range 24 {
		twins = compound(0xd1, 4, "\x55\x01"+twins+"\xa1\x011\x40")
	}
	return map[string]string{
		"a map keyed by a described binary": valueSection + "\xc1\x09\x02\x00\x53\x01\xa0\x01k\x55\x01",
		"a decimal":                         withProperty(decimal),
		"a char":                            withProperty("\x73\x00\x00\x00a"),
		"a list of 70,000":                  valueSection + compound(0xd0, 70_000, strings.Repeat("\x40", 70_000)),
		"an integer partition key":          annotationsSection + compound(0xd1, 2, "\xa3\x13x-opt-partition-key\x55\x07") + plainBody,
		"a null data section":               dataSection + "\x40",
		"an empty body":                     dataSection + "\xa0\x00",
		"maps with the keys 1 and \"1\"":    valueSection + twins,
		"described values 250,000 deep":     valueSection + strings.Repeat("\x00\x44", 250_000) + "\x40",
	}
}

// sendOddEvents sends them to partition 0, and returns their names by sequence number.
func (s *site) sendOddEvents() []string {
	events := oddEvents()
	names := slices.Sorted(maps.Keys(events))
	for _, name := range names {
		testrig.Check(s.t, s.emulator.AppendEncoded("0", []byte(events[name])))
	}
	return names
}

func TestNoEncodingKeepsAnEventFromAHandlerOrFromTheDeadLetterHub(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 1})
	dead, err := s.emulator.AddHub("dead", &emulator.HubOptions{Partitions: 1})
	testrig.Check(t, err)
	names := s.sendOddEvents()
	producer, err := azeventhubs.NewProducerClientFromConnectionString(s.emulator.ConnectionString(), dead.HubName(), nil)
	testrig.Check(t, err)
	defer func() { _ = producer.Close(t.Context()) }()

	w, events := s.newWorker("a", nil), make(chan *azeventhubs.ReceivedEventData, len(names))
	go func() {
		w.ran <- w.Process(t.Context(), processor.EventHandler(func(_ context.Context, _ processor.Partition, event *azeventhubs.ReceivedEventData) error {
			events <- event
			return processor.Permanent(errors.New("it is odd"))
		}), &processor.ProcessOptions{DeadLetter: w.DeadLetterTo(producer)})
	}()
	for sequence, name := range names {
		event := testrig.Receive(t, name, events)
		if event.SequenceNumber != int64(sequence) {
			t.Fatalf("%s: got event %d", name, event.SequenceNumber)
		}
		if name == "a decimal" && (event.Properties["p"] != partitionclient.Undecoded{Encoding: decimal} || string(event.Body) != "x") {
			t.Errorf("%s: got %+v", name, event)
		}
	}
	s.awaitCheckpoints(s.ends())
	if copies := dead.LastSequence("0") + 1; copies != int64(len(names)) {
		t.Errorf("%d of %d events were dead-lettered", copies, len(names))
	}
}

func TestTheCommandWritesALineOfItsOwnForEachOddEvent(t *testing.T) {
	t.Parallel()
	testrig.Baton(t)
	s := newSite(t, emulator.Options{Partitions: 1})
	names := s.sendOddEvents()
	lines := func(args ...string) (found []string) {
		output, err := s.baton(args...)
		if err != nil {
			t.Fatalf("%s: %v: %.300s", args, err, output)
		}
		return slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool { return !strings.HasPrefix(line, "{") })
	}
	all := strconv.Itoa(len(names))
	consumed, contents := lines("consume", "--max-events", all), map[string]bool{}
	for _, line := range consumed {
		var fields map[string]json.RawMessage
		testrig.Check(t, json.Unmarshal([]byte(line), &fields))
		maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool {
			return name == "sequence" || name == "offset" || name == "enqueued"
		})
		content, err := json.Marshal(fields)
		testrig.Check(t, err)
		contents[string(content)] = true
	}
	if len(contents) != len(names) {
		t.Fatalf("%d events gave %d different lines", len(names), len(contents))
	}
	if !slices.Equal(lines("peek", "--partition", "0", "--from", "earliest", "--max-events", all), consumed) {
		t.Error("peek's lines are not consume's")
	}
	lines("reset", "--to", "earliest", "--execute")
	for sequence, name := range names {
		if !slices.Equal(lines("skip", "--partition", "0", "--sequence", strconv.Itoa(sequence), "--execute"), consumed[sequence:sequence+1]) {
			t.Errorf("%s: skip's line is not consume's", name)
		}
	}
}

func TestEachAttemptAndTheDeadLetterGetTheEventAsItArrived(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]processor.ProcessOptions{"in order": {}, "by key": {Concurrency: 4}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, emulator.Options{Partitions: 1})
			secret := func(sequence int64) []byte { return bytes.Repeat([]byte{byte('a' + sequence)}, 5000) }
			testrig.Check(t, s.emulator.Append("0", secret(0), secret(1), secret(2)))
			decrypt := func(event *azeventhubs.ReceivedEventData) {
				if !bytes.Equal(event.Body, secret(event.SequenceNumber)) {
					t.Errorf("event %d has the body %.10q", event.SequenceNumber, event.Body)
				}
				clear(event.Body)
				event.SequenceNumber = 99
			}
			options.MaxAttempts, options.RetryDelay = 2, time.Millisecond
			options.DeadLetterIf = func(error) bool { return true }
			options.DeadLetter = func(_ context.Context, _ processor.Partition, event *azeventhubs.ReceivedEventData, _ error) error {
				s.ledger.record("dead", "0", event.SequenceNumber)
				decrypt(event)
				return nil
			}
			w := s.newWorker("a", nil)
			go func() {
				w.ran <- w.Process(t.Context(), processor.BatchHandler(func(_ context.Context, _ processor.Partition, events []*azeventhubs.ReceivedEventData) error {
					for _, event := range events {
						decrypt(event)
					}
					return errors.New("the sink fails")
				}), &options)
			}()
			s.awaitCheckpoints(s.ends())
			s.ledger.count(nil, s.ends()).wantEachOnce(t)
		})
	}
}
