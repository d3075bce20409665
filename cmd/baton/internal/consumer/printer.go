package consumer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"golang.org/x/sync/semaphore"

	"github.com/ehbaton/baton/cmd/baton/internal/eventjson"
	"github.com/ehbaton/baton/cmd/baton/internal/stream"
	"github.com/ehbaton/baton/internal/clean"
)

const (
	// A partition that has waited longer than longWait writes a single line. Behind a
	// slow reader, full writes would keep each of many partitions waiting for minutes.
	longWait = 100 * time.Millisecond
	// blockedAfter is when a write that does not end, or a line that is not taken, is reported.
	blockedAfter = 10 * time.Second
)

var errEnough = errors.New("the event limit is reached")

// source is the partition that events come from.
type source interface {
	PartitionID() string
	MarkProcessed(*azeventhubs.ReceivedEventData)
	// delivering is false once the partition is to be given up.
	delivering() bool
}

// printer writes events as lines, many in one write, and marks them once the lines
// are safe. It keeps nothing back.
type printer struct {
	limit   int64
	written atomic.Int64
	// closed ends when no more lines will be written, with errEnough or the
	// failure of a write.
	closed   context.Context
	close    context.CancelCauseFunc
	terminal bool
	// blocked, if set, fires during a write that lasts.
	blocked *time.Timer

	writing *semaphore.Weighted // taken for a whole write, so that lines never mix
	stream  *stream.Stream
	lines   []byte
}

// printed is the outcome of one write.
type printed struct {
	// events is how many, from the first, were written whole, and fit is how many
	// like them would fill a write.
	events, fit int
	// position is the stream's, after the write.
	position int64
}

func newPrinter(out io.Writer, limit int64, onTerminal bool) *printer {
	p := &printer{stream: stream.Open(out), limit: limit, writing: semaphore.NewWeighted(1), terminal: onTerminal}
	p.closed, p.close = context.WithCancelCause(p.stream.Broken())
	return p
}

// watch marks events as their lines become safe, until ctx ends, and has blocked
// called while the output is not read. Call it before the first write.
func (p *printer) watch(ctx context.Context, blocked func()) {
	p.blocked = time.AfterFunc(blockedAfter, blocked)
	p.blocked.Stop()
	go p.stream.Watch(ctx, blockedAfter, blocked)
}

// print makes one write. It writes no event only if the printer is closed, ctx has
// ended or the source has stopped delivering.
func (p *printer) print(ctx context.Context, from source, events []*azeventhubs.ReceivedEventData) printed {
	asked := time.Now()
	if p.writing.Acquire(ctx, 1) != nil {
		return printed{}
	}
	defer p.writing.Release(1)
	waited := time.Since(asked) > longWait
	if waited {
		events = events[:1]
	}
	// The partition may have moved on during the wait.
	if p.closed.Err() != nil || ctx.Err() != nil || waited && !from.delivering() {
		return printed{}
	}
	room := p.stream.Room()
	written := p.encode(from.PartitionID(), events[:min(int64(len(events)), p.limit-p.written.Load())], room)
	if !p.stream.Admit(ctx, len(p.lines), from.delivering) {
		return printed{}
	}
	if p.blocked != nil {
		p.blocked.Reset(blockedAfter)
		defer p.blocked.Stop()
	}
	if taken, err := p.stream.Write(p.lines); err != nil {
		// A write may fail after its last byte, and then names its last line.
		written = bytes.Count(p.lines[:min(taken, len(p.lines)-1)], []byte("\n"))
		p.close(fmt.Errorf("stopped before event %d of partition %s, which could not be written: %w", events[written].SequenceNumber, from.PartitionID(), err))
	}
	if written == 0 {
		return printed{}
	}
	// The position is enough for a mark. The event would keep its body in memory, outside the budget.
	last := events[written-1]
	mark := &azeventhubs.ReceivedEventData{SequenceNumber: last.SequenceNumber, Offset: last.Offset, EnqueuedTime: last.EnqueuedTime}
	position := p.stream.Then(func() { from.MarkProcessed(mark) })
	if p.written.Add(int64(written)) == p.limit {
		p.close(errEnough)
	}
	return printed{events: written, fit: max(1, written*room/len(p.lines)), position: position}
}

// encode fills lines with the first event and as many more as fit in room, and counts them.
func (p *printer) encode(partition string, events []*azeventhubs.ReceivedEventData, room int) int {
	p.lines = p.lines[:0]
	for i, event := range events {
		before := len(p.lines)
		p.lines = eventjson.Append(p.lines, partition, event)
		if p.terminal {
			p.lines = append(p.lines[:before], clean.EscapeControls(string(p.lines[before:]))...)
		}
		if i > 0 && len(p.lines) > room {
			p.lines = p.lines[:before]
			return i
		}
	}
	return len(events)
}
