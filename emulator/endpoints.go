package emulator

import (
	"crypto/tls"
	"encoding/pem"

	"github.com/ehbaton/baton/emulator/internal/broker"
)

// The keys are fixed, so that settings stay valid when an emulator restarts on
// the same ports. The storage account and its key are the published ones that
// storage emulators share.
const (
	storageAccount = "devstoreaccount1"
	storageKey     = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)

var (
	rootKey = broker.Key{Name: "RootManageSharedAccessKey", Secret: "baton-emulator-key", Rights: []broker.Right{broker.Send, broker.Listen}}
	// microsoftKey is the one that Microsoft's emulator documents.
	microsoftKey = broker.Key{Name: rootKey.Name, Secret: "SAS_KEY_VALUE", Rights: rootKey.Rights}
	sendKey      = broker.Key{Name: "SendOnly", Secret: "baton-emulator-send-key", Rights: []broker.Right{broker.Send}}
	listenKey    = broker.Key{Name: "ListenOnly", Secret: "baton-emulator-listen-key", Rights: []broker.Right{broker.Listen}}
)

// ConnectionString returns the Event Hubs connection string, which names no hub and opens all.
// It has UseDevelopmentEmulator=true, which selects plain TCP, unless Options.TLS is set.
// The same port serves AMQP over WebSockets, at the path /$servicebus/websocket.
func (e *Emulator) ConnectionString() string { return e.connectionString(rootKey) }

// SendConnectionString is ConnectionString with a key that may send but not receive.
func (e *Emulator) SendConnectionString() string { return e.connectionString(sendKey) }

// ListenConnectionString is ConnectionString with a key that may receive but not send.
func (e *Emulator) ListenConnectionString() string { return e.connectionString(listenKey) }

func (e *Emulator) connectionString(key broker.Key) string {
	s := "Endpoint=sb://" + e.namespace + ";SharedAccessKeyName=" + key.Name + ";SharedAccessKey=" + key.Secret
	if e.options.TLS {
		return s
	}
	return s + ";UseDevelopmentEmulator=true"
}

// Namespace returns the broker's host and port, for use with a token credential.
func (e *Emulator) Namespace() string { return e.namespace }

// StorageConnectionString returns the connection string of the storage account.
func (e *Emulator) StorageConnectionString() string {
	return "DefaultEndpointsProtocol=" + e.storageScheme() + ";AccountName=" + storageAccount +
		";AccountKey=" + storageKey + ";BlobEndpoint=" + e.StorageEndpoint()
}

// StorageEndpoint returns the URL of the storage account, without a trailing slash.
func (e *Emulator) StorageEndpoint() string {
	return e.storageScheme() + "://" + e.storageHost + "/" + storageAccount
}

func (e *Emulator) storageScheme() string {
	if e.options.TLS {
		return "https"
	}
	return "http"
}

// ContainerName returns the name of the container that was created at the start.
func (e *Emulator) ContainerName() string { return e.options.Container }

// TLSConfig returns a new client configuration that trusts the emulator's
// certificate, or nil unless Options.TLS is set.
func (e *Emulator) TLSConfig() *tls.Config { return e.clientTLS.Clone() }

// CertificatePEM returns the emulator's certificate, for another process to
// trust, or nil unless Options.TLS is set. Each start makes a new one.
func (e *Emulator) CertificatePEM() []byte {
	if e.certificate == nil {
		return nil
	}
	return pem.EncodeToMemory(e.certificate)
}

// Environment returns the KEY=value pairs that point the baton command, or a program
// on package service, at this hub and at the emulator's store. Append them to a child
// process's environment.
func (h *Hub) Environment() []string {
	e := h.emulator
	return []string{
		"EVENTHUB_CONNECTION_STRING=" + e.ConnectionString(),
		"EVENTHUB_NAME=" + h.HubName(),
		"CHECKPOINTSTORE_STORAGE_CONNECTION_STRING=" + e.StorageConnectionString(),
		"CHECKPOINTSTORE_STORAGE_CONTAINER_NAME=" + e.ContainerName(),
	}
}
