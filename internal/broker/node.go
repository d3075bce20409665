package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
)

const (
	// requestTimeout is what the service gets for a request, beside the network's time.
	requestTimeout = 10 * time.Second
	replyCredit    = 1000
)

// node is $cbs or $management: a standing pair of links, on which requests overlap and
// replies name their request. The pair is opened on first use, and again after it has broken.
type node struct {
	connection *connection
	address    string
	tokenPath  string // the path for which its links need a token, if any
	desires    []string

	mu   sync.Mutex
	pair *future[*pair]
}

type pair struct {
	sender  *amqp.Sender
	replyTo string
	waiting sync.Map        // of chan *amqp.Message, by message id
	life    context.Context // its cause is why the links broke
	end     context.CancelCauseFunc
	closed  chan struct{} // once its session has ended
}

// ask returns the body of a successful reply.
func (n *node) ask(ctx context.Context, request *amqp.Message) (body any, _ error) {
	c := n.connection
	p, err := n.links().wait(ctx)
	if err != nil {
		return nil, err
	}
	id, replies := uuid.NewString(), make(chan *amqp.Message, 1)
	request.Properties = &amqp.MessageProperties{MessageID: id, ReplyTo: &p.replyTo}
	p.waiting.Store(id, replies)
	defer p.waiting.Delete(id)

	patient, giveUp := context.WithCancelCause(p.life)
	defer giveUp(nil)
	// A silent connection would have ended sooner.
	defer c.expectAnswer(requestTimeout, func() { giveUp(fmt.Errorf("%w: %w", ErrBusy, errTimeout)) })()
	began := time.Now()
	c.client.spawn(func() {
		if err := c.exchange(func() error { return p.send(request) }); err != nil {
			giveUp(err)
		}
	})
	select {
	case reply := <-replies:
		c.measured(time.Since(began))
		return reply.Value, statusOf(reply)
	case <-patient.Done():
		return nil, c.explain(context.Cause(patient))
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *pair) send(request *amqp.Message) error {
	err := p.sender.Send(context.Background(), request, nil)
	if _, refused := err.(*amqp.Error); err != nil && !refused { //nolint:errorlint // one that is wrapped has ended the link
		p.end(err)
	}
	return err
}

// retryIfBroken makes a request once more if its links or their connection have broken, which
// may have been long ago: the service detaches links that are idle.
func retryIfBroken(ctx context.Context, request func() (any, error)) (any, error) {
	body, err := request()
	if _, broken := errors.AsType[brokenError](err); broken && ctx.Err() == nil {
		return request()
	}
	return body, err
}

// statusOf takes both spellings that the service has used.
func statusOf(reply *amqp.Message) error {
	properties := reply.ApplicationProperties
	code, _ := integer(cmp.Or(properties["status-code"], properties["statusCode"]))
	if code >= http.StatusOK && code < http.StatusMultipleChoices {
		return nil
	}
	kind := ErrBusy
	switch code {
	case http.StatusNotFound:
		kind = ErrNotFound
	case http.StatusUnauthorized:
		kind = ErrUnauthorized
	}
	return fmt.Errorf("%w: status %d: %s", kind, code, cmp.Or(Text(properties["status-description"]), Text(properties["statusDescription"])))
}

// links returns the pair that works or is being opened.
func (n *node) links() *future[*pair] {
	n.mu.Lock()
	defer n.mu.Unlock()
	if last := n.pair; last == nil || !last.running() && (last.err != nil || last.value.life.Err() != nil) {
		n.pair = begin(n.connection.client.spawn, func() (*pair, error) {
			if last != nil && last.err == nil {
				<-last.value.closed // the service allows a connection one pair
			}
			return n.open()
		})
	}
	return n.pair
}

func (n *node) open() (*pair, error) {
	c := n.connection
	p := &pair{replyTo: "reply-to-" + uuid.NewString(), closed: make(chan struct{})}
	session, leave, err := c.enter(c.life, n.tokenPath)
	if err != nil {
		return nil, err
	}
	var receiver *amqp.Receiver
	err = c.exchange(func() error {
		var both errgroup.Group
		both.Go(func() (err error) {
			p.sender, err = session.NewSender(context.Background(), n.address, &amqp.SenderOptions{DesiredCapabilities: n.desires})
			return err
		})
		both.Go(func() (err error) {
			receiver, err = session.NewReceiver(context.Background(), n.address, &amqp.ReceiverOptions{
				TargetAddress: p.replyTo, Credit: replyCredit, DesiredCapabilities: n.desires,
				SettlementMode: amqp.ReceiverSettleModeFirst.Ptr(), RequestedSenderSettleMode: amqp.SenderSettleModeSettled.Ptr(),
			})
			return err
		})
		return both.Wait()
	})
	if err != nil {
		leave()
		if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Condition == amqp.ErrCondNotAllowed {
			c.end(err) // the service thinks that it still has a pair
		}
		return nil, err
	}
	p.life, p.end = context.WithCancelCause(c.life)
	c.client.spawn(func() {
		defer close(p.closed)
		defer leave()
		p.end(p.route(receiver))
	})
	return p, nil
}

func (p *pair) route(receiver *amqp.Receiver) error {
	for {
		reply, err := receiver.Receive(p.life, nil)
		if err != nil {
			return err
		}
		if reply.Properties == nil {
			continue
		}
		if replies, ok := p.waiting.LoadAndDelete(Text(reply.Properties.CorrelationID)); ok {
			replies.(chan *amqp.Message) <- reply
		}
	}
}
