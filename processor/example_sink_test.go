package processor_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/processor"
)

// A sink makes a file of each flush. A flush that is repeated after a crash begins with the same
// event, so it replaces its file and nothing is stored twice.
func ExampleSinkHandler() {
	hub, closeHub := exampleHub("a", "b", "c")
	defer closeHub()
	p, err := processor.New(hub, checkpointstore.NewMemory(), &processor.Options{Until: new(processor.Latest())})
	check(err)
	defer func() { check(p.Close(context.Background())) }()

	files := &bucket{files: map[string]storedFile{}}
	check(p.Process(context.Background(), processor.SinkHandler(func(_ context.Context, from processor.Partition) (processor.Sink, error) {
		return &fileSink{to: files, from: from}, nil
	}), &processor.ProcessOptions{FlushBytes: 5 << 20, FlushInterval: time.Minute}))

	for _, file := range files.files {
		fmt.Printf("%q\n", file.content)
	}
	// Output:
	// "a\nb\nc\n"
}

// fileSink gathers one partition's bodies as lines.
type fileSink struct {
	to    *bucket
	from  processor.Partition
	name  string
	lines bytes.Buffer
}

func (s *fileSink) Write(_ context.Context, event *azeventhubs.ReceivedEventData) error {
	if s.lines.Len() == 0 {
		// The time keeps a recreated hub, whose numbers start again, from replacing old files.
		s.name = fmt.Sprintf("%s/%019d-%d", s.from.ID, event.SequenceNumber, event.EnqueuedTime.UnixMilli())
	}
	_, err := fmt.Fprintf(&s.lines, "%s\n", event.Body)
	return err
}

func (s *fileSink) Flush(context.Context) error {
	defer s.lines.Reset() // after a failure, a new sink gets the events again
	return s.to.put(s.name, storedFile{epoch: s.from.Epoch, content: s.lines.String()})
}

func (s *fileSink) Close() error { return nil }

// bucket stands for durable storage that has conditional writes.
type bucket struct {
	mu    sync.Mutex
	files map[string]storedFile
}

type storedFile struct {
	epoch   int64
	content string
}

// put refuses a former owner, which could otherwise replace a file with a shorter one.
func (b *bucket) put(name string, file storedFile) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if file.epoch < b.files[name].epoch {
		return errors.New("a later owner has written the file")
	}
	b.files[name] = file
	return nil
}
