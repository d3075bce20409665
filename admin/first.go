package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
)

const (
	// firstEventWait outlasts a throttled link's first event, and nextEventWait a later
	// one. Only time tells such a link from one with nothing but unused numbers ahead.
	firstEventWait = 15 * time.Second
	nextEventWait  = 3 * time.Second
	peekAttempts   = 3
)

var errNoEvent = errors.New("no event came")

// peeker reads a few events of a partition: as its owner under epoch, or with no owner
// level if that is zero.
type peeker struct {
	broker    broker.Broker
	partition string
	epoch     int64
	end       broker.Partition
}

func (p peeker) link(start broker.Link) broker.Link {
	start.Partition, start.OwnerLevel, start.Plain = p.partition, p.epoch, p.epoch == 0
	return start
}

// exhausted reports whether the partition's end shows that no event follows start.
func (p peeker) exhausted(start broker.Link) bool {
	if start.Offset != "" {
		return p.end.After(-1) == 0 || start.Offset == p.end.LastOffset && !start.Replay
	}
	return p.end.After(start.Sequence) == 0 || !start.Time.IsZero() && !reaches(p.end, start.Time)
}

// read returns up to limit events from start, and stops at the partition's end. The
// error that cuts them short is errNoEvent if the link only fell silent.
func (p peeker) read(ctx context.Context, start broker.Link, limit int) ([]*broker.Event, error) {
	if p.exhausted(start) {
		return nil, nil
	}
	for attempt := 1; ; attempt++ {
		events, err := p.stream(ctx, p.link(start), limit)
		answered := broker.IsSetup(err) || isRefusedOffset(err) || errors.Is(err, broker.ErrUndecodable) || errors.Is(err, errNoEvent)
		if err == nil || answered || len(events) > 0 || attempt == peekAttempts || !retry.Sleep(ctx, retryDelay) {
			return events, err
		}
	}
}

func isRefusedOffset(err error) bool {
	return errors.Is(err, broker.ErrOffsetRetired) || errors.Is(err, broker.ErrPosition)
}

func (p peeker) stream(ctx context.Context, link broker.Link, limit int) ([]*broker.Event, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(firstEventWait, func() { cancel(errNoEvent) })
	defer silence.Stop()

	var mu sync.Mutex // the sink may be called once more after Stream has returned
	var events []*broker.Event
	done := false
	link.Prefetch = min(limit, peekPrefetch)
	// The sink promises no more events, so they come singly: in bulk, the SDK drops one
	// that it cannot decode without a word.
	err := p.broker.Stream(ctx, link, func(batch []*broker.Event) (int64, bool) {
		mu.Lock()
		defer mu.Unlock()
		silence.Reset(nextEventWait)
		event := batch[0]
		if !done && event.SequenceNumber > link.Sequence && !broker.Precedes(event, link.Time) {
			events = append(events, event)
		}
		done = done || len(events) == limit || event.SequenceNumber >= p.end.Last
		return 0, !done
	})
	mu.Lock()
	defer mu.Unlock()
	if done {
		err = nil
	} else if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	done = true
	return events, err
}

// next returns the first event from start, or nil if there is none.
func (p peeker) next(ctx context.Context, start broker.Link) (*broker.Event, error) {
	events, err := p.read(ctx, start, 1)
	if len(events) > 0 {
		return events[0], nil
	}
	if errors.Is(err, errNoEvent) {
		err = nil
	}
	return nil, err
}

// first returns the position of the first event that a link from start delivers.
// After the partition's last offset, that is the next sequence number. It reports
// false, with no error, if the event cannot be decoded or none comes.
func (p peeker) first(ctx context.Context, start broker.Link) (records.Position, bool, error) {
	if start.Offset != "" && start.Offset == p.end.LastOffset {
		return records.Position{SequenceNumber: p.end.Last + 1}, true, nil
	}
	switch event, err := p.next(ctx, start); {
	case event != nil:
		return records.Position{Offset: event.Offset, SequenceNumber: event.SequenceNumber}, true, nil
	case err == nil || errors.Is(err, broker.ErrUndecodable):
		return records.Beginning, false, nil
	default:
		return records.Beginning, false, fmt.Errorf("reading an event to find its position: %w", err)
	}
}

// after returns a link that starts where a tenure would start from a checkpoint, by
// sequence number wherever one can be found.
func (p peeker) after(ctx context.Context, c records.Checkpoint) (broker.Link, error) {
	start := broker.Link{Sequence: c.SequenceNumber, Time: c.StartTime}
	if c.Offset == "" {
		return start, nil
	}
	byOffset := broker.Link{Offset: c.Offset, Sequence: -1}
	event, err := p.next(ctx, byOffset)
	switch {
	case event != nil && (c.SequenceNumber < 0 || event.SequenceNumber <= c.SequenceNumber):
		// Where the two disagree, the earlier counts.
		return broker.Link{Sequence: event.SequenceNumber - 1}, nil
	case err != nil && !errors.Is(err, broker.ErrUndecodable) && (c.SequenceNumber < 0 || !isRefusedOffset(err)):
		return start, err
	case c.SequenceNumber >= 0:
		return start, nil
	}
	return byOffset, nil
}

// number returns the lowest sequence number that the first event from start can have.
// The SDK does not say which event it cannot decode, only that it comes next.
func (p peeker) number(ctx context.Context, start broker.Link) (int64, error) {
	last := start.Sequence
	switch {
	case start.Offset != "":
		start.Replay = true
		own, err := p.next(ctx, start)
		if own == nil || own.Offset != start.Offset {
			return 0, errors.Join(errors.New("the checkpoint has only an offset, and the next event cannot be decoded, so its number is unknown: reset the partition to a sequence number"), err)
		}
		last = own.SequenceNumber
	case !start.Time.IsZero():
		before, err := broker.LastBefore(ctx, p.broker, p.link(start), p.end, firstEventWait)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return 0, err
		}
		last = before.SequenceNumber
	}
	return max(last+1, p.end.First), nil
}
