package emulator

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"

	"github.com/ehbaton/baton/emulator/internal/blobstore"
	"github.com/ehbaton/baton/emulator/internal/broker"
	"github.com/ehbaton/baton/emulator/internal/distance"
	"github.com/ehbaton/baton/emulator/internal/eventlog"
)

// Emulator is a running Event Hubs namespace and storage account. It starts with one
// hub, and [Emulator.AddHub] adds others. Its methods are safe for concurrent use.
type Emulator struct {
	// Hub is the first hub, which Options describes. So e.Append, e.HubName and the
	// other methods of a hub mean that one.
	*Hub

	options     Options
	namespace   string
	storageHost string
	clientTLS   *tls.Config
	certificate *pem.Block
	broker      *broker.Broker
	store       *blobstore.Server
	close       func() error
}

// Start starts an emulator, which clients can use as soon as it returns. Nil options mean
// the defaults. End it with [Emulator.Close].
func Start(options *Options) (*Emulator, error) {
	o, err := resolve(options)
	if err != nil {
		return nil, err
	}
	accountKey, err := base64.StdEncoding.DecodeString(storageKey)
	if err != nil {
		return nil, fmt.Errorf("emulator: decoding the storage key: %w", err)
	}
	e := &Emulator{options: o}
	amqpListener, namespace, err := listen(o.Host, o.AMQPPort)
	if err != nil {
		return nil, fmt.Errorf("emulator: listening for AMQP: %w", err)
	}
	blobListener, storageHost, err := listen(o.Host, o.BlobPort)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("emulator: listening for Blob calls: %w", err), amqpListener.Close())
	}
	e.namespace, e.storageHost = namespace, storageHost
	var serverTLS *tls.Config
	if o.TLS {
		if serverTLS, e.clientTLS, err = selfSigned(dialHost(o.Host), namespace); err != nil {
			return nil, errors.Join(fmt.Errorf("emulator: making a certificate: %w", err), amqpListener.Close(), blobListener.Close())
		}
		e.certificate = &pem.Block{Type: "CERTIFICATE", Bytes: serverTLS.Certificates[0].Certificate[0]}
	}
	e.broker = broker.New(broker.Config{
		Retention:     eventlog.Retention{Events: o.RetainEvents, Bytes: o.RetainBytes},
		GeoReplicated: o.GeoReplicated,
		Bandwidth:     o.Bandwidth,
		ChannelMax:    o.ChannelMax,
		Keys:          []broker.Key{rootKey, microsoftKey, sendKey, listenKey},
		Tokens:        o.Tokens,
		TLS:           serverTLS,
	})
	// The hub comes first, so that a client which is already dialling never finds it missing.
	if e.Hub, err = e.AddHub(o.Hub, o.firstHub()); err != nil {
		return nil, errors.Join(err, amqpListener.Close(), blobListener.Close())
	}
	e.broker.Serve(distance.Listen(amqpListener, o.BrokerRoundTrip))
	e.store = blobstore.Serve(distance.Listen(blobListener, o.StoreRoundTrip), blobstore.Config{
		Account:   storageAccount,
		Key:       accountKey,
		Tokens:    o.Tokens,
		Container: o.Container,
		PageSize:  o.BlobPageSize,
		TLS:       serverTLS,
	})
	e.close = sync.OnceValue(func() error { return errors.Join(e.broker.Close(), e.store.Close()) })
	return e, nil
}

// listen also returns the host and port at which clients reach the listener.
func listen(host string, port int) (net.Listener, string, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, "", err
	}
	_, bound, err := net.SplitHostPort(listener.Addr().String())
	if err != nil {
		return nil, "", errors.Join(err, listener.Close())
	}
	return listener, net.JoinHostPort(dialHost(host), bound), nil
}

// dialHost replaces an address that means "every interface" with one that can be dialled.
func dialHost(host string) string {
	if net.ParseIP(host).IsUnspecified() {
		return defaultHost
	}
	return host
}

// TB is the part of testing.TB that StartForTest needs.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// StartForTest starts an emulator that is closed when the test ends, and fails
// the test if it cannot. Nil options mean the defaults.
func StartForTest(t TB, options *Options) *Emulator {
	t.Helper()
	e, err := Start(options)
	if err != nil {
		t.Fatalf("%v", err)
		return nil
	}
	t.Cleanup(func() {
		if err := e.Close(); err != nil {
			t.Fatalf("emulator: closing: %v", err)
		}
	})
	return e
}

// Close cuts every connection and waits for the emulator's goroutines, and so
// for any call of a store interceptor to return. Store calls that are delayed
// or hung end without being applied. Close is safe to call again.
func (e *Emulator) Close() error { return e.close() }
