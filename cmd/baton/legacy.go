package main

import (
	"context"
	"fmt"
	"time"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/oldlease"
	"github.com/ehbaton/baton/internal/records"
)

// legacyTimeout bounds a search that only ever leads to advice.
const legacyTimeout = 3 * time.Second

// legacyAdvice is for a group that has no position in any partition. It is empty
// unless the container holds an older processor's lease.
func (e endpoints) legacyAdvice(ctx context.Context) string {
	if e.container == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, legacyTimeout)
	defer cancel()
	lease := oldlease.Find(ctx, e.container, e.target.Path())
	if lease == "" {
		return ""
	}
	return fmt.Sprintf("The group has no checkpoint, but the container holds an older processor's lease, %q, which Baton does not read. "+
		"To go on from there, stop the workers, download those blobs and give them to `baton checkpoints import`.", lease)
}

// adviseNewGroup is legacyAdvice for a group that may have checkpoints.
func (e endpoints) adviseNewGroup(ctx context.Context, flags groupFlags) string {
	ctx, cancel := context.WithTimeout(ctx, legacyTimeout)
	defer cancel()
	group, err := e.group(ctx, flags, nil, nil)
	if err != nil {
		return ""
	}
	snapshot, err := records.NewGroup(e.store, group.Path(), legacyTimeout).List(ctx)
	if err != nil {
		return ""
	}
	for _, c := range snapshot.Checkpoints {
		if c.Position != records.Beginning {
			return ""
		}
	}
	return e.legacyAdvice(ctx)
}

func hasPosition(p admin.Partition) bool {
	return p.Checkpoint != nil && (p.Checkpoint.Sequence >= 0 || p.Checkpoint.Offset != "")
}
