package tenure

import (
	"errors"
	"fmt"
	"math"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
)

// gap is the latest jump in sequence numbers that the hub's description of the partition
// could not explain. Expiry loses events. Compaction and Kafka's commit markers leave gaps
// too, and lose none, but they leave older events in place. The hub's begin number can
// trail its oldest event, so only reading that event tells which it was.
type gap struct {
	expected, next int64
	// open says that the oldest event is yet to be read, which has been tried so many times.
	open  bool
	tries int
	// oldest is that event's number.
	oldest int64
}

// suspectGap returns a reason to drop the link, so that the oldest event can be read,
// unless the numbers from expected up to next are accounted for.
func (c *cursor) suspectGap(expected, next int64) (drop error) {
	if c.gap.expected == expected && c.gap.next == next && !c.gap.open || next <= c.through()+1 {
		return nil
	}
	c.gap = gap{expected: expected, next: next, open: true}
	return errReopen
}

// findOldest settles an open gap. It runs between two links.
func (l *linker) findOldest() error {
	g := l.buffer.positions().gap
	if !g.open {
		return nil
	}
	event, err := l.peek(-1, g.tries)
	g.open, g.tries, g.oldest = err != nil, g.tries+1, event.SequenceNumber
	l.buffer.update(func(at *cursor) { at.gap = g })
	return err
}

// peek returns the first event after a sequence number. It waits
// twice as long for each earlier try.
func (l *linker) peek(after int64, tries int) (broker.Message, error) {
	link := broker.Link{Partition: l.Partition, Sequence: after, OwnerLevel: l.fencingLevel()}
	events, err := broker.Read(l.gate.live, l.Broker, link, 1, math.MaxInt64, firstEventWait(l.Timings)<<min(tries, maxDoublings))
	switch {
	case len(events) > 0:
		return events[0], nil
	case errors.Is(err, broker.ErrNoEvent):
		err = errMute
	}
	return broker.Message{}, err
}

// explainGap reports the events from expected up to next if they have expired. A compacted
// partition has gaps all the time, so one link asks only once a probe interval. A small gap,
// such as a commit marker's, says nothing of a large one that follows.
func (f *feed) explainGap(expected, next int64) error {
	large := next-expected > maxUnused
	if time.Since(f.gapProbed) < f.Timings.Probe && (!large || f.compacted) {
		return nil
	}
	end, err := f.probe(f.ctx)
	if err != nil {
		return err
	}
	if max(end.First, f.buffer.positions().gap.oldest) > expected {
		return f.expired(expected, next)
	}
	f.gapProbed, f.compacted = time.Now(), large
	if f.anchored && !large {
		return nil // this link has just brought the event before a few markers
	}
	return f.buffer.check(func(at *cursor) error { return at.suspectGap(expected, next) })
}

// expired reports that the events from one sequence number up to another expired
// unread. It returns a CheckpointError if that stops the partition.
func (l *linker) expired(from, before int64) error {
	p := l.buffer.positions()
	if from = max(from, p.through()+1); from >= before {
		return nil
	}
	refusal := l.refusal(ErrEventsExpired, fmt.Sprintf("%d events, from sequence number %d", before-from, from))
	if refusal.Missed = before - from; l.FailOnExpired {
		return refusal
	}
	if before > p.reported { // a sink may read past them again
		l.Metrics.Missed(l.Partition, before-max(from, p.reported))
		l.buffer.update(func(at *cursor) { at.reported, at.missed = max(at.reported, before), time.Now() })
	}
	l.Log.Error("events expired before they were read; going on from the oldest", zap.Int64("missed", refusal.Missed), zap.Int64("from", from))
	l.report(fmt.Errorf("%w: %s", ErrEventsExpired, refusal.detail))
	return nil
}
