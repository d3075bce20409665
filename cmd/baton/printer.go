package main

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
)

const (
	// pipeWrite is the most that a Linux pipe takes whole or not at all. So a process
	// that ends while the pipe is full leaves no part of a line in it, and processes
	// that share one do not mix their lines.
	pipeWrite = 4 << 10
	fileWrite = 64 << 10
	// A partition that has waited longer than longWait writes a single line. Behind a
	// slow reader, full writes would keep each of many partitions waiting for minutes.
	longWait = 100 * time.Millisecond
	// blockedAfter is when a write that does not end is reported.
	blockedAfter = 10 * time.Second
)

var errEnough = errors.New("the event limit is reached")

// printer writes events as lines, many in one write. It keeps nothing back.
type printer struct {
	limit   int64
	written atomic.Int64
	// closed ends when no more lines will be written, with errEnough or the
	// failure of a write.
	closed context.Context
	close  context.CancelCauseFunc
	// room is the size of a write, unless a single line is longer.
	room     int
	terminal bool
	// blocked, if set, fires during a write that lasts.
	blocked *time.Timer

	writing *semaphore.Weighted // taken for a whole write, so that lines never mix
	out     io.Writer
	lines   []byte
}

func newPrinter(out io.Writer, limit int64) *printer {
	p := &printer{out: out, limit: limit, room: pipeWrite, writing: semaphore.NewWeighted(1), terminal: writesToTerminal(out)}
	if regularFile(out) != nil || writesToNull(out) {
		p.room = fileWrite
	}
	p.closed, p.close = context.WithCancelCause(context.Background())
	return p
}

// onBlocked has report called for each write that lasts. Call it before the first.
func (p *printer) onBlocked(report func()) {
	p.blocked = time.AfterFunc(blockedAfter, report)
	p.blocked.Stop()
}

// print makes one write, and returns how many of the events, from the first, it
// wrote whole. That is none only if the printer is closed or ctx has ended. It also
// returns how many events like these would fill a write.
func (p *printer) print(ctx context.Context, partition string, events []*azeventhubs.ReceivedEventData) (written, fit int) {
	asked := time.Now()
	if p.writing.Acquire(ctx, 1) != nil {
		return 0, 0
	}
	defer p.writing.Release(1)
	if time.Since(asked) > longWait {
		events = events[:1]
	}
	// The partition may have moved on during the wait.
	if p.closed.Err() != nil || ctx.Err() != nil {
		return 0, 0
	}
	written = p.encode(partition, events[:min(int64(len(events)), p.limit-p.written.Load())])
	if p.blocked != nil {
		p.blocked.Reset(blockedAfter)
		defer p.blocked.Stop()
	}
	taken, err := p.out.Write(p.lines)
	if err != nil {
		// A write may fail after its last byte, and then names its last line.
		written = bytes.Count(p.lines[:min(taken, len(p.lines)-1)], []byte("\n"))
		p.close(fmt.Errorf("stopped before event %d of partition %s, which could not be written: %w", events[written].SequenceNumber, partition, err))
	}
	if p.written.Add(int64(written)) == p.limit {
		p.close(errEnough)
	}
	return written, max(1, written*p.room/len(p.lines))
}

// encode fills lines with the first event and as many more as fit, and counts them.
func (p *printer) encode(partition string, events []*azeventhubs.ReceivedEventData) int {
	p.lines = p.lines[:0]
	for i, event := range events {
		before := len(p.lines)
		p.lines = eventjson.Append(p.lines, partition, event)
		if p.terminal {
			p.lines = append(p.lines[:before], escapeControls(string(p.lines[before:]))...)
		}
		if i > 0 && len(p.lines) > p.room {
			p.lines = p.lines[:before]
			return i
		}
	}
	return len(events)
}
