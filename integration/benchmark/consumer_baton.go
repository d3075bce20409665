//go:build linux

package main

import (
	"context"

	"github.com/ehbaton/baton/processor"
)

// newProcessor uses the default options.
func newProcessor(e endpoints) (*processor.Processor, error) {
	store, err := e.store()
	if err != nil {
		return nil, err
	}
	return processor.New(processor.Hub{ConnectionString: e.Broker, Name: e.Hub}, store, nil)
}

func readWithBaton(ctx context.Context, s spec, handle handler) error {
	p, err := newProcessor(s.Endpoints)
	if err != nil {
		return err
	}
	if !s.PerEvent {
		return p.Process(ctx, processor.BatchHandler(func(_ context.Context, from processor.Partition, events []*event) error {
			handle(from.ID, events[0], len(events))
			return nil
		}), nil)
	}
	options := &processor.ProcessOptions{Concurrency: s.Concurrency}
	if s.Concurrency > 1 {
		options.Key = func(e *event) string { return string(e.Body[:keySize]) }
	}
	return p.Process(ctx, processor.EventHandler(func(_ context.Context, from processor.Partition, e *event) error {
		handle(from.ID, e, 1)
		return nil
	}), options)
}
