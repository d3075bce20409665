package admin_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/processor"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Look at a partition's next event, and pass it.
func Example() {
	ctx := context.Background()
	local, err := emulator.Start(nil)
	check(err)
	defer func() { check(local.Close()) }()
	check(local.Append("0", []byte("a bad order"), []byte("a good order")))

	// Give it the hub and the store that the workers have.
	hub := processor.Hub{ConnectionString: local.ConnectionString(), Name: local.HubName()}
	group, err := admin.Open(ctx, hub, checkpointstore.NewMemory(), nil)
	check(err)
	defer group.Close()

	// No worker has used this store, so the group gets its first checkpoint from a file.
	backup, err := admin.ReadBackup("start.json", strings.NewReader(
		`{"format": "baton-checkpoints", "version": 1, "checkpoints": [{"partition": "0", "sequence": -1}]}`))
	check(err)
	_, err = group.Import(ctx, []admin.Backup{backup}, nil)
	check(err)

	_, err = group.Suspend(ctx, &admin.SuspendOptions{Partitions: []string{"0"}, Reason: "looking at an order"})
	check(err)
	events, err := group.Peek(ctx, "0", &admin.PeekOptions{MaxEvents: 1})
	check(err)
	skipped, err := group.Skip(ctx, "0", events[0].SequenceNumber, nil)
	check(err)
	_, err = group.Resume(ctx, nil)
	check(err)

	status, err := group.Status(ctx)
	check(err)
	fmt.Printf("skipped %q, and %d event is left\n", skipped.Event.Body, *status.Partitions[0].Lag)
	// Output: skipped "a bad order", and 1 event is left
}
