package broker

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/clean"
)

// Target names a consumer group and how to reach it.
type Target struct {
	ConnectionString string
	Namespace        string
	Credential       azcore.TokenCredential
	Name             string
	ConsumerGroup    string
	ClientOptions    *azeventhubs.ConsumerClientOptions
}

// Path returns "namespace/hub/group" of a resolved target.
func (t Target) Path() string { return t.Namespace + "/" + t.Name + "/" + t.ConsumerGroup }

// Resolve checks a target as a person gave it and returns it clean, with
// Namespace, Name and ConsumerGroup set and only the endpoint and the key in ConnectionString.
// A connection string with no key gives way to the Credential.
// Its errors never quote a value that could be a secret.
func (t Target) Resolve() (Target, error) { return t.ResolveWith("", os.Getenv) }

// ResolveWith is [Target.Resolve] with a transport that, if given, overrides the connection
// string's TransportType, and with the environment that may name a proxy for WebSockets.
func (t Target) ResolveWith(transport string, getenv func(string) string) (Target, error) {
	t.ConnectionString, t.Namespace = strings.TrimSpace(t.ConnectionString), strings.TrimSpace(t.Namespace)
	t.Name, t.ConsumerGroup = strings.TrimSpace(t.Name), strings.TrimSpace(t.ConsumerGroup)
	pairs, _ := clean.Pairs(t.ConnectionString)
	transport = cmp.Or(transport, pairs["transporttype"])
	var err error
	switch {
	case t.ConnectionString != "":
		err = t.readConnectionString()
	case t.Namespace == "":
		err = errors.New("no event hub is given: set a connection string, or a namespace with a credential")
	default:
		if t.Namespace, err = namespaceHost(t.Namespace); err == nil && t.Credential == nil {
			err = errors.New("a namespace needs a credential: set one, or use a connection string")
		}
	}
	switch t.ConsumerGroup = cmp.Or(t.ConsumerGroup, azeventhubs.DefaultConsumerGroup); {
	case err != nil:
		return Target{}, err
	case t.Name == "":
		return Target{}, errors.New("the event hub's name is missing: set it, or use a connection string with an EntityPath")
	case !isName(t.Name):
		return Target{}, errors.New("the event hub's name may hold only letters, digits, periods, hyphens and underscores")
	case !isGroupName(t.ConsumerGroup):
		return Target{}, errors.New("the consumer group must be $Default or hold only letters, digits, periods, hyphens and underscores")
	case strings.Contains(t.options().CustomEndpoint, "/"):
		return Target{}, errors.New("ClientOptions.CustomEndpoint must be HOST or HOST:PORT, with no scheme or path")
	case strings.Contains(strings.ToLower(transport), "websocket"):
		// The SDKs spell it in several ways, and their other values all mean plain AMQP.
		err = t.useWebSockets(getenv)
	}
	return t, err
}

func (t *Target) readConnectionString() error {
	pairs, ok := clean.Pairs(t.ConnectionString)
	switch {
	case !ok:
		return errors.New("the Event Hubs connection string is not of the form NAME=VALUE;NAME=VALUE, with Endpoint, SharedAccessKeyName and SharedAccessKey")
	case pairs["hostname"] != "" && pairs["endpoint"] == "":
		return errors.New("this is an IoT Hub connection string: use the Event Hubs-compatible endpoint, found under the IoT hub's built-in endpoints")
	case pairs["accountname"] != "" || pairs["blobendpoint"] != "" || pairs["usedevelopmentstorage"] != "":
		return errors.New("this is a storage connection string: use the one from the Event Hubs namespace's shared access policy")
	case pairs["endpoint"] == "":
		return errors.New("the Event Hubs connection string has no Endpoint: it must start with Endpoint=sb://, with no quotes or other text around it")
	}
	host, err := namespaceHost(pairs["endpoint"])
	emulator, emulatorErr := strconv.ParseBool(strings.ToLower(cmp.Or(pairs["usedevelopmentemulator"], "false")))
	switch {
	case emulatorErr != nil:
		return errors.New("UseDevelopmentEmulator in the Event Hubs connection string must be true or false")
	case err != nil && (!emulator || !errors.Is(err, errBareName)):
		return err
	}
	if t.Namespace != "" {
		if other, _ := namespaceHost(t.Namespace); !strings.EqualFold(other, host) {
			return fmt.Errorf("the connection string is for %s, but another namespace is given too: set only one", host)
		}
	}
	if entity := pairs["entitypath"]; entity != "" {
		if t.Name != "" && !strings.EqualFold(t.Name, entity) && isName(t.Name) && isName(entity) {
			return fmt.Errorf("the connection string is for event hub %q, but the name given is %q", entity, t.Name)
		}
		t.Name = entity
	}
	switch group := pairs["consumergroup"]; {
	case t.ConsumerGroup == "" || group != "" && !isGroupName(group): // Resolve refuses a bad name without quoting it
		t.ConsumerGroup = group
	case group != "" && !strings.EqualFold(t.ConsumerGroup, group) && isGroupName(t.ConsumerGroup):
		return fmt.Errorf("the connection string is for consumer group %q, but the group given is %q: set only one", group, t.ConsumerGroup)
	}

	// Half a key is a mistake, and an emulator's connection has no TLS to protect a token.
	if t.Credential != nil && !emulator && !clean.HasAny(pairs, "sharedaccesskeyname", "sharedaccesskey", "sharedaccesssignature") {
		t.Namespace, t.ConnectionString = host, ""
		return nil
	}
	t.Namespace, t.Credential = host, nil
	t.ConnectionString = "Endpoint=sb://" + host + "/;"
	switch {
	case pairs["sharedaccesssignature"] != "":
		t.ConnectionString += "SharedAccessSignature=" + pairs["sharedaccesssignature"]
	case pairs["sharedaccesskeyname"] != "" && pairs["sharedaccesskey"] != "":
		t.ConnectionString += "SharedAccessKeyName=" + pairs["sharedaccesskeyname"] + ";SharedAccessKey=" + pairs["sharedaccesskey"]
	default:
		return errors.New("the Event Hubs connection string needs SharedAccessKeyName and SharedAccessKey, or SharedAccessSignature (in a shell, quote it: a semicolon ends the command)")
	}
	if emulator {
		t.ConnectionString += emulatorSuffix
	}
	return nil
}

var errBareName = errors.New("the namespace must be a full host name, such as NAME.servicebus.windows.net")

// namespaceHost returns the host, with its port, of a namespace given bare or as
// a URL. With errBareName it still returns the host.
func namespaceHost(namespace string) (string, error) {
	if strings.Contains(namespace, "=") {
		return "", errors.New("the namespace must be a host name, but looks like a connection string")
	}
	namespace = strings.TrimRight(namespace, "; ")
	if !strings.Contains(namespace, "://") {
		namespace = "sb://" + namespace
	}
	u, err := url.Parse(namespace)
	if err != nil || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		return "", errors.New("the namespace must be a host name, such as NAME.servicebus.windows.net, with no path")
	}
	if u.Scheme == "https" {
		u.Host = strings.TrimSuffix(u.Host, ":443")
	}
	if !strings.ContainsAny(u.Host, ".:") && !strings.EqualFold(u.Host, "localhost") {
		return u.Host, errBareName
	}
	return u.Host, nil
}

func isName(name string) bool { return name != "" && clean.Name(name) == name }

func isGroupName(name string) bool { return isName(strings.TrimPrefix(name, "$")) }
