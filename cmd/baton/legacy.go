package main

import (
	"context"
	"fmt"
	"time"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/oldlease"
)

// legacyTimeout bounds the search in a container that may hold many other things.
const legacyTimeout = 3 * time.Second

const importOlderLeases = "To go on from there, stop the workers, download those blobs and give them to `baton checkpoints import`"

// olderLease names a blob in which an older processor keeps a lease of the group, if it finds one.
func (e endpoints) olderLease(ctx context.Context) string {
	if e.container == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, legacyTimeout)
	defer cancel()
	return oldlease.Find(ctx, e.container, e.target.Path())
}

func describeOlderLease(name string) string {
	return fmt.Sprintf("the container holds an older processor's lease, %q, which Baton does not read", name)
}

// legacyAdvice is for a group that has no position in any partition. It is empty
// unless the container holds an older processor's lease.
func (e endpoints) legacyAdvice(ctx context.Context) string {
	lease := e.olderLease(ctx)
	if lease == "" {
		return ""
	}
	return "The group has no checkpoint, but " + describeOlderLease(lease) + ". " + importOlderLeases + "."
}

func hasPosition(p admin.Partition) bool {
	return p.Checkpoint != nil && (p.Checkpoint.Sequence >= 0 || p.Checkpoint.Offset != "")
}
