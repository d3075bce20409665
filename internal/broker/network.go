package broker

import (
	"cmp"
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

	"github.com/ehbaton/baton/internal/proxy"
)

const (
	emulatorSuffix = ";UseDevelopmentEmulator=true"
	webSocketPath  = "/$servicebus/websocket"
	// handshakeTimeout ends a TLS handshake that its request has left behind.
	handshakeTimeout = time.Minute
)

// Emulated reports whether a resolved target says that it is a development emulator, which has no TLS.
func (t Target) Emulated() bool { return strings.HasSuffix(t.ConnectionString, emulatorSuffix) }

func (t Target) options() azeventhubs.ConsumerClientOptions {
	return *cmp.Or(t.ClientOptions, &azeventhubs.ConsumerClientOptions{})
}

// audience is what a token for a link's address is made out to.
func (t Target) audience(address string) string {
	if t.Emulated() {
		return "amqp://" + t.Namespace + "/" + address
	}
	return "amqps://" + t.Namespace + "/" + address
}

// Dial opens a stream to a resolved target.
func (t Target) Dial(ctx context.Context) (net.Conn, error) {
	switch open := t.options().NewWebSocketConn; {
	case open != nil:
		return open(ctx, azeventhubs.WebSocketConnParams{Host: "wss://" + t.Namespace + webSocketPath})
	case t.Emulated():
		return new(net.Dialer).DialContext(ctx, "tcp", t.endpoint("5672"))
	}
	return (&tls.Dialer{Config: t.trust()}).DialContext(ctx, "tcp", t.endpoint("5671"))
}

func (t Target) endpoint(defaultPort string) string {
	host := cmp.Or(t.options().CustomEndpoint, t.Namespace)
	if _, _, err := net.SplitHostPort(host); err != nil && defaultPort != "" {
		return host + ":" + defaultPort
	}
	return host
}

// trust expects the namespace's certificate, from a custom endpoint too.
func (t Target) trust() *tls.Config {
	config := cmp.Or(t.options().TLSConfig.Clone(), &tls.Config{MinVersion: tls.VersionTLS12})
	config.ServerName = cmp.Or(config.ServerName, (&url.URL{Host: t.Namespace}).Hostname())
	return config
}

// WebSocketURL is where a resolved target takes WebSockets.
func (t Target) WebSocketURL() *url.URL {
	if t.Emulated() {
		return &url.URL{Scheme: "http", Host: t.endpoint("5672"), Path: webSocketPath}
	}
	return &url.URL{Scheme: "https", Host: t.endpoint(""), Path: webSocketPath}
}

// useWebSockets goes through the proxy that the environment names, unless the options
// have their own way to open one.
func (t *Target) useWebSockets(getenv func(string) string) error {
	options, endpoint := t.options(), t.WebSocketURL()
	if options.NewWebSocketConn != nil {
		return nil
	}
	through, err := proxy.For(endpoint, getenv)
	if err != nil {
		return err
	}
	route := "opening a WebSocket"
	if through != nil {
		route += " through the proxy " + through.Host
	}
	dial := &websocket.DialOptions{Subprotocols: []string{"amqp"}, HTTPClient: &http.Client{
		// A token must go to no host but the namespace.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy: http.ProxyURL(through), OnProxyConnectResponse: proxy.CheckTunnel, DisableKeepAlives: true,
			TLSClientConfig: options.TLSConfig.Clone(), TLSHandshakeTimeout: handshakeTimeout,
		},
	}}
	options.NewWebSocketConn = func(ctx context.Context, _ azeventhubs.WebSocketConnParams) (net.Conn, error) {
		ws, _, err := websocket.Dial(ctx, endpoint.String(), dial)
		if request, ok := errors.AsType[*url.Error](err); ok {
			err = request.Err // the outer layers only repeat the request
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", route, err)
		}
		return webSocket{websocket.NetConn(context.WithoutCancel(ctx), ws, websocket.MessageBinary), ws}, nil
	}
	t.ClientOptions = &options
	return nil
}

// webSocket closes at once. AMQP has said its own goodbye, and a WebSocket's would
// wait for seconds on a peer that is gone.
type webSocket struct {
	net.Conn
	ws *websocket.Conn
}

func (s webSocket) Close() error {
	err := s.ws.CloseNow()
	_ = s.Conn.Close() // only its timers are left
	return err
}
