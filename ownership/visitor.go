package ownership

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/timing"
)

const visitorName = "baton-admin"

// ErrLapsed means that a [Visitor]'s lease is not valid, so what it owns may be taken from it.
var ErrLapsed = errors.New("the lease ran out: the checkpoint store is not answering, or this process was paused")

// Visitor is an operator's command as a member of a group. It may own partitions, and reads
// none. If the command dies, its peers expel it and free them.
type Visitor struct {
	member     *member
	partitions []string
	view       groupView // List's

	mu     sync.Mutex
	claims map[string]*claim
}

// Visit joins a group, to work on some partitions. End the visit with [Visitor.Leave].
func Visit(group *records.Group, timings timing.Timings, partitions []string) *Visitor {
	// A leaving member has no quota, so no worker gives it anything.
	// It lists every feature, so the others go on as they were.
	record := records.Member{ID: newID(visitorName), State: records.Leaving, Features: []records.Feature{records.Hints, records.Loads, records.Suspends, records.Seeks}}
	config := memberConfig{group: group, timings: timings, log: zap.NewNop(), spacing: &retry.Spacing{}, wake: retry.NewSignal()}
	return &Visitor{member: join(record, config), partitions: partitions, claims: map[string]*claim{}}
}

// IsVisitor reports whether an owner id is a [Visitor]'s.
func IsVisitor(id string) bool { return id[:max(0, strings.LastIndex(id, "-"))] == visitorName }

// ID returns the visitor's owner id.
func (v *Visitor) ID() string { return v.member.id }

// List expels the members that have expired, as any member does, so that none can wake as an
// owner. It returns the rest of the group, and fails with [ErrLapsed] if the visitor has been
// expelled itself. No other call may be under way.
func (v *Visitor) List(ctx context.Context) (records.Snapshot, error) {
	if v.member.alive.Err() != nil {
		return records.Snapshot{}, ErrLapsed
	}
	view, err := v.member.list(ctx, v.partitions)
	if err == nil {
		v.view = view
		v.member.resume(view)
	}
	return view.Snapshot, cmp.Or(err, view.Trouble)
}

// Lease reports whether the lease is valid, and the error of the latest heartbeat. The lease
// becomes valid at the first List after a heartbeat.
func (v *Visitor) Lease() (valid bool, _ error) { return v.member.Valid(), v.member.heartbeatErr() }

// Hint asks the members that rest to list the group. It does not wait.
func (v *Visitor) Hint() { v.member.hint() }

// Claim takes one of the partitions, and returns its new epoch. That is zero if the partition
// was not free at the latest List, or has been taken since.
func (v *Visitor) Claim(ctx context.Context, partition string) (int64, error) {
	i := slices.IndexFunc(v.view.Partitions, func(p partitionView) bool {
		// One in this member's name has had a write of unknown outcome.
		return p.ID == partition && (p.Owner == "" || p.Owner == v.member.id)
	})
	if i < 0 {
		return 0, nil
	}
	claim, epoch, err := v.member.claim(ctx, v.view.Partitions[i])
	v.mu.Lock()
	defer v.mu.Unlock()
	v.claims[partition] = claim
	return epoch, err
}

// Release gives a partition up, if the visitor has it. With reset, it also erases a former
// owner's note of unsaved work, since the operator has chosen what is delivered.
func (v *Visitor) Release(ctx context.Context, partition string, reset bool) error {
	v.mu.Lock()
	claim := v.claims[partition]
	v.mu.Unlock()
	switch {
	case claim != nil:
		if reset {
			claim.record.Repeat = records.Repeat{}
		}
		return claim.release(ctx)
	case slices.Contains(v.member.strays(), partition):
		return v.member.releaseStray(ctx, partition)
	}
	return nil
}

// Leave deletes the member record, which frees whatever still names the visitor.
func (v *Visitor) Leave(ctx context.Context) error { return v.member.leave(ctx) }
