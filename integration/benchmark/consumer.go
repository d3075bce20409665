//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"golang.org/x/sync/errgroup"
)

type event = azeventhubs.ReceivedEventData

// handler is the application, which every side calls for n events from first on.
// It takes no slice, so that a call for one event allocates nothing.
type handler func(partition string, first *event, n int)

// consume is the main function of a consumer process.
func consume(ctx context.Context, encoded string) error {
	var s spec
	if err := json.Unmarshal([]byte(encoded), &s); err != nil {
		return fmt.Errorf("reading %s: %w", specVariable, err)
	}
	switch s.Role {
	case retaining:
		return retainAndShutDown(ctx, s)
	case listing:
		s.PerEvent = true
		return s.read(ctx, func(partition string, e *event, _ int) {
			// A line that is not written is counted as lost.
			_ = json.NewEncoder(os.Stdout).Encode(eventLine{partition, e.SequenceNumber})
		})
	}

	ctx, finish := context.WithCancel(ctx)
	defer finish()
	tasks, ctx := errgroup.WithContext(ctx)
	m := newMeter(s, ctx.Done())
	tasks.Go(func() error { return s.read(ctx, m.handle) })
	tasks.Go(func() error {
		defer finish()
		return m.report(os.Stdout)
	})
	return tasks.Wait()
}

// read calls handle until ctx ends.
func (s spec) read(ctx context.Context, handle handler) error {
	switch s.Side {
	case baton:
		if s.Endpoints.Postgres != "" {
			return readIntoPostgres(ctx, s, handle)
		}
		return readWithBaton(ctx, s, handle)
	case bare:
		return readBare(ctx, s, handle)
	case greedy, balanced:
		return s.officialLoop().Read(ctx, func(partition string, events []*event) { s.deliver(handle, partition, events) })
	}
	return errors.New("the spec names no side")
}

// deliver passes on what one receive of the SDK returned.
func (s spec) deliver(handle handler, partition string, events []*event) {
	if len(events) > 0 && !s.PerEvent {
		handle(partition, events[0], len(events))
		return
	}
	for _, e := range events {
		handle(partition, e, 1)
	}
}
