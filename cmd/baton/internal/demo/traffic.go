package demo

import (
	"context"
	"time"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/retry"
)

// trafficInterval is the time between two events of a partition.
const trafficInterval = 25 * time.Millisecond

// startTraffic sends until the function that it returns is called.
func startTraffic(hub *emulator.Emulator, l *ledger) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- sendTraffic(ctx, hub, l) }()
	return func() error {
		cancel()
		return <-done
	}
}

func sendTraffic(ctx context.Context, hub *emulator.Emulator, l *ledger) error {
	for ids := partitionIDs(); retry.Sleep(ctx, trafficInterval); {
		for i, id := range ids {
			if err := hub.Append(id, l.issue(i)); err != nil {
				return err
			}
		}
	}
	return nil
}
