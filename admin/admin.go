// Package admin looks at a consumer group from outside, and moves the
// checkpoints of one that has stopped.
package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/clean"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/timing"
)

// parallel bounds the partitions worked on at once.
const parallel = 16

// Config names a consumer group.
type Config struct {
	Store checkpointstore.Store
	// Broker may be nil for [Group.Checkpoints].
	Broker *broker.Monitor
	// Path is "namespace/hub/group" as given, and Spelling, if set, the letter
	// case to use in the store.
	Path, Spelling string
	// ForeignExpiry is the age at which an official processor's ownership is
	// void. The default is two minutes.
	ForeignExpiry time.Duration
}

// Group is a consumer group's state in the store, and its hub.
type Group struct {
	config  Config
	records *records.Group
}

// Open finds the group in the store. It writes nothing.
func Open(ctx context.Context, config Config) (*Group, error) {
	config.ForeignExpiry = cmp.Or(config.ForeignExpiry, timing.Default.ForeignExpiry)
	var path string
	var err error
	if spelling := clean.Value(config.Spelling); spelling != "" {
		path, err = records.CheckSpelling(spelling, config.Path)
	} else {
		path, err = records.Locate(ctx, config.Store, config.Path, timing.Default.Call())
	}
	if err != nil {
		return nil, err
	}
	return &Group{config: config, records: records.NewGroup(config.Store, path, timing.Default.Call())}, nil
}

// Path returns the spelling under which the group is stored.
func (g *Group) Path() string { return g.records.Path() }

// Checkpoints returns the stored checkpoints in order. It does not use the broker.
func (g *Group) Checkpoints(ctx context.Context) ([]records.Checkpoint, error) {
	snapshot, err := g.records.List(ctx)
	return slices.SortedFunc(maps.Values(snapshot.Checkpoints), func(a, b records.Checkpoint) int {
		return records.ComparePartitions(a.Partition, b.Partition)
	}), err
}

// ends reads the partitions' properties at the monitor's pace. It stops at the
// first error, and leaves nil for those that it did not read.
func (g *Group) ends(ctx context.Context, partitions []string) ([]*broker.Partition, error) {
	ends := make([]*broker.Partition, len(partitions))
	return ends, each(ctx, partitions, func(ctx context.Context, i int) error {
		end, err := g.config.Broker.Partition(ctx, partitions[i])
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
