// Package settings turns the command's settings, as people type them, into
// clients and values. Its errors never quote what could be a secret.
package settings

import (
	"crypto/tls"
	"errors"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/cmd/baton/internal/transport"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/clean"
)

// Access is how clients sign in and whom they trust.
type Access struct {
	// Credential is used where the settings hold no key or signature.
	Credential azcore.TokenCredential
	// TLS replaces the system's trust if it is not nil.
	TLS *tls.Config
	// Getenv reads the variables that name a proxy. If it is nil, there is none.
	Getenv func(string) string
}

func (a Access) getenv(name string) string {
	if a.Getenv == nil {
		return ""
	}
	return a.Getenv(name)
}

// Hub names an event hub and a consumer group.
type Hub struct {
	ConnectionString, Namespace, Name, ConsumerGroup string
	// Transport overrides the connection string's TransportType.
	Transport string
}

// Target checks the settings. It makes no request.
func (h Hub) Target(access Access) (broker.Target, error) {
	if clean.Value(h.ConnectionString) == "" && clean.Value(h.Namespace) == "" {
		return broker.Target{}, errors.New("no event hub is given: set EVENTHUB_CONNECTION_STRING (--connection-string) or EVENTHUB_NAMESPACE (--namespace); `baton emulator` prints settings for a local one")
	}
	if pairs, ok := clean.Pairs(h.ConnectionString); ok && clean.Value(h.Name) == "" && pairs["entitypath"] == "" &&
		(len(pairs) == 0 || pairs["endpoint"] != "") {
		return broker.Target{}, errors.New("the event hub's name is missing: set EVENTHUB_NAME (--hub), or use a connection string with an EntityPath")
	}
	target, err := broker.Target{
		ConnectionString: h.ConnectionString, Namespace: h.Namespace, Credential: access.Credential,
		Name: h.Name, ConsumerGroup: h.ConsumerGroup,
		ClientOptions: &azeventhubs.ConsumerClientOptions{TLSConfig: access.TLS},
	}.Resolve()
	if err != nil {
		return target, err
	}
	webSockets, err := h.wantsWebSockets()
	if webSockets {
		target.ClientOptions.NewWebSocketConn, err = transport.WebSockets(target, access.getenv)
	}
	return target, err
}

func (h Hub) wantsWebSockets() (bool, error) {
	name := strings.ToLower(clean.Value(h.Transport))
	switch name {
	case "":
		// The SDKs spell it in several ways, and their other values all mean plain AMQP.
		pairs, _ := clean.Pairs(clean.Value(h.ConnectionString))
		return strings.Contains(strings.ToLower(pairs["transporttype"]), "websocket"), nil
	case "amqp", "amqptcp":
		return false, nil
	case "websockets", "websocket", "amqpwebsockets":
		return true, nil
	}
	return false, errors.New("EVENTHUB_TRANSPORT (--transport) must be amqp or websockets")
}
