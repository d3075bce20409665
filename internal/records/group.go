package records

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ehbaton/baton/checkpointstore"
)

// partitionCalls bounds the requests in flight for partitions' records. Members'
// records, the hint and listings do not queue behind them, so the lease is never delayed.
const partitionCalls = 64

// Group reads and writes the records of one consumer group. Every call has a
// deadline. Every write is conditional on the version in the value given, and
// creates the record where that is zero.
type Group struct {
	store   checkpointstore.Store
	path    string
	timeout time.Duration
	slots   *semaphore.Weighted
	beating atomic.Pointer[string] // the id of the member record that was written last
}

// NewGroup returns the group stored under path, "namespace/hub/group" as
// [Locate] spells it.
func NewGroup(store checkpointstore.Store, path string, timeout time.Duration) *Group {
	return &Group{store: store, path: path, timeout: timeout, slots: semaphore.NewWeighted(partitionCalls)}
}

// Path returns the spelling under which the group is stored.
func (g *Group) Path() string { return g.path }

// Snapshot is one listing of a group. It is not atomic.
type Snapshot struct {
	Time        time.Time // by the store's clock
	Members     map[string]Member
	Ownerships  map[string]Ownership
	Checkpoints map[string]Checkpoint
	Suspensions map[string]Suspension
	Changed     string // the hint's ETag
}

// List reads the whole group with one listing.
func (g *Group) List(ctx context.Context) (Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	prefix := g.path + "/"
	listing, err := g.store.List(ctx, prefix)
	if err != nil {
		return Snapshot{}, err
	}
	s := Snapshot{
		Time:        listing.Time,
		Members:     map[string]Member{},
		Suspensions: map[string]Suspension{},
		Ownerships:  make(map[string]Ownership, len(listing.Records)/2),
		Checkpoints: make(map[string]Checkpoint, len(listing.Records)/2),
	}
	for _, r := range listing.Records {
		folder, id, _ := strings.Cut(strings.TrimPrefix(r.Name, prefix), "/")
		if r.Name == prefix+changedRecord {
			s.Changed = r.ETag
		}
		if id == "" || strings.Contains(id, "/") {
			continue
		}
		switch folder {
		case memberFolder:
			s.Members[id] = parseMember(id, r)
		case ownershipFolder:
			s.Ownerships[id] = parseOwnership(id, r)
		case checkpointFolder:
			s.Checkpoints[id] = parseCheckpoint(id, r)
		case suspensionFolder:
			s.Suspensions[id] = parseSuspension(id, r)
		}
	}
	return s, nil
}

// Member reads a member record, which may not exist.
func (g *Group) Member(ctx context.Context, id string) (Member, error) {
	r, err := g.get(ctx, memberFolder, id)
	return parseMember(id, r), err
}

// Ownership reads an ownership record, which may not exist.
func (g *Group) Ownership(ctx context.Context, partition string) (Ownership, error) {
	r, err := g.get(ctx, ownershipFolder, partition)
	return parseOwnership(partition, r), err
}

// Checkpoint reads a checkpoint, which may not exist.
func (g *Group) Checkpoint(ctx context.Context, partition string) (Checkpoint, error) {
	r, err := g.get(ctx, checkpointFolder, partition)
	return parseCheckpoint(partition, r), err
}

// PutMember writes m and returns it with its new version.
func (g *Group) PutMember(ctx context.Context, m Member) (_ Member, written bool, err error) {
	g.beating.Store(new(m.ID))
	m.Version, written, err = g.put(ctx, memberFolder, m.ID, m.metadata(), m.ETag)
	return m, written, err
}

// PutOwnership writes o and returns it with its new version.
func (g *Group) PutOwnership(ctx context.Context, o Ownership) (_ Ownership, written bool, err error) {
	o.Version, written, err = g.put(ctx, ownershipFolder, o.Partition, o.metadata(), o.ETag)
	return o, written, err
}

// PutCheckpoint writes c and returns it with its new version.
func (g *Group) PutCheckpoint(ctx context.Context, c Checkpoint) (_ Checkpoint, written bool, err error) {
	c.Version, written, err = g.put(ctx, checkpointFolder, c.Partition, c.metadata(), c.ETag)
	return c, written, err
}

// DeleteMember removes this version of a member record.
func (g *Group) DeleteMember(ctx context.Context, m Member) (deleted bool, err error) {
	return g.delete(ctx, memberFolder, m.ID, m.ETag)
}

func (g *Group) delete(ctx context.Context, folder, id, etag string) (deleted bool, err error) {
	_, deleted, err = g.call(ctx, folder, id, func(ctx context.Context, name string) (checkpointstore.Record, bool, error) {
		deleted, err := g.store.Delete(ctx, name, etag)
		return checkpointstore.Record{}, deleted, err
	})
	return deleted, err
}

// CheckRights returns an error if the store denies reading or deleting a record,
// neither of which a healthy fleet needs until a member dies. It changes nothing.
func (g *Group) CheckRights(ctx context.Context) error {
	// No owner id is a bare word.
	absent := Member{ID: "rights", Version: Version{ETag: "0x8D0000000000000"}}
	var errs [2]error
	var calls sync.WaitGroup
	calls.Go(func() { _, errs[0] = g.Member(ctx, absent.ID) })
	calls.Go(func() { _, errs[1] = g.DeleteMember(ctx, absent) })
	calls.Wait()
	for i, right := range []string{"read", "delete"} {
		// A store may refuse the made-up ETag, and an outage shows soon enough.
		if errors.Is(errs[i], checkpointstore.ErrAccessDenied) {
			return fmt.Errorf("taking over from a dead member needs the right to %s records: %w", right, errs[i])
		}
	}
	return nil
}

func (g *Group) get(ctx context.Context, folder, id string) (checkpointstore.Record, error) {
	r, found, err := g.call(ctx, folder, id, g.store.Get)
	if !found {
		r = checkpointstore.Record{}
	}
	return r, err
}

func (g *Group) put(ctx context.Context, folder, id string, metadata map[string]string, etag string) (_ Version, written bool, err error) {
	r, written, err := g.call(ctx, folder, id, func(ctx context.Context, name string) (checkpointstore.Record, bool, error) {
		return g.store.Put(ctx, name, metadata, etag)
	})
	return versionOf(r), written, err
}

type storeCall func(ctx context.Context, name string) (checkpointstore.Record, bool, error)

// call gives do one deadline, which covers the wait for a slot.
func (g *Group) call(ctx context.Context, folder, id string, do storeCall) (checkpointstore.Record, bool, error) {
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	lane := g.lane(folder, id)
	if lane == PartitionLane {
		if err := g.slots.Acquire(ctx, 1); err != nil {
			return checkpointstore.Record{}, false, err
		}
		defer g.slots.Release(1)
	}
	return do(WithLane(ctx, lane), g.path+"/"+strings.TrimPrefix(folder+"/"+id, "/"))
}

// lane counts a read of the member's own record as part of its heartbeat, which needs
// one after a lost reply.
func (g *Group) lane(folder, id string) Lane {
	switch own := g.beating.Load(); {
	case folder == memberFolder && own != nil && *own == id:
		return HeartbeatLane
	case folder == memberFolder || folder == "":
		return GroupLane
	}
	return PartitionLane
}
