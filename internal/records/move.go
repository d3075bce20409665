package records

// Move is a write of a checkpoint that a store makes inside a transaction of its own.
// The store need not know what the keys mean.
type Move struct {
	// Name is the record's.
	Name string
	// Epoch and Position are keys with the values that the record must still have.
	Epoch, Position map[string]string
	// Metadata replaces the record's.
	Metadata map[string]string
}

// CheckpointName returns the name of a partition's checkpoint in the store.
func (g *Group) CheckpointName(partition string) string {
	return g.path + "/" + checkpointFolder + "/" + partition
}

// Move describes the step from a checkpoint that a tenure wrote to its next.
func (g *Group) Move(from, to Checkpoint) Move {
	stored := from.metadata()
	return Move{
		Name:     g.CheckpointName(from.Partition),
		Epoch:    map[string]string{keyEpoch: stored[keyEpoch]},
		Position: map[string]string{keyOffset: stored[keyOffset], keySequence: stored[keySequence]},
		Metadata: to.metadata(),
	}
}
