package partitionclient

import (
	"context"
	"fmt"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

// nameUndecodable adds the remedy to the error of an event that the SDK cannot
// decode. The SDK does not say which it is, only that it comes next. A number is
// named only if no good event can lie before it.
func (c *Client) nameUndecodable(cause error) error {
	end, err := c.probe(c.live)
	c.mu.Lock()
	link := c.terminus.link()
	// A replay shows the sequence number of a position that has only an offset.
	c.health.replay = c.health.replay || link.Sequence < 0 && link.Offset != ""
	c.mu.Unlock()
	last := link.Sequence
	switch {
	case last >= 0:
	case err != nil || link.Offset != "":
		return cause
	case !link.Time.IsZero():
		if last, err = c.findTime(link, end); err != nil {
			return cause
		}
	}
	next := max(last+1, end.First)
	return fmt.Errorf("to skip event %d, stop the fleet and run `baton reset --partition %s --to sequence:%d --execute`: %w", next, c.config.Partition, next+1, cause)
}

// findTime bisects the partition for the last event before a link's start time,
// and moves the terminus there.
func (c *Client) findTime(link broker.Link, end broker.Partition) (int64, error) {
	last := records.Beginning
	for low, high := end.First, end.Last; low <= high; {
		middle := low + (high-low)/2
		event, err := c.peek(middle)
		if err != nil {
			return 0, err
		}
		if event == nil || !broker.Precedes(event, link.Time) {
			high = middle - 1
		} else {
			last, low = positionOf(event), event.SequenceNumber+1
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.terminus.received = last; last == records.Beginning {
		c.terminus.startTime = time.Time{} // every event is from after it
	}
	return last.SequenceNumber, nil
}

// peek returns the first event from a sequence number on, or nil if there is none
// or it cannot be decoded.
func (c *Client) peek(sequence int64) (*broker.Event, error) {
	ctx, cancel := context.WithTimeout(c.live, c.firstPatience())
	defer cancel()
	return broker.Peek(ctx, c.config.Broker, broker.Link{Partition: c.config.Partition, Sequence: sequence - 1, OwnerLevel: c.fencingLevel()})
}
