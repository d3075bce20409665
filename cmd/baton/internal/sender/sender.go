// Package sender sends lines to an event hub, one event each, in order within a key.
package sender

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/broker"
)

const (
	// callTimeout covers a call and the SDK's retries of it.
	callTimeout = time.Minute
	// readAhead is how many lines may wait for a batch.
	readAhead = 16
)

// Sender sends to one hub. It is not safe for concurrent use.
type Sender struct {
	producer *azeventhubs.ProducerClient
	options  Options
}

// Options say what the lines are, and where they go.
type Options struct {
	Format Format
	// Key replaces the key of every event, and Partition takes them all. At most one is set.
	Key, Partition *string
	// Partitions are the hub's, in order.
	Partitions []string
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
	// Wrapped counts the lines of text that look like whole events, and were sent as bodies.
	Wrapped int
}

// New returns a sender for a resolved target. It makes no request.
func New(target broker.Target, o Options) (*Sender, error) {
	// A throttled sender is told to wait four seconds.
	options := &azeventhubs.ProducerClientOptions{
		RetryOptions: azeventhubs.RetryOptions{MaxRetries: 5, RetryDelay: 200 * time.Millisecond, MaxRetryDelay: 5 * time.Second},
	}
	if target.ClientOptions != nil {
		options.TLSConfig, options.NewWebSocketConn = target.ClientOptions.TLSConfig, target.ClientOptions.NewWebSocketConn
	}
	s := &Sender{options: o}
	var err error
	if target.ConnectionString != "" {
		s.producer, err = azeventhubs.NewProducerClientFromConnectionString(target.ConnectionString, target.Name, options)
	} else {
		s.producer, err = azeventhubs.NewProducerClient(target.Namespace, target.Name, target.Credential, options)
	}
	return s, err
}

// Close closes the connection.
func (s *Sender) Close(ctx context.Context) error { return s.producer.Close(ctx) }

// Check reads all of r and reports the first line that Send would refuse. It sends nothing.
func (s *Sender) Check(ctx context.Context, r io.Reader) error {
	longest := 0
	for e, err := range s.options.Format.events(r) {
		if err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// Only for text does a line's length tell its event's size.
		if e.Message != nil && (s.options.Format != Text || e.size > longest) {
			longest = e.size
			if _, err := s.begin(ctx, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// Send sends the lines of r until it ends or stop is closed. Before a line that
// it must refuse, it sends all earlier ones. The end of ctx abandons a batch in
// flight. A read of r may still be blocked when it returns.
func (s *Sender) Send(ctx context.Context, stop <-chan struct{}, r io.Reader) (Progress, error) {
	done := make(chan struct{})
	defer close(done)
	queue := make(chan event, readAhead)
	var readErr error // set before queue is closed
	go func() {
		defer close(queue)
		for e, err := range s.options.Format.events(r) {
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
		case <-stop:
			err = errors.Join(errors.New("interrupted"), b.flush(ctx))
		}
		if err != nil {
			return b.progress, err
		}
	}
}

// begin returns a new batch that holds e.
func (s *Sender) begin(ctx context.Context, e event) (*azeventhubs.EventDataBatch, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	to := s.options.route(e)
	batch, err := s.producer.NewEventDataBatch(ctx, to.batchOptions())
	if err != nil {
		return nil, fmt.Errorf("opening a link to send: %w", broker.Classify(err))
	}
	switch err := to.add(batch, e); {
	case errors.Is(err, azeventhubs.ErrEventDataTooLarge):
		return nil, fmt.Errorf("line %d is too large for an event: its %d bytes and their envelope exceed the event hub's limit", e.number, e.size)
	case err != nil:
		return nil, fmt.Errorf("line %d: %w", e.number, err)
	}
	return batch, nil
}
