package simulation

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
)

// The timings of an official processor.
const (
	officialInterval = 10 * time.Second
	officialExpiry   = time.Minute
	officialLatency  = 20 * time.Millisecond
)

// Official models a processor of the official SDKs. It reads at owner level 0, writes
// ownerships with no epoch and checkpoints with no condition, and steals one
// partition in each round until it has its share.
type Official struct {
	*Machine
	// Releases gives a partition up as soon as its link fails, as Python does. Go and
	// JavaScript keep the claim, and attach again in the next round.
	Releases bool

	ledger  *Ledger
	path    string
	readers sync.WaitGroup

	mu      sync.Mutex
	reading map[string]bool
}

// NewOfficial returns a processor of the group at path. Its owner id is its
// machine's name.
func NewOfficial(machine *Machine, ledger *Ledger, path string) *Official {
	ledger.mu.Lock()
	defer ledger.mu.Unlock()
	ledger.officials[machine.Name], ledger.members[machine.Name] = true, machine.Name
	machine.Store.Intercept(func(Call) Fault { return Fault{Delay: officialLatency} })
	return &Official{Machine: machine, ledger: ledger, path: path, reading: map[string]bool{}}
}

// Run takes part in the group until ctx ends, and then releases its partitions.
func (o *Official) Run(ctx context.Context) {
	for o.round(ctx); retry.Sleep(ctx, officialInterval); {
		o.round(ctx)
	}
	o.readers.Wait()
	ctx = context.WithoutCancel(ctx)
	hub, _ := o.Broker.Hub(ctx) // after a crash there is nothing to release
	for _, partition := range hub.Partitions {
		o.release(ctx, partition)
	}
}

func (o *Official) round(ctx context.Context) {
	hub, hubErr := o.Broker.Hub(ctx)
	listing, listErr := o.Store.List(ctx, o.path+"/ownership/")
	if hubErr != nil || listErr != nil {
		return
	}
	records := map[string]checkpointstore.Record{}
	for _, record := range listing.Records {
		_, partition := Call{Name: record.Name}.Record()
		records[partition] = record
	}
	var free []string
	shares := map[string][]string{o.Name: nil}
	for _, partition := range hub.Partitions {
		record := records[partition]
		if owner := record.Metadata["ownerid"]; owner == "" || listing.Time.Sub(record.Modified) > officialExpiry {
			free = append(free, partition)
		} else {
			shares[owner] = append(shares[owner], partition)
		}
	}
	for _, partition := range o.balance(shares, free, len(hub.Partitions)) {
		// A write is not abandoned, so that Run's release comes after it.
		if o.own(context.WithoutCancel(ctx), partition, o.Name, records[partition].ETag) && o.setReading(partition, true) {
			o.readers.Go(func() { o.read(ctx, partition) })
		}
	}
}

// balance returns the partitions to renew, and at most one to claim.
func (o *Official) balance(shares map[string][]string, free []string, partitions int) []string {
	mine, limit := shares[o.Name], partitions/len(shares)
	if partitions%len(shares) > 0 && len(mine) >= limit {
		limit++
	}
	largest := shares[slices.MaxFunc(slices.Sorted(maps.Keys(shares)), func(a, b string) int { return len(shares[a]) - len(shares[b]) })]
	switch {
	case len(mine) >= limit:
		return mine
	case len(free) > 0:
		return append(mine, free[0])
	case len(largest) > limit:
		return append(mine, largest[0])
	}
	return mine
}

func (o *Official) own(ctx context.Context, partition, owner, etag string) bool {
	_, written, err := o.Store.Put(ctx, o.path+"/ownership/"+partition, map[string]string{"ownerid": owner}, etag)
	return written && err == nil
}

func (o *Official) release(ctx context.Context, partition string) {
	if record, _, err := o.Store.Get(ctx, o.path+"/ownership/"+partition); err == nil && record.Metadata["ownerid"] == o.Name {
		o.own(ctx, partition, "", record.ETag)
	}
}

// setReading reports whether that was a change.
func (o *Official) setReading(partition string, reading bool) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	was := o.reading[partition]
	o.reading[partition] = reading
	return was != reading
}

// read goes on until its link is taken, whatever the ownership says.
func (o *Official) read(ctx context.Context, partition string) {
	defer o.setReading(partition, false)
	name := o.path + "/checkpoint/" + partition
	checkpoint, found, err := o.Store.Get(ctx, name)
	if err != nil {
		return
	}
	link := broker.Link{Partition: partition, Sequence: -1}
	if found {
		link.Sequence = Call{Metadata: checkpoint.Metadata}.number("sequencenumber")
	}
	_ = o.Broker.Stream(ctx, link, func(events []broker.Message) (int64, bool) { // every error ends the reader alike
		for _, event := range events {
			o.finish(partition, event.SequenceNumber)
			o.overwrite(ctx, name, map[string]string{"offset": event.Offset, "sequencenumber": strconv.FormatInt(event.SequenceNumber, 10)})
		}
		return 0, true
	})
	if o.Releases && ctx.Err() == nil {
		o.release(context.WithoutCancel(ctx), partition)
	}
}

func (o *Official) finish(partition string, sequence int64) {
	o.ledger.mu.Lock()
	defer o.ledger.mu.Unlock()
	h := o.ledger.history(partition)
	h.finishes.Record(sequence, nil)
	h.advanced = time.Now()
}

// overwrite is the unconditional write that checkpointstore.Store does not offer.
func (o *Official) overwrite(ctx context.Context, name string, metadata map[string]string) {
	records := o.Store.store.Records
	_, _ = o.Store.do(ctx, Call{Operation: Put, Name: name, Metadata: metadata}, func() bool { // the next checkpoint makes up for a failure
		stored, _, _ := records.Get(context.Background(), name)
		_, written, _ := records.Put(context.Background(), name, metadata, stored.ETag)
		return written
	})
}
