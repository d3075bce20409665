package decode

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"pgregory.net/rapid"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/amqpvalue"
)

// For a longer run: go test -run AMQPLibrary ./internal/decode -rapid.checks 10000
func TestAnEventEqualsWhatTheAMQPLibraryDecodes(t *testing.T) {
	var all, compared int
	rapid.Check(t, func(t *rapid.T) {
		for i := range 30 {
			message := generator{t, i%2 == 0}.message()
			got := checkInvariants(t, message)
			all++
			if want, err := reference(message); err == nil {
				compared++
				if dump(got) != dump(want) {
					t.Fatalf("%q\n got %s\nwant %s", message, dump(got), dump(want))
				}
			}
		}
	})
	if t.Logf("the library could read %d of %d", compared, all); compared < all/2 {
		t.Error("too few events were compared")
	}
}

// tap keeps what a connection has received.
type tap struct {
	net.Conn
	mu       sync.Mutex
	received []byte
}

func (c *tap) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.received = append(c.received, p[:n]...)
	return n, err
}

// events returns the messages that came from a partition, each of which had one frame.
func (c *tap) events() (messages [][]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for rest := c.received; len(rest) >= 8; {
		if bytes.HasPrefix(rest, []byte("AMQP")) {
			rest = rest[8:]
			continue
		}
		size := int(binary.BigEndian.Uint32(rest))
		if size > len(rest) {
			break
		}
		if body := rest[4*int(rest[4]) : size]; bytes.HasPrefix(body, []byte("\x00\x53\x14")) && bytes.Contains(body, []byte(sequenceName)) {
			r := newReader(body, 0)
			r.skip()
			messages = append(messages, body[r.pos:])
		}
		rest = rest[size:]
	}
	return messages
}

func TestAnEventEqualsTheSDKsOnTheEmulator(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	hub := emulator.StartForTest(t, &emulator.Options{Partitions: 1})
	producer, err := azeventhubs.NewProducerClientFromConnectionString(hub.ConnectionString(), hub.HubName(), nil)
	check(err)
	defer func() { check(producer.Close(ctx)) }()

	const count = 500
	messages := rapid.Custom(func(t *rapid.T) []byte { return generator{T: t}.message() })
	for seed, sent := 0, 0; sent < count; seed++ {
		// Only events that the SDK can send and then read will do.
		event, err := reference(messages.Example(seed))
		if err != nil {
			continue
		}
		m, err := amqpvalue.Resendable(*event.RawAMQPMessage)
		if err != nil {
			continue
		}
		batch, err := producer.NewEventDataBatch(ctx, &azeventhubs.EventDataBatchOptions{PartitionKey: event.PartitionKey})
		check(err)
		check(batch.AddAMQPAnnotatedMessage(&m, nil))
		check(producer.SendEventDataBatch(ctx, batch, nil))
		sent++
	}

	var wire tap
	consumer, err := azeventhubs.NewConsumerClientFromConnectionString(hub.ConnectionString(), hub.HubName(), azeventhubs.DefaultConsumerGroup, &azeventhubs.ConsumerClientOptions{
		NewWebSocketConn: func(ctx context.Context, _ azeventhubs.WebSocketConnParams) (_ net.Conn, err error) {
			if wire.Conn != nil {
				return nil, errors.New("the SDK has lost its connection")
			}
			wire.Conn, err = new(net.Dialer).DialContext(ctx, "tcp", hub.Namespace())
			return &wire, err
		},
	})
	check(err)
	defer func() { check(consumer.Close(ctx)) }()
	partition, err := consumer.NewPartitionClient("0", &azeventhubs.PartitionClientOptions{StartPosition: azeventhubs.StartPosition{Earliest: new(true)}})
	check(err)
	defer func() { check(partition.Close(ctx)) }()
	events, err := partition.ReceiveEvents(ctx, count, nil)
	check(err)
	encoded := wire.events()
	if len(events) != count || len(encoded) != count {
		t.Fatalf("the SDK gave %d events from %d messages, want %d", len(events), len(encoded), count)
	}
	for i, event := range events {
		event.RawAMQPMessage.DeliveryTag = nil
		standIn, err := reference(encoded[i])
		check(err)
		if got, want := dump(checkInvariants(t, encoded[i])), dump(event); got != want || dump(standIn) != want {
			t.Fatalf("%q\n      got %s\nreference %s\n     want %s", encoded[i], got, dump(standIn), want)
		}
	}
}
