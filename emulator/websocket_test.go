package emulator_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/coder/websocket"

	"github.com/ehbaton/baton/emulator"
)

func TestTheSDKReadsOverAWebSocketUntilItIsDropped(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, &emulator.Options{TLS: true})
	large := bytes.Repeat([]byte("x"), 900<<10)
	check(t, e.Append("0", large))
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: e.TLSConfig()}}
	consumer, err := azeventhubs.NewConsumerClientFromConnectionString(e.ConnectionString(), e.HubName(), azeventhubs.DefaultConsumerGroup,
		&azeventhubs.ConsumerClientOptions{RetryOptions: noRetries, NewWebSocketConn: func(ctx context.Context, p azeventhubs.WebSocketConnParams) (net.Conn, error) {
			ws, _, err := websocket.Dial(ctx, p.Host, &websocket.DialOptions{HTTPClient: web, Subprotocols: []string{"amqp"}})
			if err != nil {
				return nil, err
			}
			return websocket.NetConn(context.Background(), ws, websocket.MessageBinary), nil
		}})
	check(t, err)
	closeAtEnd(t, consumer)
	equal(t, "body arrived whole", bytes.Equal(receive(t, openPartition(t, consumer, "0", earliest), 1)[0].Body, large), true)
	e.DropConnections()
	equal(t, "links", len(e.Links()), 0)
}

func TestARequestThatIsNoUpgradeIsToldWhatIsMissing(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, nil)
	for path, want := range map[string]int{"/$servicebus/other": http.StatusNotFound, "/$servicebus/websocket": http.StatusUpgradeRequired} {
		reply, err := (&http.Client{Transport: &http.Transport{}}).Get("http://" + e.Namespace() + path)
		check(t, err)
		body, err := io.ReadAll(reply.Body)
		check(t, err)
		check(t, reply.Body.Close())
		equal(t, "status", reply.StatusCode, want)
		equal(t, "the body names WebSockets", bytes.Contains(body, []byte("WebSocket")), true)
	}
}
