//go:build linux

package main

import (
	"cmp"
	"context"
	"strconv"
	"time"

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
	switch {
	case s.Async:
		return p.Process(ctx, acknowledging(s, handle), &processor.ProcessOptions{Window: s.Window})
	case s.Sink:
		return p.Process(ctx, processor.SinkHandler(func(_ context.Context, from processor.Partition) (processor.Sink, error) {
			return countingSink{from.ID, handle}, nil
		}), nil)
	case !s.PerEvent:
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

// acknowledging handles each event and calls its done, at once or s.AckDelay after it came.
// For the delay each partition has a queue and a goroutine, which lasts as long as the process.
func acknowledging(s spec, handle handler) processor.AsyncHandler {
	if s.AckDelay == 0 {
		return func(_ context.Context, from processor.Partition, e *event, done func(error)) {
			handle(from.ID, e, 1)
			done(nil)
		}
	}
	type pending struct {
		event *event
		due   time.Time
		done  func(error)
	}
	queues := map[string]chan pending{}
	for partition := range s.Partitions {
		id, queue := strconv.Itoa(partition), make(chan pending, cmp.Or(s.Window, defaultWindow))
		queues[id] = queue
		go func() {
			for p := range queue {
				time.Sleep(time.Until(p.due))
				handle(id, p.event, 1)
				p.done(nil)
			}
		}()
	}
	return func(_ context.Context, from processor.Partition, e *event, done func(error)) {
		queues[from.ID] <- pending{e, time.Now().Add(s.AckDelay), done}
	}
}

// countingSink keeps nothing.
type countingSink struct {
	partition string
	handle    handler
}

func (s countingSink) Write(_ context.Context, e *event) error {
	s.handle(s.partition, e, 1)
	return nil
}

func (countingSink) Flush(context.Context) error { return nil }
func (countingSink) Close() error                { return nil }
