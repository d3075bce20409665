package ownership

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ehbaton/baton/internal/records"
)

// claim is a member's ownership of one partition.
type claim struct {
	member *member
	calls  *semaphore.Weighted // one at a time for the record
	record records.Ownership   // guarded by calls
	clock  storeClock
	// annotate, if set, adds to each write what operators and the next owner should know.
	// Otherwise the record keeps what a former owner said.
	annotate func(*records.Ownership)
}

// claim takes a partition as a listing saw it, and returns the claim and its epoch.
// It returns no claim and no error if the record has changed since. The write is
// not abandoned when ctx ends, so that the caller can release what it got.
func (m *member) claim(ctx context.Context, p partitionView) (*claim, int64, error) {
	want := p.record
	want.Owner, want.Epoch, want.Trouble = m.id, m.nextEpoch(p.ID, p.epochFloor), records.Trouble{}
	got, written, err := m.group.PutOwnership(context.WithoutCancel(ctx), want)
	if !written {
		// The write may have landed with its reply lost.
		var readErr error
		got, readErr = m.group.Ownership(ctx, p.ID)
		err = cmp.Or(err, readErr)
		if readErr != nil || got.Owner != m.id || got.Epoch != want.Epoch {
			if err != nil || got.Owner == m.id {
				m.setUnsure(p.ID, true)
			}
			return nil, 0, err
		}
	}
	m.setUnsure(p.ID, false)
	return &claim{member: m, calls: semaphore.NewWeighted(1), record: got, clock: storeClock{store: got.Modified, own: time.Now()}}, got.Epoch, nil
}

// refresh rewrites the record so that official processors see it alive. It
// reports whether the partition is still this member's.
func (c *claim) refresh(ctx context.Context) (bool, error) {
	return c.alone(ctx, func() (bool, error) { return c.write(ctx, c.member.id) })
}

// renew moves the ownership to a new epoch, for a new tenure. It returns zero if
// the partition is no longer this member's.
func (c *claim) renew(ctx context.Context) (int64, error) {
	var epoch int64
	owned, err := c.alone(ctx, func() (bool, error) {
		epoch = c.member.nextEpoch(c.record.Partition, c.record.Modified.UnixMilli())
		c.record.Epoch = epoch
		return c.write(ctx, c.member.id)
	})
	if !owned {
		return 0, err
	}
	return epoch, nil
}

// confirm asks the store whether the partition is still this member's, and
// recreates a record that has vanished.
func (c *claim) confirm(ctx context.Context) (bool, error) {
	return c.alone(ctx, func() (bool, error) {
		if owned, err := c.read(ctx); !owned || c.record.Exists() {
			return owned, err
		}
		return c.write(ctx, c.member.id)
	})
}

// release empties the record's owner if that is still this member. The epoch stays.
func (c *claim) release(ctx context.Context) error {
	_, err := c.alone(ctx, func() (bool, error) { return c.write(ctx, "") })
	c.member.setUnsure(c.record.Partition, err != nil)
	return err
}

// releaseStray releases a partition if the store says that it is this member's
// although the member has no claim on it: a claim landed late, or a release failed.
func (m *member) releaseStray(ctx context.Context, partition string) error {
	stored, err := m.group.Ownership(ctx, partition)
	if err != nil || stored.Owner != m.id {
		return err
	}
	return (&claim{member: m, calls: semaphore.NewWeighted(1), record: stored}).release(ctx)
}

// strays returns the partitions that may name this member although it has no claim on them.
func (m *member) strays() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.unsure))
}

func (c *claim) alone(ctx context.Context, do func() (bool, error)) (bool, error) {
	if err := c.calls.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer c.calls.Release(1)
	return do()
}

// write stores the given owner, unless the record names another member or none.
func (c *claim) write(ctx context.Context, owner string) (bool, error) {
	for range conflictRounds {
		if owner == "" && !c.record.Exists() {
			return false, nil
		}
		want := c.record
		want.Owner, want.Heir = owner, ""
		if c.annotate != nil {
			c.annotate(&want)
		}
		got, written, err := c.member.group.PutOwnership(ctx, want)
		if err != nil {
			return false, err
		}
		if written {
			c.record = got
			return true, nil
		}
		if owned, err := c.read(ctx); !owned {
			return false, err
		}
	}
	return false, errContended
}

// read adopts the stored version if the record is this member's or has vanished.
func (c *claim) read(ctx context.Context) (bool, error) {
	stored, err := c.member.group.Ownership(ctx, c.record.Partition)
	if err != nil || stored.Exists() && stored.Owner != c.member.id {
		return false, err
	}
	c.record.Version = stored.Version
	return true, nil
}

// nextEpoch returns an epoch of at least floor that is above every one that this
// member has seen or tried on the partition.
func (m *member) nextEpoch(partition string, floor int64) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.epochs[partition] = max(m.epochs[partition]+1, floor)
	return m.epochs[partition]
}

func (m *member) setUnsure(partition string, unsure bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if unsure {
		m.unsure[partition] = true
	} else {
		delete(m.unsure, partition)
	}
}
