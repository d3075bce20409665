package main

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ehbaton/baton/emulator"
)

const proxyPassword = "hunter2"

// proxiedWorld has a proxy that asks for a password, and tunnels only to the emulator.
type proxiedWorld struct {
	*world
	proxy   string
	tunnels atomic.Int32
}

func newProxiedWorld(t *testing.T) *proxiedWorld {
	w := &proxiedWorld{world: newWorld(t, emulator.Options{Host: "localhost", TLS: true, Partitions: 1})}
	// Go exempts "localhost" from proxies in that spelling only. This one leads nowhere
	// but to loopback either, whichever way a connection goes.
	w.env["EVENTHUB_CONNECTION_STRING"] = strings.Replace(w.ConnectionString(), "localhost", "LocalHost", 1)
	server := httptest.NewServer(http.HandlerFunc(w.tunnel))
	t.Cleanup(server.Close)
	w.proxy = server.Listener.Addr().String()
	w.env["HTTPS_PROXY"] = "http://ann:" + proxyPassword + "@" + w.proxy
	return w
}

func (w *proxiedWorld) tunnel(reply http.ResponseWriter, request *http.Request) {
	client, _, err := http.NewResponseController(reply).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = client.Close() }()
	given, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(request.Header.Get("Proxy-Authorization"), "Basic "))
	if string(given) != "ann:"+proxyPassword {
		_, _ = fmt.Fprintf(client, "HTTP/1.1 407 %s is wrong\r\n\r\n", given)
		return
	}
	hub, err := net.Dial("tcp", w.Namespace())
	if err != nil {
		return
	}
	w.tunnels.Add(1)
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(hub, client)
		_ = hub.Close()
	}()
	_, _ = io.Copy(client, hub)
}

func TestEveryCommandThatReachesTheHubGoesThroughTheProxy(t *testing.T) {
	t.Parallel()
	w := newProxiedWorld(t)
	w.env["EVENTHUB_CONNECTION_STRING"] += ";TransportType=AmqpWebSockets"
	for _, c := range []struct {
		args    []string
		tunnels int32 // the start-up check has its own
	}{
		{[]string{"send"}, 2},
		{[]string{"consume", "--max-events", "1"}, 2},
		{[]string{"status"}, 1},
		{[]string{"reset", "--to", "earliest", "--execute"}, 1},
	} {
		before := w.tunnels.Load()
		if log := w.pipe("a\n", c.args...).succeeds().log.String(); strings.Contains(log, proxyPassword) {
			t.Errorf("%s showed the password:\n%s", c.args[0], log)
		}
		if got := w.tunnels.Load() - before; got < c.tunnels {
			t.Errorf("%s opened %d tunnels, want %d", c.args[0], got, c.tunnels)
		}
	}
}

func TestTheFlagChoosesTheTransportAndNoProxyExemptsAHost(t *testing.T) {
	t.Parallel()
	w := newProxiedWorld(t)
	w.status()
	w.env["EVENTHUB_CONNECTION_STRING"] += ";TransportType=AmqpWebSockets"
	w.status("--transport", "amqp")
	w.env["no_proxy"] = "localhost"
	w.status()
	if n := w.tunnels.Load(); n != 0 {
		t.Errorf("the proxy opened %d tunnels", n)
	}
	delete(w.env, "no_proxy")
	w.env["EVENTHUB_CONNECTION_STRING"] += ";TransportType=Amqp"
	if w.status("--transport", "WebSockets"); w.tunnels.Load() == 0 {
		t.Error("the flag did not lead through the proxy")
	}
	w.run("status", "--transport", "https").fails("must be amqp or websockets")
}

func TestAFailureAtTheProxyNeverShowsItsPassword(t *testing.T) {
	t.Parallel()
	w := newProxiedWorld(t)
	for password, want := range map[string]string{
		"wrong-8841": "through the proxy " + w.proxy + ": it answered 407",
		"8841%zz":    "HTTPS_PROXY is not of the form",
		"8841/a":     "HTTPS_PROXY is not of the form",
		"8841#a":     "HTTPS_PROXY is not of the form",
	} {
		// The user's name is what a misread value would dial.
		w.env["HTTPS_PROXY"] = "http://127.0.0.1:" + password + "@" + w.proxy
		log := w.pipe("a\n", "send", "--transport", "websockets").fails(want).log.String()
		if log = strings.NewReplacer(w.proxy, "", strings.TrimPrefix(w.Namespace(), "localhost"), "").Replace(log); strings.Contains(log, "8841") {
			t.Errorf("the password is in: %s", log)
		}
	}
}

func TestPlainAMQPThatFailsBesideAProxySuggestsWebSockets(t *testing.T) {
	t.Parallel()
	const hint = "HTTPS_PROXY is set, but plain AMQP cannot use a proxy: set EVENTHUB_TRANSPORT (--transport) to websockets"
	w := newProxiedWorld(t)
	if log := w.run("status", "--hub", "missing").fails().log.String(); strings.Contains(log, hint) {
		t.Errorf("a hub that answered drew the hint: %s", log)
	}
	w.RefuseConnections(true)
	w.run("status").fails(hint)
	w.run("send").fails(hint)
}

func TestConsumeOverAWebSocketOutlivesADroppedConnection(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 1)
	c := w.run("consume", "--transport", "websockets", "--max-events", "2")
	until(t, "the first event is written", func() bool { return c.out.String() != "" })
	w.DropConnections()
	w.fill("0", 1)
	contains(t, c.succeeds().out.String(), `"0/0"`, `"0/1"`)
}
