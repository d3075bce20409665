package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/connect"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/processor"
)

// parallel bounds the partitions worked on at once.
const parallel = 16

// Options configures a [Group]. A zero field means its default.
type Options struct {
	// GroupPath is "namespace/hub/group" in the letter case to use in the store.
	// The default is the spelling that already has state, or else lower case.
	GroupPath string
	// Timings should be those that the workers have. They say how long to wait for an
	// owner, how soon the suspensions of a call that is killed expire, and when an official
	// processor counts as gone. The default is the processor's defaults, so pass
	// postgres.Timings() if the workers use those.
	Timings processor.Timings
	// Notify is told, in a sentence for people, what a call waits for and what it
	// notices on the way. It runs on the caller's goroutine. The default is silence.
	Notify func(note string)
	// Force lets every call go on where it would refuse with a [*RiskError]. Open a
	// separate group with it for the one call that needs it. The default is to refuse.
	Force bool
}

// Group operates one consumer group, through its state in the store and a connection to
// its hub. It is not a member, and owns no partition. It is safe for concurrent use.
type Group struct {
	target  broker.Target
	dial    broker.Dialer
	broker  *broker.Monitor
	records *records.Group
	timings timing.Timings
	notify  func(note string)
	force   bool
}

// Open finds the group in the store. It writes nothing, and does not reach the hub
// yet. Nil options mean the defaults. End the group with [Group.Close].
func Open(ctx context.Context, hub processor.Hub, store checkpointstore.Store, options *Options) (*Group, error) {
	if store == nil {
		return nil, errors.New("the checkpoint store is nil: use the one that the group's processors have")
	}
	o := orZero(options)
	target, err := broker.Target(hub).Resolve()
	if err != nil {
		return nil, err
	}
	timings, err := resolveTimings(timing.Timings(o.Timings))
	if err != nil {
		return nil, err
	}
	group, err := connect.Group(ctx, store, target.Path(), strings.TrimSpace(o.GroupPath), timings)
	if err != nil {
		return nil, err
	}
	dial := broker.DialerFrom(ctx)
	return &Group{
		target: target, dial: dial, broker: broker.NewMonitor(dial(target)),
		records: group, timings: timings, notify: o.Notify, force: o.Force,
	}, nil
}

// resolveTimings takes any foreign expiry: an operator has no ownerships to refresh within it.
func resolveTimings(t timing.Timings) (timing.Timings, error) {
	expiry := cmp.Or(t.ForeignExpiry, timing.Default.ForeignExpiry)
	if expiry < 0 {
		return t, fmt.Errorf("the foreign expiry must not be negative, but is %s", expiry)
	}
	t.ForeignExpiry, t.OwnershipRefresh = 0, 0
	t, err := t.Resolve()
	t.ForeignExpiry = expiry
	return t, err
}

func orZero[T any](options *T) (value T) {
	if options != nil {
		value = *options
	}
	return value
}

// Close ends the connection to the hub. The store stays open.
func (g *Group) Close() { g.broker.Close() }

// Path returns "namespace/hub/group" as the store spells it.
func (g *Group) Path() string { return g.records.Path() }

func (g *Group) notef(format string, args ...any) {
	if g.notify != nil {
		g.notify(fmt.Sprintf(format, args...))
	}
}

// choose describes the hub and returns the partitions named, once each and in order,
// or all of them for nil.
func (g *Group) choose(ctx context.Context, named []string) (broker.Hub, []string, error) {
	hub, err := g.broker.Hub(ctx)
	if err != nil || named == nil {
		return hub, hub.Partitions, err
	}
	partitions, err := tidy(named)
	for _, id := range partitions {
		err = errors.Join(err, hub.CheckPartition(id))
	}
	return hub, partitions, err
}

// tidy refuses an empty list that is not nil: a filter that matched nothing must not
// widen a call to every partition.
func tidy(named []string) ([]string, error) {
	if len(named) == 0 {
		return nil, errors.New("the list of partitions is empty: use nil for all of them")
	}
	partitions := make([]string, len(named))
	for i, id := range named {
		partitions[i] = strings.TrimSpace(id)
	}
	slices.SortFunc(partitions, records.ComparePartitions)
	return slices.Compact(partitions), nil
}

// ends reads the partitions' properties at the monitor's pace. It stops at the
// first error, and leaves nil for those that it did not read.
func (g *Group) ends(ctx context.Context, partitions []string) ([]*broker.Partition, error) {
	ends := make([]*broker.Partition, len(partitions))
	return ends, each(ctx, partitions, func(ctx context.Context, i int) error {
		end, err := g.broker.Partition(ctx, partitions[i])
		if err == nil {
			ends[i] = &end
		}
		return err
	})
}

// each calls do with the index of each partition, several at once. The first
// failure ends the context of the others.
func each(ctx context.Context, partitions []string, do func(ctx context.Context, i int) error) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(parallel)
	for i, id := range partitions {
		calls.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if err := do(ctx, i); err != nil {
				return fmt.Errorf("partition %s: %w", id, err)
			}
			return nil
		})
	}
	return calls.Wait()
}
