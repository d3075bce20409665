package ownership

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/retry"
)

// watchHub keeps the partition list and the hub's health current, and wakes
// the loop when either changes. It is apart from the loop so that a hub that
// hangs never delays a listing.
func (i *Instance) watchHub(ctx context.Context) {
	known, _ := i.broker.Known()
	lost := false
	for wait := i.timings.PartitionRefresh; retry.SleepOrWake(ctx, wait, i.broker.Trouble); {
		hub, err := i.broker.Hub(ctx)
		if ctx.Err() != nil {
			return
		}
		if !slices.Equal(hub.Partitions, known.Partitions) {
			i.log.Info("the hub's partitions changed", zap.Int("partitions", len(hub.Partitions)))
			i.wake.Raise()
		}
		known = hub
		if _, health := i.broker.Known(); lost != unreachable(health, i.timings) {
			if lost = !lost; lost {
				i.log.Error("cannot reach the event hub; peers that can will take this instance's partitions", zap.Error(err))
			} else {
				i.log.Info("the event hub is reachable again")
			}
			i.wake.Raise()
		}
		if wait = i.timings.PartitionRefresh; err != nil {
			wait = 0
		}
		retry.Sleep(ctx, i.timings.Retry())
		wait -= i.timings.Retry()
	}
}

// watchPartitions judges every partition more often than a probe or a retry changes it. It is
// apart from the loop and the tenures, so that it goes on whichever of them is stuck.
func (i *Instance) watchPartitions(ctx context.Context) {
	stalls := &retry.Spacing{First: i.timings.Stall()}
	for wasCutOff := false; retry.Sleep(ctx, min(i.timings.Probe/2, i.timings.Retry())); {
		var links links
		for id, k := range i.allKeepers() {
			c := k.condition()
			links.add(c)
			k.meter.Sample(c.End, c.Probed)
			k.publish(c.Trouble)
			if c.Stall != "" && stalls.Due(id) {
				k.log.Warn(c.Stall, zap.String("state", string(c.State)), zap.Int64("sequence", c.Next),
					zap.Duration("for", time.Since(c.Moved).Round(time.Second)), zap.Error(c.Err))
			}
		}
		if wasCutOff != links.allCutOff() {
			wasCutOff = !wasCutOff
			i.wake.Raise()
		}
	}
}
