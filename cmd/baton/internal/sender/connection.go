package sender

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/internal/broker"
)

// connection is a producer that retries nothing, and the count of what it has written.
type connection struct {
	producer *azeventhubs.ProducerClient
	tally    tally
}

// connect makes no request.
func connect(target broker.Target) (c *connection, err error) {
	c = &connection{}
	options := &azeventhubs.ProducerClientOptions{
		RetryOptions: azeventhubs.RetryOptions{MaxRetries: -1},
		// Despite its name, this takes any stream.
		NewWebSocketConn: func(ctx context.Context, _ azeventhubs.WebSocketConnParams) (net.Conn, error) {
			socket, err := target.Dial(ctx)
			if err != nil {
				return nil, err
			}
			return c.tally.watch(socket), nil
		},
	}
	c.producer, err = NewProducer(target, options)
	return c, err
}

// NewProducer signs in as the target does. It makes no request.
func NewProducer(target broker.Target, options *azeventhubs.ProducerClientOptions) (*azeventhubs.ProducerClient, error) {
	if target.ConnectionString != "" {
		return azeventhubs.NewProducerClientFromConnectionString(target.ConnectionString, target.Name, options)
	}
	return azeventhubs.NewProducerClient(target.Namespace, target.Name, target.Credential, options)
}

// send tries each batch once, side by side, and removes those that the hub takes from the
// map. It reports whether one was written and got no answer, and so may have arrived. Of
// several errors it returns one that is no refusal, if there is one.
func (c *connection) send(ctx context.Context, batches map[route]*azeventhubs.EventDataBatch) (unanswered bool, _ error) {
	routes := slices.Collect(maps.Keys(batches))
	for _, to := range routes {
		// This opens the link, which a new connection lacks.
		if _, err := c.producer.NewEventDataBatch(ctx, to.batchOptions()); err != nil {
			return false, err
		}
	}
	before, _ := c.tally.read()
	errs := make([]error, len(routes))
	var sends sync.WaitGroup
	for i, to := range routes {
		sends.Go(func() { errs[i] = c.producer.SendEventDataBatch(ctx, batches[to], nil) })
	}
	sends.Wait()

	var taken, refused int
	var refusal, fault error
	for i, err := range errs {
		switch {
		case err == nil:
			delete(batches, routes[i])
			taken++
		case isRefusal(err):
			refused, refusal = refused+1, err
		default:
			fault = err
		}
	}
	if fault != nil {
		c.tally.cut()
	}
	after, beforeAttach := c.tally.read()
	if beforeAttach > before {
		refused = 0 // what was refused may be the link on which to send a batch again
	}
	if unanswered = after-before > taken+refused; fault != nil {
		return unanswered, fault
	}
	return unanswered, refusal
}

// isRefusal reports whether the hub has answered that it did not do what was asked. Its
// own timeout or cancellation leaves that open.
func isRefusal(err error) bool {
	answer, ok := errors.AsType[*amqp.Error](err)
	return ok && answer.Condition != "com.microsoft:timeout" && answer.Condition != "com.microsoft:operation-cancelled"
}
