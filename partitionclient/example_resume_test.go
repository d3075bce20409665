package partitionclient_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// A database that keeps each partition's position with its data counts every event once.
// Here the first run stops after two events, and the second has none of its checkpoints, as
// after a crash. The functions serve, closeClient and exampleHub are those of the package's example.
func ExampleResumeSource() {
	hub, closeHub := exampleHub("a", "b", "c")
	defer closeHub()
	db := &database{rows: map[string]row{}}

	for _, end := range []processor.StartPosition{processor.AtSequence(2), processor.Latest()} {
		p, err := processor.New(hub, checkpointstore.NewMemory(), &processor.Options{ResumeSource: db.resume, Until: &end})
		check(err)
		check(serve(context.Background(), p, db.read))
		fmt.Println("counted", db.rows["0"].count)
	}
	// Output:
	// counted 2
	// counted 3
}

// database stands for your own, with a row for each partition. Its lock stands for a transaction.
type database struct {
	mu   sync.Mutex
	rows map[string]row
}

type row struct {
	epoch    int64
	position partitionclient.Position
	count    int
}

// resume stores the new epoch as it reads the position, so that no former owner can write afterwards.
func (d *database) resume(ctx context.Context, partition string, _ partitionclient.Position) (partitionclient.Position, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	r, found := d.rows[partition]
	if !found {
		r.position = partitionclient.BeforeFirst()
	}
	r.epoch = max(r.epoch, partitionclient.EpochFromContext(ctx))
	d.rows[partition] = r
	return r.position, nil
}

// apply changes the data and the position together.
func (d *database) apply(partition string, epoch int64, events []*azeventhubs.ReceivedEventData) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	r, last := d.rows[partition], events[len(events)-1]
	if epoch < r.epoch {
		return errors.New("a later owner has the partition")
	}
	r.count += len(events)
	r.position = partitionclient.Position{Offset: last.Offset, SequenceNumber: last.SequenceNumber}
	d.rows[partition] = r
	return nil
}

func (d *database) read(client *partitionclient.Client) {
	defer closeClient(client)
	for {
		events, err := client.ReceiveEvents(client.Context(), 100)
		if err != nil {
			return
		}
		if err := d.apply(client.PartitionID(), client.Epoch(), events); err != nil {
			// A commit that reports an error may still have happened, so a retry could count
			// twice. The next client starts wherever the database says.
			log.Printf("partition %s: %v", client.PartitionID(), err)
			return
		}
		client.MarkProcessed(events[len(events)-1])
	}
}
