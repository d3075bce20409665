package integration

import (
	"context"
	"errors"
	"strconv"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
)

func TestOneEmulatorServesAWorkerItsDeadLetterHubAndTheWorkerThatReadsThat(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Hub: "orders", Partitions: 2})
	dead, err := s.emulator.AddHub("orders-dead", &emulator.HubOptions{Partitions: 1})
	testrig.Check(t, err)
	producer, err := azeventhubs.NewProducerClientFromConnectionString(s.emulator.ConnectionString(), dead.HubName(), nil)
	testrig.Check(t, err)
	defer func() { _ = producer.Close(t.Context()) }()

	// Both workers own a partition 0 of $Default, and share the store.
	orders := s.newWorker("orders", nil)
	go func() {
		orders.ran <- orders.Process(t.Context(), processor.EventHandler(func(_ context.Context, partition processor.Partition, event *azeventhubs.ReceivedEventData) error {
			s.ledger.record("orders", partition.ID, event.SequenceNumber)
			if _, err := strconv.Atoi(string(event.Body)); err != nil {
				return processor.Permanent(errors.New("not a number"))
			}
			return nil
		}), &processor.ProcessOptions{DeadLetter: orders.DeadLetterTo(producer)})
	}()
	letters := s.startRun("letters", func(c *setup) { c.hub.Name = dead.HubName() }).next()

	for sequence, partition := range s.partitions() {
		bad := "bad in " + partition
		testrig.Check(t, s.emulator.Append(partition, []byte("1"), []byte(bad), []byte("3")))
		letter := receive(t, letters, int64(sequence))
		if string(letter.Body) != bad || letter.Properties["baton-dead-letter-hub"] != "orders" || letter.Properties["baton-dead-letter-partition"] != partition {
			t.Errorf("the dead letter of partition %s is %q with %v", partition, letter.Body, letter.Properties)
		}
	}
	for _, partition := range s.partitions() {
		testrig.Until(t, "partition "+partition+" is saved to its end", func() bool {
			record, _, err := s.store.Get(t.Context(), s.lowerPath()+"/checkpoint/"+partition)
			return err == nil && record.Metadata["sequencenumber"] == "2"
		})
	}
	s.ledger.count(nil, s.ends()).wantEachOnce(t)
	if last := dead.LastSequence("0"); last != 1 {
		t.Errorf("the dead-letter hub has %d events; want 2", last+1)
	}
}
