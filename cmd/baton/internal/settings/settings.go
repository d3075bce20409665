// Package settings turns the command's settings, once package flags has cleaned them, into
// clients. It makes no request, and its errors never quote what could be a secret.
package settings

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/clean"
)

// Access is how clients sign in and whom they trust.
type Access struct {
	// Credential is used where the settings hold no key or signature.
	Credential azcore.TokenCredential
	// TLS replaces the system's trust if it is not nil.
	TLS *tls.Config
	// Getenv reads the variables that name a proxy.
	Getenv func(string) string
}

// Hub names an event hub and a consumer group.
type Hub struct {
	ConnectionString, Namespace, Name, ConsumerGroup string
	// Transport overrides the connection string's TransportType.
	Transport string
}

// Target checks the settings. It makes no request.
func (h Hub) Target(access Access) (broker.Target, error) {
	if h.ConnectionString == "" && h.Namespace == "" {
		return broker.Target{}, errors.New("no event hub is given: set EVENTHUB_CONNECTION_STRING (--connection-string) or EVENTHUB_NAMESPACE (--namespace); `baton emulator` prints settings for a local one")
	}
	if pairs, ok := clean.Pairs(h.ConnectionString); ok && h.Name == "" && pairs["entitypath"] == "" &&
		(len(pairs) == 0 || pairs["endpoint"] != "") {
		return broker.Target{}, errors.New("the event hub's name is missing: set EVENTHUB_NAME (--hub), or use a connection string with an EntityPath")
	}
	transport := strings.ToLower(h.Transport)
	if !slices.Contains([]string{"", "amqp", "amqptcp", "websockets", "websocket", "amqpwebsockets"}, transport) {
		return broker.Target{}, errors.New("EVENTHUB_TRANSPORT (--transport) must be amqp or websockets")
	}
	return broker.Target{
		ConnectionString: h.ConnectionString, Namespace: h.Namespace, Credential: access.Credential,
		Name: h.Name, ConsumerGroup: h.ConsumerGroup,
		ClientOptions: &azeventhubs.ConsumerClientOptions{TLSConfig: access.TLS},
	}.ResolveWith(transport, access.Getenv)
}
