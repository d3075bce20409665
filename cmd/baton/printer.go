package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/eventjson"
	"github.com/ehbaton/baton/processor"
)

var errEnough = errors.New("the event limit is reached")

// printer is consume's handler. It finishes an event only once its line is written.
type printer struct {
	limit   int64
	written atomic.Int64
	// closed ends when no more lines will be written, with errEnough or the
	// failure of a write.
	closed context.Context
	close  context.CancelCauseFunc

	mu   sync.Mutex // held across a write, so that lines never mix
	out  io.Writer
	line []byte
}

func newPrinter(out io.Writer, limit int64) *printer {
	p := &printer{out: out, limit: limit}
	p.closed, p.close = context.WithCancelCause(context.Background())
	return p
}

func (p *printer) print(ctx context.Context, partition processor.Partition, event *azeventhubs.ReceivedEventData) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed.Err() != nil {
		return processor.ErrStop
	}
	if err := ctx.Err(); err != nil {
		return err // the partition has moved on during the wait for the lock
	}
	p.line = eventjson.Append(p.line[:0], partition.ID, event)
	if _, err := p.out.Write(p.line); err != nil {
		p.close(fmt.Errorf("stopped before event %d of partition %s, which could not be written: %w", event.SequenceNumber, partition.ID, err))
		return processor.ErrStop
	}
	if p.written.Add(1) == p.limit {
		p.close(errEnough)
	}
	return nil
}
