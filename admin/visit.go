package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/ownership"
)

// The first heartbeat lands within milliseconds, but an expulsion takes seconds.
const (
	firstLookDelay   = 10 * time.Millisecond
	longestLookDelay = 300 * time.Millisecond
)

var (
	errLapsed    = errors.New("the lease ran out: the checkpoint store is not answering")
	errNotJoined = errors.New("could not join the consumer group in time")
)

// visit is a short membership that owns some partitions and reads none.
type visit struct {
	*Group
	member     *ownership.Member
	partitions []string
	claims     []*ownership.Claim // by index in partitions; nil where there is none
	epochs     []int64
}

func (g *Group) join(partitions []string) *visit {
	t := g.timings()
	member := ownership.Join("baton-admin-"+strings.ToLower(rand.Text()[:10]), ownership.Config{
		Group: g.records, Heartbeat: t.Heartbeat, Lease: t.Lease, ForeignExpiry: t.ForeignExpiry,
		Logger: zap.NewNop(), Changed: retry.NewSignal(), Spacing: &retry.Spacing{},
	})
	// A leaving member has no quota, so a worker that starts gives it nothing.
	member.Say(records.Leaving)
	return &visit{
		Group: g, member: member, partitions: partitions,
		claims: make([]*ownership.Claim, len(partitions)), epochs: make([]int64, len(partitions)),
	}
}

// claim takes every partition under a new epoch.
func (v *visit) claim(ctx context.Context) error {
	view, err := v.awaitEmptyGroup(ctx)
	if err != nil {
		return err
	}
	return each(ctx, v.partitions, func(ctx context.Context, i int) (err error) {
		// A view has every partition that was asked for.
		seen := view.Partitions[slices.IndexFunc(view.Partitions, func(p ownership.Partition) bool { return p.ID == v.partitions[i] })]
		if seen.Owner == "" {
			v.claims[i], v.epochs[i], err = v.member.Claim(ctx, seen)
		}
		if err == nil && v.claims[i] == nil {
			err = errTakenOver
		}
		return err
	})
}

// awaitEmptyGroup looks until the lease is valid and every expired member has
// been expelled. Expelling comes first so that a frozen one cannot wake as an owner.
func (v *visit) awaitEmptyGroup(ctx context.Context) (ownership.View, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, v.timings().OperatorJoin(), errNotJoined)
	defer cancel()
	for backoff := (retry.Backoff{First: firstLookDelay, Max: longestLookDelay}); ; {
		view, err := v.member.Look(ctx, v.partitions)
		if err == nil {
			v.member.Resume(view)
			if len(view.Peers) > 0 {
				err = v.checkAlone(ctx)
			} else if v.member.Held() {
				return view, nil
			}
		}
		if err == nil {
			err = v.member.Err()
		}
		if _, live := errors.AsType[*LiveError](err); live || errors.Is(err, checkpointstore.ErrAccessDenied) {
			return view, err
		}
		if !backoff.Wait(ctx) {
			return view, errors.Join(context.Cause(ctx), err)
		}
	}
}

func (v *visit) checkAlone(ctx context.Context) error {
	snapshot, err := v.records.List(ctx)
	if err != nil {
		return err
	}
	return v.checkStopped(snapshot, v.member.ID())
}

// leave releases the partitions and deletes the member record. A failed release
// needs no report: an ownership ends with its owner's member record.
func (v *visit) leave(ctx context.Context) error {
	strays := v.member.Strays()
	_ = each(ctx, v.partitions, func(ctx context.Context, i int) error {
		if v.claims[i] != nil {
			_ = v.claims[i].Release(ctx)
		} else if slices.Contains(strays, v.partitions[i]) {
			_ = v.member.ReleaseStray(ctx, v.partitions[i])
		}
		return nil
	})
	if err := v.member.Leave(ctx); err != nil {
		return fmt.Errorf("could not leave the group, so workers may wait %s for its partitions: %w", v.timings().Lease, err)
	}
	return nil
}
