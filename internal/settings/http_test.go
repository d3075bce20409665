package settings

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestTheHTTPClientGoesThroughTheProxyAndHidesItsRefusal(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = fmt.Fprint(conn, "HTTP/1.1 407 hunter2 is wrong\r\nContent-Length: 7\r\n\r\nhunter2")
			_ = conn.Close()
		}
	}))
	defer proxy.Close()
	address := proxy.Listener.Addr().String()
	for _, scheme := range []string{"https", "http"} {
		env := map[string]string{scheme + "_proxy": "http://u:hunter2@" + address}
		client := HTTPClient(nil, func(name string) string { return env[name] })
		// Even a client that ignored the proxy would resolve no name.
		client.Transport.(discreet).DialContext = func(_ context.Context, network, to string) (net.Conn, error) {
			if to != address {
				return nil, fmt.Errorf("%s is not the proxy", to)
			}
			return net.Dial(network, to)
		}
		_, err := client.Get(scheme + "://store.invalid/box")
		if text := fmt.Sprint(err); !strings.Contains(text, "407 Proxy Authentication Required") || strings.Contains(text, "hunter2") {
			t.Errorf("%s: got %s", scheme, text)
		}
	}
}
