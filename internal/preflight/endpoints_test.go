package preflight

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/settings"
)

func TestCloseLeavesNoIdleBlobConnection(t *testing.T) {
	closed := make(chan struct{}, 2)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			closed <- struct{}{}
		}
	}
	server.Start()
	defer server.Close()
	e, err := New(nil, nil, func(string) string { return "" }).WithGroup(settings.Group{
		Hub:     settings.Hub{ConnectionString: "Endpoint=sb://127.0.0.1;SharedAccessKeyName=a;SharedAccessKey=b", Name: "events"},
		Storage: settings.Storage{Endpoint: server.URL + "/account?sig=a", Container: "checkpoints"},
	})
	if err != nil {
		t.Fatal(err)
	}
	sibling, err := e.Sibling("other")
	if err == nil {
		_, err = sibling.GetProperties(t.Context(), nil)
	}
	if err == nil {
		_, err = e.container.GetProperties(t.Context(), nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	e.Close()
	for range cap(closed) {
		select {
		case <-closed:
		case <-time.After(10 * time.Second):
			t.Fatal("a connection is still open")
		}
	}
}
