// Package sender sends lines to an event hub, one event each, in order within a key.
package sender

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
)

// readAhead is how many lines may wait for a batch.
const readAhead = 16

// Sender sends to one hub. It is not safe for concurrent use.
type Sender struct {
	target     broker.Target
	options    Options
	stop       <-chan struct{}
	connection *connection // nil until it is needed, and after a fault
	notes      retry.Spacing
}

// Options say what the lines are, and where they go.
type Options struct {
	Format Format
	// Key replaces the key of every event, and Partition takes them all. At most one is set.
	Key, Partition *string
	// Partitions are the hub's, in order.
	Partitions []string
	// Force sends the lines that would be refused with [ErrWholeEvent] or [ErrDeadLetter].
	Force bool
	// Notify is told, in a sentence for people, of a wait for the hub and of lines that
	// may be there twice. It runs on the caller's goroutine.
	Notify func(note string)
}

// Progress says what a call of [Sender.Send] has sent.
type Progress struct {
	// Events counts those that the hub has acknowledged, and Through is the line
	// of the last.
	Events, Through int
	// Unsure, if not zero, is the last line of those that were not all acknowledged
	// but may have arrived.
	Unsure int
	// Empty counts the lines skipped for being empty.
	Empty int
	// Twice are the lines that were sent again for want of an acknowledgement, in order.
	Twice []Span
}

// Span is a run of lines.
type Span struct{ First, Last int }

func (s Span) String() string {
	if s.First == s.Last {
		return fmt.Sprint("line ", s.First)
	}
	return fmt.Sprintf("lines %d to %d", s.First, s.Last)
}

// New returns a sender for a resolved target. It makes no request. Once stop is closed,
// the sender reads no further and retries nothing.
func New(target broker.Target, stop <-chan struct{}, o Options) *Sender {
	return &Sender{target: target, options: o, stop: stop, notes: retry.Spacing{First: noteSpacing}}
}

// Check reads all of r and reports the first line that Send would refuse. It sends nothing.
func (s *Sender) Check(ctx context.Context, r io.Reader) error {
	limit, err := s.lineLimit(ctx)
	if err != nil {
		return err
	}
	longest := 0
	for e, err := range s.options.events(r, limit) {
		if err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// Only for text does a line's length tell its event's size.
		if e.Message != nil && (s.options.Format == JSON || e.size > longest) {
			longest = e.size
			if _, err := s.begin(ctx, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// Send sends the lines of r until it ends or stop is closed. Before a line that
// it must refuse, it sends all earlier ones. After stop it sends what it has
// read, but retries nothing. The end of ctx abandons a batch in flight. A read of r
// may still be blocked when it returns.
func (s *Sender) Send(ctx context.Context, r io.Reader) (Progress, error) {
	limit, err := s.lineLimit(ctx)
	if err != nil {
		return Progress{}, err
	}
	done := make(chan struct{})
	defer close(done)
	queue := make(chan event, readAhead)
	var readErr error // set before queue is closed
	go func() {
		defer close(queue)
		for e, err := range s.options.events(r, limit) {
			if readErr = err; err != nil {
				return
			}
			select {
			case queue <- e:
			case <-done:
				return
			}
		}
	}()

	b := round{Sender: s}
	for {
		var err error
		select {
		case e, more := <-queue:
			if !more {
				err = errors.Join(readErr, b.flush(ctx))
				return b.progress, err
			}
			err = b.add(ctx, e)
		case <-b.due:
			err = b.flush(ctx)
		case <-s.stop:
			err = errors.Join(errors.New("interrupted"), b.flush(ctx))
		}
		if err != nil {
			return b.progress, err
		}
	}
}

// lineLimit returns the length at which a line is refused unread. The SDK tells a hub's
// limit only by what fits in a batch.
func (s *Sender) lineLimit(ctx context.Context) (int, error) {
	batch, err := s.newBatch(ctx, s.options.route(event{}))
	if err != nil {
		return 0, err
	}
	if batch.AddEventData(&azeventhubs.EventData{Body: make([]byte, usualEvent)}, nil) != nil {
		return usualLine, nil
	}
	return maxLine, nil
}

func (s *Sender) newBatch(ctx context.Context, to route) (batch *azeventhubs.EventDataBatch, err error) {
	err = s.persist(ctx, func(ctx context.Context, c *connection) (err error) {
		batch, err = c.producer.NewEventDataBatch(ctx, to.batchOptions())
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("opening a link to send: %w", err)
	}
	return batch, nil
}

// begin returns a new batch that holds e.
func (s *Sender) begin(ctx context.Context, e event) (*azeventhubs.EventDataBatch, error) {
	to := s.options.route(e)
	batch, err := s.newBatch(ctx, to)
	if err != nil {
		return nil, err
	}
	switch err := to.add(batch, e); {
	case errors.Is(err, azeventhubs.ErrEventDataTooLarge):
		return nil, fmt.Errorf("line %d is too large for an event: its %d bytes and their envelope exceed the event hub's limit", e.number, e.size)
	case err != nil:
		return nil, fmt.Errorf("line %d: %w", e.number, err)
	}
	return batch, nil
}
