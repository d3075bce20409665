package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ehbaton/baton/internal/records"
)

// ResumeOptions configures [Group.Resume].
type ResumeOptions struct {
	// Partitions are the ids to resume. The default, nil, is all that are suspended.
	Partitions []string
	// Reason resumes only the partitions that were suspended with it. The default is any reason.
	Reason string
}

// Resume ends suspensions, and returns the partitions that had one. Members take them
// at their next listing, and go on from the checkpoints. It refuses with [ErrBusy], and
// resumes nothing, if a reset or a skip that is under way has suspended one of them.
//
// With neither Partitions nor Reason, it refuses with a [*RiskError] if the suspensions
// have different reasons, since some are then probably someone else's.
func (g *Group) Resume(ctx context.Context, options *ResumeOptions) ([]string, error) {
	o := orZero(options)
	snapshot, err := g.list(ctx)
	if err != nil {
		return nil, err
	}
	if err := g.checkKnown(snapshot); err != nil {
		return nil, err
	}
	partitions, err := g.chooseSuspended(ctx, snapshot, o)
	if err != nil {
		return nil, err
	}
	if err := g.checkIdle(snapshot, partitions); err != nil {
		return nil, err
	}
	resumed, err := eachThat(ctx, partitions, func(ctx context.Context, id string) (bool, error) {
		existed := false
		err := persist(ctx, func() (bool, error) {
			s, err := g.records.Suspension(ctx, id)
			if err != nil || !s.Exists() {
				return err == nil, err
			}
			if err := g.checkHolder(ctx, s, snapshot.Time); err != nil {
				return false, err
			}
			if byReason := o.Partitions == nil || o.Reason != ""; byReason && s.Holder == "" && s.Reason != snapshot.Suspensions[id].Reason {
				return true, fmt.Errorf("somebody has just suspended it for another reason, %.80q, so it stays suspended", s.Reason)
			}
			existed = true
			return g.records.DeleteSuspension(ctx, s)
		})
		return existed && err == nil, err
	})
	g.hint(ctx, resumed)
	return resumed, err
}

// chooseSuspended returns the partitions that the options mean.
func (g *Group) chooseSuspended(ctx context.Context, snapshot records.Snapshot, o ResumeOptions) (partitions []string, err error) {
	partitions = slices.SortedFunc(maps.Keys(snapshot.Suspensions), records.ComparePartitions)
	if o.Partitions != nil {
		if partitions, err = tidy(o.Partitions); err != nil {
			return nil, err
		}
		// The hub is asked only about a partition that may be mistyped.
		if others := slices.DeleteFunc(slices.Clone(partitions), func(id string) bool { return snapshot.Suspensions[id].Exists() }); len(others) > 0 {
			if _, _, err := g.choose(ctx, others); err != nil {
				return nil, err
			}
		}
	}
	byReason := map[string][]string{}
	for _, id := range partitions {
		if s := snapshot.Suspensions[id]; s.Exists() && s.Holder == "" {
			byReason[s.Reason] = append(byReason[s.Reason], id)
		}
	}
	switch chosen := byReason[records.BoundText(o.Reason)]; {
	case o.Reason != "" && len(chosen) == 0 && len(byReason) > 0:
		return nil, fmt.Errorf("no suspension has the reason %.80q: there are %s", o.Reason, describeReasons(byReason))
	case o.Reason != "":
		return chosen, nil
	case o.Partitions == nil && len(byReason) > 1:
		return partitions, g.risk("the suspensions have different reasons, so some may be someone else's: "+describeReasons(byReason),
			"Resume yours by their reason (--reason) or their partitions (--partition)")
	}
	return partitions, nil
}

func describeReasons(byReason map[string][]string) string {
	return listSome(slices.Sorted(maps.Keys(byReason)), func(reason string) string {
		if reason == "" {
			return "no reason for " + describePartitions(byReason[reason])
		}
		return fmt.Sprintf("%q for %s", reason, describePartitions(byReason[reason]))
	})
}
