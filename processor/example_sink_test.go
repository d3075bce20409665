package processor_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/processor"
)

// A sink makes a file of each flush. It never replaces a file, and passes over the events that a
// file already has, so a crash or a replay stores nothing twice. A former owner that was frozen
// can repeat events when it wakes, but cannot lose any.
func ExampleSinkHandler() {
	hub, closeHub := exampleHub("a", "b", "c")
	defer closeHub()
	files := &bucket{files: map[fileName]string{}}
	open := func(_ context.Context, from processor.Partition) (processor.Sink, error) {
		return &fileSink{to: files, stored: files.list(from.ID), name: fileName{partition: from.ID}}, nil
	}

	// The second run has no checkpoints either, so it is a replay. Its files would end at other events.
	for _, flushBytes := range []int64{5 << 20, 1} {
		p, err := processor.New(hub, checkpointstore.NewMemory(), &processor.Options{Until: new(processor.Latest())})
		check(err)
		check(p.Process(context.Background(), processor.SinkHandler(open), &processor.ProcessOptions{FlushBytes: flushBytes, FlushInterval: time.Minute}))
		check(p.Close(context.Background()))
	}

	for name, content := range files.files {
		fmt.Printf("%d to %d: %q\n", name.first, name.last, content)
	}
	// Output:
	// 0 to 2: "a\nb\nc\n"
}

// fileName says which events a file has.
type fileName struct {
	partition   string
	first, last int64 // sequence numbers
	latest      int64 // the latest enqueue time, in Unix milliseconds
}

// fileSink gathers one partition's bodies as lines.
type fileSink struct {
	to     *bucket
	stored []fileName // the partition's files when the sink was opened
	name   fileName
	lines  bytes.Buffer
}

func (s *fileSink) Write(_ context.Context, event *azeventhubs.ReceivedEventData) error {
	// The time matters because a recreated hub gives the same numbers to later events.
	sequence, enqueued := event.SequenceNumber, event.EnqueuedTime.UnixMilli()
	if slices.ContainsFunc(s.stored, func(f fileName) bool { return f.first <= sequence && sequence <= f.last && enqueued <= f.latest }) {
		return nil
	}
	if s.lines.Len() == 0 {
		s.name.first = sequence
	}
	s.name.last, s.name.latest = sequence, max(s.name.latest, enqueued)
	_, err := fmt.Fprintf(&s.lines, "%s\n", event.Body)
	return err
}

func (s *fileSink) Flush(context.Context) error {
	if s.lines.Len() == 0 {
		return nil // every event was passed over
	}
	defer s.lines.Reset() // after a failure, a new sink gets the events again
	return s.to.create(s.name, s.lines.String())
}

func (s *fileSink) Close() error { return nil }

// bucket stands for durable storage, in which a file appears whole or not at all.
type bucket struct {
	mu    sync.Mutex
	files map[fileName]string
}

func (b *bucket) list(partition string) (names []fileName) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for name := range b.files {
		if name.partition == partition {
			names = append(names, name)
		}
	}
	return names
}

func (b *bucket) create(name fileName, content string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, exists := b.files[name]; exists {
		return fmt.Errorf("the file %v exists", name)
	}
	b.files[name] = content
	return nil
}
