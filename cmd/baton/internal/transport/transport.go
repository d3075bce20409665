// Package transport carries AMQP to an event hub: directly, or in a WebSocket, which
// passes firewalls and proxies that allow only HTTPS.
package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/coder/websocket"

	"github.com/ehbaton/baton/internal/broker"
)

// handshakeTimeout ends a TLS handshake that its request has left behind.
const handshakeTimeout = time.Minute

// Dial opens a stream to a resolved target, the way that the SDK will.
func Dial(ctx context.Context, target broker.Target) (net.Conn, error) {
	switch options := optionsOf(target); {
	case options.NewWebSocketConn != nil:
		return options.NewWebSocketConn(ctx, azeventhubs.WebSocketConnParams{Host: webSocketURL(target).String()})
	case Emulated(target):
		return new(net.Dialer).DialContext(ctx, "tcp", address(target, "5672"))
	default:
		return (&tls.Dialer{Config: options.TLSConfig}).DialContext(ctx, "tcp", address(target, "5671"))
	}
}

// WebSockets returns the SDK's NewWebSocketConn for a resolved target. It goes
// through the proxy that the environment names.
func WebSockets(target broker.Target, getenv func(string) string) (func(context.Context, azeventhubs.WebSocketConnParams) (net.Conn, error), error) {
	endpoint := webSocketURL(target)
	proxy, err := proxyFor(endpoint, getenv)
	if err != nil {
		return nil, err
	}
	route := "opening a WebSocket"
	if proxy != nil {
		route += " through the proxy " + proxy.Host
	}
	options := &websocket.DialOptions{Subprotocols: []string{"amqp"}, HTTPClient: &http.Client{
		// A token must go to no host but the namespace.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy: http.ProxyURL(proxy), OnProxyConnectResponse: checkTunnel, DisableKeepAlives: true,
			TLSClientConfig: optionsOf(target).TLSConfig.Clone(), TLSHandshakeTimeout: handshakeTimeout,
		},
	}}
	// The SDK's own URL asks for TLS even of an emulator.
	return func(ctx context.Context, _ azeventhubs.WebSocketConnParams) (net.Conn, error) {
		ws, _, err := websocket.Dial(ctx, endpoint.String(), options)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", route, withoutURL(err))
		}
		return stream{websocket.NetConn(context.WithoutCancel(ctx), ws, websocket.MessageBinary), ws}, nil
	}, nil
}

// stream closes at once. AMQP has said its own goodbye, and a WebSocket's would
// wait for seconds on a peer that is gone.
type stream struct {
	net.Conn
	ws *websocket.Conn
}

func (s stream) Close() error {
	err := s.ws.CloseNow()
	_ = s.Conn.Close() // only its timers are left
	return err
}

func webSocketURL(target broker.Target) *url.URL {
	u := &url.URL{Scheme: "https", Host: target.Namespace, Path: "/$servicebus/websocket"}
	if Emulated(target) {
		u.Scheme, u.Host = "http", address(target, "5672")
	}
	return u
}

// Emulated reports whether a resolved target says that it is a development emulator.
func Emulated(target broker.Target) bool {
	return strings.HasSuffix(target.ConnectionString, ";UseDevelopmentEmulator=true")
}

func address(target broker.Target, defaultPort string) string {
	if _, _, err := net.SplitHostPort(target.Namespace); err != nil {
		return target.Namespace + ":" + defaultPort
	}
	return target.Namespace
}

func optionsOf(target broker.Target) azeventhubs.ConsumerClientOptions {
	if target.ClientOptions == nil {
		return azeventhubs.ConsumerClientOptions{}
	}
	return *target.ClientOptions
}

// withoutURL drops the layers of an HTTP client's error that only repeat the request.
func withoutURL(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
}
