package broker

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/internal/decode"
	"github.com/ehbaton/baton/internal/retry"
)

const (
	geoReplication = "com.microsoft:georeplication"
	// successorWait is how long a link waits for the last one of its partition to go, which
	// could otherwise take the partition from it or refuse it.
	successorWait = 2 * time.Second
)

// Stream implements [Broker].
func (b *Client) Stream(ctx context.Context, link Link, sink Sink) error {
	c, err := b.connect(ctx, 1)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	r := &receiver{connection: c, link: link, attached: make(chan error, 1), gone: make(chan struct{})}
	r.inbox.filled = retry.NewSignal()
	b.mu.Lock()
	r.previous, b.detaching[link.Partition] = b.detaching[link.Partition], r.gone
	b.mu.Unlock()
	b.spawn(func() { r.hold(ctx) })

	select {
	case err = <-r.attached:
	case <-ctx.Done():
	}
	if err == nil && ctx.Err() == nil {
		err = r.pump(ctx, sink)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// receiver is one link.
type receiver struct {
	connection *connection
	link       Link
	inbox      inbox
	amqp       *amqp.Receiver // set before attached has nil
	attached   chan error
	previous   <-chan struct{}
	gone       chan struct{} // closed once the link has ended
	err        error         // why, if it had attached
}

// hold attaches, and detaches once ctx has ended. The caller need wait for neither.
func (r *receiver) hold(ctx context.Context) {
	c, target := r.connection, r.connection.client.target
	defer c.client.release(c)
	address := target.Name + "/ConsumerGroups/" + target.ConsumerGroup + "/Partitions/" + r.link.Partition
	session, leave, err := c.enter(ctx, address)
	if err == nil {
		defer leave()
		err = r.attach(ctx, session, address)
	}
	defer close(r.gone)
	if r.attached <- err; err == nil {
		for err == nil {
			_, err = r.amqp.Receive(ctx, nil) // the tap has emptied it
		}
		r.err = c.explain(err)
		_ = c.exchange(func() error { return r.amqp.Close(context.Background()) }) // a link that cannot detach ends with its session
	}
}

func (r *receiver) attach(ctx context.Context, session *amqp.Session, address string) error {
	c := r.connection
	if r.previous != nil {
		select {
		case <-r.previous:
		case <-time.After(successorWait):
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	instance := c.client.options.InstanceID
	options := &amqp.ReceiverOptions{
		Name: rand.Text(), TargetAddress: instance, Credit: -1, SettlementMode: amqp.ReceiverSettleModeFirst.Ptr(),
		Filters:    []amqp.LinkFilter{amqp.NewSelectorFilter(r.link.filter())},
		Properties: map[string]any{"com.microsoft:receiver-name": instance}, DesiredCapabilities: []string{geoReplication},
	}
	if !r.link.Plain {
		options.Properties["com.microsoft:epoch"] = r.link.OwnerLevel
	}
	c.tap.expected.Store(options.Name, &r.inbox)
	defer c.tap.expected.Delete(options.Name)
	return c.exchange(func() (err error) {
		r.amqp, err = session.NewReceiver(context.Background(), address, options)
		return err
	})
}

// pump asks for one event at first, since it knows nothing of their size.
func (r *receiver) pump(ctx context.Context, sink Sink) error {
	c := r.connection
	if err := r.amqp.IssueCredit(1); err != nil {
		return err
	}
	asked := time.Now()
	pace := newPace(asked)
	if r.link.Attached != nil {
		if err := r.link.Attached(); err != nil {
			return err
		}
	}
	for messages := []Message(nil); ; clear(messages) {
		var err error
		if messages, err = r.receive(ctx, messages[:0]); err != nil {
			return err
		}
		now := time.Now()
		pace.spend(messages)
		following, more := sink(messages)
		if !more {
			return context.Canceled
		}
		// A small event that nothing follows may only seem old, by a clock that is ahead.
		if following > 0 || pace.size >= headroom {
			c.client.waits.note(min(now.Sub(asked), now.Sub(messages[0].Enqueued)), now)
		}
		allowed := maxCredit
		if r.link.Credit != nil {
			allowed = r.link.Credit(pace.left)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		asked = time.Now()
		if credit := pace.topUp(allowed, c.roundTrip(), asked); credit > 0 {
			if err := r.amqp.IssueCredit(uint32(credit)); err != nil {
				return err
			}
		}
	}
}

// receive waits for one event, and returns it with those that have come behind it.
func (r *receiver) receive(ctx context.Context, messages []Message) (_ []Message, err error) {
	for ended := false; ; {
		if messages = r.inbox.take(messages); len(messages) > 0 {
			break
		} else if ended {
			return nil, r.err
		}
		select {
		case <-r.inbox.filled:
		case <-r.gone:
			ended = true
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	for i := range messages {
		if messages[i].Stamp, err = decode.ReadStamp(messages[i].Bytes); err != nil {
			return nil, err
		}
	}
	return messages, nil
}

func (l Link) filter() string {
	const form = "amqp.annotation.x-opt-%s %s '%v'"
	after := ">"
	if l.Replay {
		after = ">="
	}
	switch {
	case l.Offset != "":
		return fmt.Sprintf(form, "offset", after, l.Offset)
	case l.Sequence >= 0:
		return fmt.Sprintf(form, "sequence-number", after, l.Sequence)
	case !l.Time.IsZero():
		// Enqueue times are whole milliseconds, and ">" is the filter that every broker knows.
		return fmt.Sprintf(form, "enqueued-time", ">", l.Time.UnixMilli()-1)
	}
	return fmt.Sprintf(form, "offset", ">", -1)
}
