//go:build linux

package main

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
)

// watchInterval is far below the time for which a rewound checkpoint would stand.
const watchInterval = 250 * time.Millisecond

// rewindCounter compares each listing of the store with the one before.
type rewindCounter struct {
	last    map[string]int64 // sequence numbers by record
	rewinds int
}

func isCheckpoint(blob string) bool { return strings.Contains(blob, "/checkpoint/") }

func (c *rewindCounter) observe(records []checkpointstore.Record) error {
	if c.last == nil {
		c.last = map[string]int64{}
	}
	for _, record := range records {
		if !isCheckpoint(record.Name) {
			continue
		}
		sequence, err := strconv.ParseInt(record.Metadata["sequencenumber"], 10, 64)
		if err != nil {
			return err
		}
		if last, ok := c.last[record.Name]; ok && sequence < last {
			c.rewinds++
		}
		c.last[record.Name] = sequence
	}
	return nil
}

// watchCheckpoints counts rewinds until ctx ends or stop is called.
func watchCheckpoints(ctx context.Context, e endpoints) (stop func() (int, error)) {
	watching, cancel := context.WithCancel(ctx)
	var counter rewindCounter
	result := make(chan error, 1)
	go func() {
		store, err := e.store()
		for more := true; more && err == nil; more = sleep(watching, watchInterval) {
			var listing checkpointstore.Listing
			if listing, err = store.List(ctx, ""); err == nil {
				err = counter.observe(listing.Records)
			}
		}
		if err == nil && len(counter.last) == 0 {
			err = errors.New("the store holds no checkpoint to watch")
		}
		result <- err
	}()
	return func() (int, error) {
		cancel()
		err := <-result
		return counter.rewinds, err
	}
}
