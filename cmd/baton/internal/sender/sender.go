// Package sender sends lines of text to an event hub, one event each, in order.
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
	// linger is how long the first line of a batch waits for others.
	linger = 20 * time.Millisecond
	// callTimeout covers a call and the SDK's retries of it.
	callTimeout = time.Minute
	// readAhead is how many lines may wait for a batch.
	readAhead = 16
)

// Sender sends to one hub. It is not safe for concurrent use.
type Sender struct {
	producer *azeventhubs.ProducerClient
	route    azeventhubs.EventDataBatchOptions
}

// Progress says what a call of [Sender.Send] has sent.
type Progress struct {
	// Events counts those that the hub has acknowledged, and Through is the line
	// of the last.
	Events, Through int
	// Unsure, if not zero, is the last line of a batch that was not acknowledged
	// but may have arrived.
	Unsure int
	// Empty counts the lines skipped for being empty.
	Empty int
}

// New returns a sender for a resolved target. It makes no request.
func New(target broker.Target, route azeventhubs.EventDataBatchOptions) (*Sender, error) {
	// A throttled sender is told to wait four seconds.
	options := &azeventhubs.ProducerClientOptions{
		RetryOptions: azeventhubs.RetryOptions{MaxRetries: 5, RetryDelay: 200 * time.Millisecond, MaxRetryDelay: 5 * time.Second},
	}
	if target.ClientOptions != nil {
		options.TLSConfig, options.NewWebSocketConn = target.ClientOptions.TLSConfig, target.ClientOptions.NewWebSocketConn
	}
	s := &Sender{route: route}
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

// Check reads all of r and reports the first line that is too large. It sends nothing.
func (s *Sender) Check(ctx context.Context, r io.Reader) error {
	longest := 0
	for l, err := range lines(r) {
		if err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if len(l.body) > longest {
			longest = len(l.body)
			if _, err := s.begin(ctx, l); err != nil {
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
	queue := make(chan line, readAhead)
	var readErr error // set before queue is closed
	go func() {
		defer close(queue)
		for l, err := range lines(r) {
			if readErr = err; err != nil {
				return
			}
			select {
			case queue <- l:
			case <-done:
				return
			}
		}
	}()

	b := batcher{Sender: s}
	for {
		var err error
		select {
		case l, more := <-queue:
			if !more {
				err = errors.Join(readErr, b.flush(ctx))
				return b.progress, err
			}
			err = b.add(ctx, l)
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

// begin returns a new batch that holds l.
func (s *Sender) begin(ctx context.Context, l line) (*azeventhubs.EventDataBatch, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	batch, err := s.producer.NewEventDataBatch(ctx, &s.route)
	if err != nil {
		return nil, fmt.Errorf("opening a link to send: %w", broker.Classify(err))
	}
	err = batch.AddEventData(&azeventhubs.EventData{Body: l.body}, nil)
	if errors.Is(err, azeventhubs.ErrEventDataTooLarge) {
		err = fmt.Errorf("line %d is too large for an event: its %d bytes and their envelope exceed the event hub's limit", l.number, len(l.body))
	}
	return batch, err
}

// batcher holds the one batch that is being filled. Sending one at a time keeps
// the order.
type batcher struct {
	*Sender
	progress Progress
	batch    *azeventhubs.EventDataBatch
	last     int              // the batch's last line
	due      <-chan time.Time // nil without a batch
}

func (b *batcher) add(ctx context.Context, l line) error {
	if len(l.body) == 0 {
		b.progress.Empty++
		return nil
	}
	if b.batch == nil || b.batch.AddEventData(&azeventhubs.EventData{Body: l.body}, nil) != nil {
		if err := b.flush(ctx); err != nil {
			return err
		}
		batch, err := b.begin(ctx, l)
		if err != nil {
			return err
		}
		b.batch, b.due = batch, time.After(linger)
	}
	b.last = l.number
	return nil
}

func (b *batcher) flush(ctx context.Context) error {
	batch := b.batch
	if batch == nil {
		return nil
	}
	b.batch, b.due = nil, nil
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := b.producer.SendEventDataBatch(ctx, batch, nil); err != nil {
		b.progress.Unsure = b.last
		return fmt.Errorf("sending failed: %w", broker.Classify(err))
	}
	b.progress.Events += int(batch.NumEvents())
	b.progress.Through = b.last
	return nil
}
