package records

import (
	"context"

	"github.com/ehbaton/baton/checkpointstore"
)

// Suspension keeps every member off a partition for as long as it stands.
type Suspension struct {
	Version
	Partition string
	Reason    string
	// Holder is empty for one that stands until it is deleted. Otherwise it names a
	// member, and the suspension is void once that member's record is gone.
	Holder string
}

func parseSuspension(partition string, r checkpointstore.Record) Suspension {
	return Suspension{Version: versionOf(r), Partition: partition, Reason: decodeText(r.Metadata[keyReason]), Holder: r.Metadata[keyHolder]}
}

// Suspension reads a suspension, which may not exist.
func (g *Group) Suspension(ctx context.Context, partition string) (Suspension, error) {
	r, err := g.get(ctx, suspensionFolder, partition)
	return parseSuspension(partition, r), err
}

// PutSuspension writes s and returns it with its new version.
func (g *Group) PutSuspension(ctx context.Context, s Suspension) (_ Suspension, written bool, err error) {
	metadata := map[string]string{keyReason: encodeText(s.Reason), keyHolder: s.Holder}
	s.Version, written, err = g.put(ctx, suspensionFolder, s.Partition, metadata, s.ETag)
	return s, written, err
}

// DeleteSuspension removes this version of a suspension.
func (g *Group) DeleteSuspension(ctx context.Context, s Suspension) (deleted bool, err error) {
	return g.delete(ctx, suspensionFolder, s.Partition, s.ETag)
}

// Suspended asks the store whether a suspension stands.
//
// An owner asks after its claim has landed, and an operator reads the ownership after
// the suspension has. So one of them sees the other, whatever their listings said.
func (g *Group) Suspended(ctx context.Context, partition string) (bool, error) {
	s, err := g.Suspension(ctx, partition)
	if err != nil || s.Holder == "" {
		return s.Exists(), err
	}
	holder, err := g.Member(ctx, s.Holder)
	return holder.Exists(), err
}
