package broker

import (
	"context"
	"os"
	"slices"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func TestMain(m *testing.M) { os.Exit(testrig.Main(m)) }

func open(t *testing.T, target Target) *Client {
	t.Helper()
	target, err := target.Resolve()
	testrig.Check(t, err)
	b := New(target)
	t.Cleanup(b.Close)
	return b
}

func targetOf(e *emulator.Emulator) Target {
	return Target{ConnectionString: e.ConnectionString(), Name: e.HubName()}
}

func emulated(t *testing.T) (*emulator.Emulator, *Client) {
	t.Helper()
	e := emulator.StartForTest(t, nil)
	return e, open(t, targetOf(e))
}

func proxied(t *testing.T) (*emulator.Emulator, *testrig.Proxy, *Client) {
	t.Helper()
	e := emulator.StartForTest(t, nil)
	proxy := testrig.StartProxy(t, e.Namespace())
	target := targetOf(e)
	target.ClientOptions = &azeventhubs.ConsumerClientOptions{CustomEndpoint: proxy.Address()}
	return e, proxy, open(t, target)
}

func withToken(t *testing.T, credential *testrig.Credential) (*emulator.Emulator, *Client) {
	t.Helper()
	e := emulator.StartForTest(t, &emulator.Options{TLS: true})
	return e, open(t, Target{
		Namespace: e.Namespace(), Credential: credential, Name: e.HubName(),
		ClientOptions: &azeventhubs.ConsumerClientOptions{TLSConfig: e.TLSConfig()},
	})
}

func send(t *testing.T, e *emulator.Emulator, partition string, n int) {
	t.Helper()
	testrig.Check(t, e.Append(partition, slices.Repeat([][]byte{[]byte("event")}, n)...))
}

func fromStart(partition string, level int64) Link {
	return Link{Partition: partition, Sequence: -1, OwnerLevel: level}
}

// stream is a call of Stream in the background.
type stream struct {
	events chan *Event
	ended  chan error
}

func follow(ctx context.Context, b *Client, link Link) stream {
	s := stream{make(chan *Event, 1000), make(chan error, 1)}
	go func() {
		s.ended <- b.Stream(ctx, link, func(events []Message) (int64, bool) {
			for _, event := range events {
				select {
				case s.events <- event.Event():
				case <-ctx.Done():
				}
			}
			return 0, true
		})
	}()
	return s
}

// want receives the events with these sequence numbers, and returns the last.
func (s stream) want(t *testing.T, sequences ...int64) (event *Event) {
	t.Helper()
	for _, want := range sequences {
		if event = testrig.Receive(t, "an event", s.events); event.SequenceNumber != want {
			t.Fatalf("got sequence number %d; want %d", event.SequenceNumber, want)
		}
	}
	return event
}

func (s stream) end(t *testing.T) error {
	t.Helper()
	return testrig.Receive(t, "the end of the stream", s.ended)
}
