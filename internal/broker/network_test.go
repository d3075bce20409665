package broker

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/proxy"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func TestAWebSocketGoesToPort443UnlessTheNamespaceSaysOtherwise(t *testing.T) {
	for want, target := range map[string]Target{
		"https://a.example/$servicebus/websocket":      {Namespace: "a.example"},
		"https://a.example:8443/$servicebus/websocket": {Namespace: "a.example:8443"},
		"http://localhost:5672/$servicebus/websocket":  {Namespace: "localhost", ConnectionString: emulatorSuffix},
	} {
		if got := target.WebSocketURL().String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheEnvironmentChoosesTheProxy(t *testing.T) {
	for _, c := range []struct {
		host string
		env  map[string]string
		want string
	}{
		{"a.example", map[string]string{"HTTPS_PROXY": "p.example:3128"}, "http://p.example:3128"},
		{"a.example", map[string]string{"https_proxy": " https://u:a%2Fb@p.example/ "}, "https://u:a%2Fb@p.example/"},
		{"a.example", map[string]string{"HTTPS_PROXY": "http://p.example:3128\r"}, "http://p.example:3128"},
		{"a.example", map[string]string{"HTTP_PROXY": "p.example"}, ""},
		{"a.example", map[string]string{"HTTPS_PROXY": "%", "NO_PROXY": "b.test, .example"}, ""},
		{"127.0.0.1:5671", map[string]string{"HTTPS_PROXY": "p.example"}, ""},
	} {
		proxy, err := proxy.For(Target{Namespace: c.host}.WebSocketURL(), func(name string) string { return c.env[name] })
		if err != nil || (proxy == nil) != (c.want == "") || proxy != nil && proxy.String() != c.want {
			t.Errorf("%s with %v: got %v, %v; want %q", c.host, c.env, proxy, err, c.want)
		}
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusFound))
	defer server.Close()
	target := Target{Namespace: server.Listener.Addr().String(), ConnectionString: emulatorSuffix}
	testrig.Check(t, target.useWebSockets(func(string) string { return "" }))
	_, err := target.Dial(t.Context())
	if err == nil || !strings.Contains(err.Error(), "302") {
		t.Errorf("got %v, want the redirect's status", err)
	}
}

func TestAConnectionStringsTransportTypeIsObeyed(t *testing.T) {
	t.Parallel()
	var upgrades atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == webSocketPath && r.Header.Get("Upgrade") == "websocket" {
			upgrades.Add(1)
		}
	}))
	defer server.Close()
	e := emulator.StartForTest(t, nil)
	target := Target{ConnectionString: e.ConnectionString() + ";TransportType=AmqpWebSockets", Name: e.HubName()}
	send(t, e, "0", 1)
	follow(t.Context(), open(t, target), fromStart("0", 1)).want(t, 0)

	target.ClientOptions = &azeventhubs.ConsumerClientOptions{CustomEndpoint: server.Listener.Addr().String()}
	if _, err := open(t, target).Hub(t.Context()); err == nil || upgrades.Load() == 0 || target.ClientOptions.NewWebSocketConn != nil {
		t.Errorf("got %v after %d requests for a WebSocket, and the caller's options are %+v", err, upgrades.Load(), target.ClientOptions)
	}
}

func TestACustomEndpointMustShowTheNamespacesCertificate(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, &emulator.Options{TLS: true})
	trust := &tls.Config{RootCAs: e.TLSConfig().RootCAs, MinVersion: tls.VersionTLS12}
	for namespace, known := range map[string]bool{"127.0.0.1": true, "other.example": false} {
		_, err := open(t, Target{
			Namespace: namespace, Name: e.HubName(), Credential: testrig.NewCredential("token", time.Hour),
			ClientOptions: &azeventhubs.ConsumerClientOptions{CustomEndpoint: e.Namespace(), TLSConfig: trust},
		}).Hub(t.Context())
		if known && err != nil || !known && !errors.As(err, new(x509.HostnameError)) {
			t.Errorf("%s: got %v", namespace, err)
		}
	}
}
