package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/ownership"
)

var (
	errLeaseLost = errors.New("the lease ran out: the checkpoint store is not answering")
	errNotJoined = errors.New("could not join the consumer group in time")
)

// hold is a short membership that owns some partitions and reads none.
type hold struct {
	*Group
	member     *ownership.Member
	partitions []string
	claims     []*ownership.Claim // by index in partitions; nil where there is none
	epochs     []int64
}

func (g *Group) join(partitions []string) *hold {
	member := ownership.Join("baton-admin-"+strings.ToLower(rand.Text()[:10]), ownership.Config{
		Group: g.records, Heartbeat: heartbeat, Lease: lease, ForeignExpiry: g.config.ForeignExpiry,
		Logger: zap.NewNop(), Changed: retry.NewSignal(), Spacing: &retry.Spacing{},
	})
	// A leaving member has no quota, so a worker that starts gives it nothing.
	member.Say(records.Leaving)
	return &hold{
		Group: g, member: member, partitions: partitions,
		claims: make([]*ownership.Claim, len(partitions)), epochs: make([]int64, len(partitions)),
	}
}

// claim takes every partition under a new epoch.
func (h *hold) claim(ctx context.Context) error {
	view, err := h.awaitEmptyGroup(ctx)
	if err != nil {
		return err
	}
	return each(ctx, h.partitions, func(ctx context.Context, i int) (err error) {
		// A view has every partition that was asked for.
		seen := view.Partitions[slices.IndexFunc(view.Partitions, func(p ownership.Partition) bool { return p.ID == h.partitions[i] })]
		if seen.Owner == "" {
			h.claims[i], h.epochs[i], err = h.member.Claim(ctx, seen)
		}
		if err == nil && h.claims[i] == nil {
			err = errTakenOver
		}
		return err
	})
}

// awaitEmptyGroup looks until the lease is held and every expired member has
// been expelled. Expelling comes first so that a frozen one cannot wake as an owner.
func (h *hold) awaitEmptyGroup(ctx context.Context) (ownership.View, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*lease, errNotJoined)
	defer cancel()
	for backoff := (retry.Backoff{First: pause / 10, Max: 3 * pause}); ; {
		view, err := h.member.Look(ctx, h.partitions)
		if err == nil {
			h.member.Resume(view)
			if len(view.Peers) > 0 {
				err = h.checkAlone(ctx)
			} else if h.member.Held() {
				return view, nil
			}
		}
		if err == nil {
			err = h.member.Err()
		}
		if _, live := errors.AsType[*LiveError](err); live || errors.Is(err, checkpointstore.ErrAccessDenied) {
			return view, err
		}
		if !backoff.Wait(ctx) {
			return view, errors.Join(context.Cause(ctx), err)
		}
	}
}

func (h *hold) checkAlone(ctx context.Context) error {
	snapshot, err := h.records.List(ctx)
	if err != nil {
		return err
	}
	return h.checkStopped(snapshot, h.member.ID())
}

// leave releases the partitions and deletes the member record. A failed release
// needs no report: an ownership ends with its owner's member record.
func (h *hold) leave(ctx context.Context) error {
	strays := h.member.Strays()
	_ = each(ctx, h.partitions, func(ctx context.Context, i int) error {
		if h.claims[i] != nil {
			_ = h.claims[i].Release(ctx)
		} else if slices.Contains(strays, h.partitions[i]) {
			_ = h.member.ReleaseStray(ctx, h.partitions[i])
		}
		return nil
	})
	if err := h.member.Leave(ctx); err != nil {
		return fmt.Errorf("could not leave the group, so workers may wait %s for its partitions: %w", lease, err)
	}
	return nil
}
