package consumer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"go.uber.org/zap"

	"github.com/ehbaton/baton/cmd/baton/internal/sender"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/clean"
)

// deadLetterPatience bounds the first contact with the dead-letter hub, and the last.
const deadLetterPatience = 3 * time.Second

// openDeadLetterHub tries the hub at once, so that a wrong name or a missing right shows
// now and not at the first bad event. An outage is only logged.
func openDeadLetterHub(ctx context.Context, target broker.Target, name string, log *zap.Logger) (*azeventhubs.ProducerClient, error) {
	switch pairs, _ := clean.Pairs(target.ConnectionString); {
	case strings.EqualFold(name, target.Name):
		return nil, errors.New("--dead-letter-hub is the hub being read, so a refused event would come back for ever: name another hub")
	case pairs["entitypath"] != "":
		return nil, errors.New("--dead-letter-hub needs a connection string for the whole namespace, but this one has an EntityPath")
	}
	target.Name = name
	if err := trySending(ctx, target); broker.IsSetup(err) {
		return nil, fmt.Errorf("--dead-letter-hub must name a hub of the same namespace, with the right to send to it: %w", err)
	} else if err != nil && ctx.Err() == nil {
		log.Warn("cannot reach the dead-letter hub; a refused event holds its partition meanwhile", zap.Error(err))
	}
	return newProducer(target, azeventhubs.RetryOptions{})
}

// trySending opens a link and sends nothing. It tries once, so that the error is the hub's and not the timeout's.
func trySending(ctx context.Context, target broker.Target) error {
	producer, err := newProducer(target, azeventhubs.RetryOptions{MaxRetries: -1})
	if err != nil {
		return err
	}
	defer closeProducer(ctx, producer)
	trying, cancel := context.WithTimeout(ctx, deadLetterPatience)
	defer cancel()
	_, err = producer.NewEventDataBatch(trying, nil)
	return sender.Classify(err)
}

func newProducer(target broker.Target, retries azeventhubs.RetryOptions) (*azeventhubs.ProducerClient, error) {
	return sender.NewProducer(target, &azeventhubs.ProducerClientOptions{
		RetryOptions: retries,
		NewWebSocketConn: func(ctx context.Context, _ azeventhubs.WebSocketConnParams) (net.Conn, error) {
			return target.Dial(ctx)
		},
	})
}

func closeProducer(ctx context.Context, producer *azeventhubs.ProducerClient) {
	ctx, cancel := context.WithTimeout(ctx, deadLetterPatience)
	defer cancel()
	_ = producer.Close(ctx) // each dead letter that counts was acknowledged
}
