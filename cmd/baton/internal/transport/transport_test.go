package transport

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/broker"
)

const emulatorSuffix = ";UseDevelopmentEmulator=true"

func TestAWebSocketGoesToPort443UnlessTheNamespaceSaysOtherwise(t *testing.T) {
	for want, target := range map[string]broker.Target{
		"https://a.example/$servicebus/websocket":      {Namespace: "a.example"},
		"https://a.example:8443/$servicebus/websocket": {Namespace: "a.example:8443"},
		"http://localhost:5672/$servicebus/websocket":  {Namespace: "localhost", ConnectionString: emulatorSuffix},
	} {
		if got := webSocketURL(target).String(); got != want {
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
		{"a.example", map[string]string{"https_proxy": ` "https://u:a%2Fb@p.example/" `}, "https://u:a%2Fb@p.example/"},
		{"a.example", map[string]string{"HTTPS_PROXY": "http://p.example:3128\r"}, "http://p.example:3128"},
		{"a.example", map[string]string{"HTTP_PROXY": "p.example"}, ""},
		{"a.example", map[string]string{"HTTPS_PROXY": "%", "NO_PROXY": "b.test, .example"}, ""},
		{"127.0.0.1:5671", map[string]string{"HTTPS_PROXY": "p.example"}, ""},
	} {
		proxy, err := proxyFor(webSocketURL(broker.Target{Namespace: c.host}), func(name string) string { return c.env[name] })
		if err != nil || (proxy == nil) != (c.want == "") || proxy != nil && proxy.String() != c.want {
			t.Errorf("%s with %v: got %v, %v; want %q", c.host, c.env, proxy, err, c.want)
		}
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusFound))
	defer server.Close()
	target := broker.Target{Namespace: server.Listener.Addr().String(), ConnectionString: emulatorSuffix}
	open, err := WebSockets(target, func(string) string { return "" })
	if err == nil {
		target.ClientOptions = &azeventhubs.ConsumerClientOptions{NewWebSocketConn: open}
		_, err = Dial(t.Context(), target)
	}
	if err == nil || !strings.Contains(err.Error(), "302") {
		t.Errorf("got %v, want the redirect's status", err)
	}
}
