package records

import "context"

// Lane is a kind of store call. A store with few connections keeps the lanes apart, or
// the calls of hundreds of partitions would delay a heartbeat until the lease ran out.
type Lane int

// The lanes. A call that no [Group] made is in the first.
const (
	GroupLane     Lane = iota // listings, the hint and peers' records
	HeartbeatLane             // a member's own record
	PartitionLane             // ownerships, checkpoints and suspensions
	Lanes                     // their number
)

type laneKey struct{}

// WithLane returns the context of a store call in a lane.
func WithLane(ctx context.Context, lane Lane) context.Context {
	return context.WithValue(ctx, laneKey{}, lane)
}

// LaneOf returns the lane of the store call that has this context.
func LaneOf(ctx context.Context) Lane {
	lane, _ := ctx.Value(laneKey{}).(Lane)
	return lane
}
