//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"
)

var shutdownTime = metric{"Time until Shutdown and Run return", seconds}

func (f *fleet) shutdown() (figures, error) {
	f.startTraffic()
	s := spec{Endpoints: f.endpoints(), Role: retaining, Partitions: len(f.partitionIDs())}
	took, err := runConsumer[time.Duration](f.ctx, s, 1, func() {})
	if err != nil {
		return nil, err
	}
	return figures{shutdownTime: took[0].Seconds()}, nil
}

// retainAndShutDown checkpoints an event of every partition, keeps the clients
// open, and prints how long it takes until both Shutdown and Run have returned.
func retainAndShutDown(ctx context.Context, s spec) error {
	p, err := newProcessor(s.Endpoints)
	if err != nil {
		return err
	}
	ran := make(chan error, 1)
	go func() { ran <- p.Run(ctx) }()
	for range s.Partitions {
		client, err := p.NextPartitionClient(ctx)
		if err != nil {
			return err
		}
		events, err := client.ReceiveEvents(ctx, batchSize)
		if err != nil {
			return err
		}
		if err := client.UpdateCheckpoint(ctx, events[len(events)-1]); err != nil {
			return err
		}
	}
	sleep(ctx, 3*trafficInterval) // so that every client has undelivered events

	began := time.Now()
	if err := errors.Join(p.Shutdown(ctx), <-ran); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(time.Since(began))
}
