// Package settings reads the variables of a worker and of the command, and turns them into
// clients. It makes no request. Its errors name the variable, and never quote what could be a secret.
// They name no flag, since a worker has none: the command adds its flags when it reports an error.
package settings

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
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
	// HTTP, if set, is the client for Blob Storage, whose connections the caller can then close.
	HTTP *http.Client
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
		return broker.Target{}, errors.New("no event hub is given: set EVENTHUB_CONNECTION_STRING or EVENTHUB_NAMESPACE; `baton emulator` prints settings for a local one")
	}
	if pairs, ok := clean.Pairs(h.ConnectionString); ok && h.Name == "" && pairs["entitypath"] == "" &&
		(len(pairs) == 0 || pairs["endpoint"] != "") {
		return broker.Target{}, errors.New("the event hub's name is missing: set EVENTHUB_NAME, or use a connection string with an EntityPath")
	}
	if !slices.Contains([]string{"", "amqp", "amqptcp", "websockets", "websocket", "amqpwebsockets"}, strings.ToLower(h.Transport)) {
		return broker.Target{}, errors.New("EVENTHUB_TRANSPORT must be amqp or websockets")
	}
	target, err := h.resolve(access)
	if err != nil {
		return target, fmt.Errorf("%s: %w", h.blame(access, err), err)
	}
	return target, nil
}

func (h Hub) resolve(access Access) (broker.Target, error) {
	return broker.Target{
		ConnectionString: h.ConnectionString, Namespace: h.Namespace, Credential: access.Credential,
		Name: h.Name, ConsumerGroup: h.ConsumerGroup,
		ClientOptions: &azeventhubs.ConsumerClientOptions{TLSConfig: access.TLS},
	}.ResolveWith(h.Transport, access.Getenv)
}

// blame names the variable that err is about: the last one without which the error is another, or none.
func (h Hub) blame(access Access, err error) string {
	for _, suspect := range []struct {
		name  string
		value *string
	}{
		{"EVENTHUB_TRANSPORT", &h.Transport},
		{"EVENTHUB_CONSUMER_GROUP", &h.ConsumerGroup},
		{"EVENTHUB_NAME", &h.Name},
		{"EVENTHUB_NAMESPACE", &h.Namespace},
	} {
		*suspect.value = ""
		if _, without := h.resolve(access); without == nil || without.Error() != err.Error() {
			return suspect.name
		}
	}
	return "EVENTHUB_CONNECTION_STRING"
}
