package emulator_test

import (
	"testing"

	"github.com/Azure/go-amqp"
)

// node is a pair of links to $cbs or $management.
type node struct {
	t        testing.TB
	requests *amqp.Sender
	replies  *amqp.Receiver
}

func openNode(t testing.TB, session *amqp.Session, address string) node {
	t.Helper()
	requests, err := session.NewSender(bounded(t), address, nil)
	check(t, err)
	replies, err := session.NewReceiver(bounded(t), address, &amqp.ReceiverOptions{Credit: 100})
	check(t, err)
	return node{t, requests, replies}
}

// ask returns the status of the reply.
func (n node) ask(request *amqp.Message) int32 {
	n.t.Helper()
	check(n.t, n.requests.Send(bounded(n.t), request, nil))
	reply, err := n.replies.Receive(bounded(n.t), nil)
	check(n.t, err)
	return reply.ApplicationProperties["status-code"].(int32)
}

func tokenRequest(audience, token string) *amqp.Message {
	return &amqp.Message{ApplicationProperties: map[string]any{"operation": "put-token", "name": audience}, Value: token}
}

func (n node) putToken(audience, token string) int32 {
	n.t.Helper()
	return n.ask(tokenRequest(audience, token))
}

func (n node) readHub(token any) int32 {
	n.t.Helper()
	return n.ask(&amqp.Message{ApplicationProperties: map[string]any{
		"operation": "READ", "name": "events", "type": "com.microsoft:eventhub", "security_token": token,
	}})
}
