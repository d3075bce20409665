package records

import "time"

// PartitionState says what a partition is doing. An owner judges it, shows it in its status and
// metrics, and stores it while the partition is unhealthy. Package processor documents each.
type PartitionState string

// The states of an owned partition.
const (
	Starting   PartitionState = "starting"
	Receiving  PartitionState = "receiving"
	Unsaved    PartitionState = "unsaved"
	Recovering PartitionState = "recovering"
	Paused     PartitionState = "paused"
	Unread     PartitionState = "unread"
	Stalled    PartitionState = "stalled"
	Held       PartitionState = "held"
	Stopping   PartitionState = "stopping"
	Failed     PartitionState = "failed"
)

// NoEvent stands for a sequence number where no event is at fault, or none is known.
const NoEvent = -1

// Trouble is why a partition does not move, as its owner tells operators. It is in the
// ownership record so that it ends with the ownership, whoever writes next.
type Trouble struct {
	State    PartitionState // empty if there is no trouble
	Sequence int64          // of the event at fault if held, or else the first unprocessed
	Since    time.Time      // by the store's clock
	Error    string
	Enqueued time.Time // of the first unprocessed event, by the hub's clock; zero if unknown
	// Earlier says that events before the one at fault are unfinished.
	Earlier bool
}
