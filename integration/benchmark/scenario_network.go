//go:build linux

package main

import (
	"bytes"
	"time"
)

const (
	// throughputUnit is what one lets out of a hub, in bytes a second.
	throughputUnit = 2_000_000
	throttledEvent = 10_000
	throttledFor   = 90 * time.Second
	// afterFault is long enough for any pause to show in full.
	afterFault = 30 * time.Second
)

var rateUsed = metric{"Share of the limit used", ratio}

// afterBreaking lets one process settle, and then breaks its connections.
func afterBreaking(fault func(*fleet)) func(*fleet) (figures, error) {
	return func(f *fleet) (figures, error) {
		if _, err := f.startOne(); err != nil {
			return nil, err
		}
		if err := f.ease(); err != nil {
			return nil, err
		}
		began := time.Now()
		fault(f)
		sleep(f.ctx, afterFault)
		return f.finish(began, figures{})
	}
}

// throttled gives one process backlogs that outlast the measurement, which begins once all deliver.
func (f *fleet) throttled() (figures, error) {
	partitions, body := f.partitionIDs(), bytes.Repeat([]byte("x"), throttledEvent)
	for _, partition := range partitions {
		for range 2 * int(throttledFor.Seconds()) * throughputUnit / throttledEvent / len(partitions) {
			if err := f.Append(partition, body); err != nil {
				return nil, err
			}
		}
	}
	unread := func() (events int) {
		for _, partition := range partitions {
			events += f.ledger.lost(partition, f.LastSequence(partition))
		}
		return events
	}
	started := time.Now()
	if err := f.add(1, "--log-level", "warn"); err != nil {
		return nil, err
	}
	measured := figures{flowing: f.awaitFlow(started)}
	began, before := time.Now(), unread()
	sleep(f.ctx, throttledFor)
	warnings, _ := f.members[0].stderr.read()
	measured[rateUsed] = float64((before-unread())*throttledEvent) / time.Since(began).Seconds() / throughputUnit
	measured[paused], measured[warned] = f.ledger.longestPause(partitions, began, time.Now()).Seconds(), float64(warnings)
	return measured, f.failure()
}
