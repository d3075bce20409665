package poster

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ehbaton/baton/processor"
)

func noVariables(string) string { return "" }

func TestOnlyTheFinalStatusCountsAndNoRequestIsReplayed(t *testing.T) {
	for reply, finished := range map[string]bool{
		"":                              false,
		"HTTP/1.1 100 Continue\r\n\r\n": false,
		"HTTP/1.1 200 OK\r\nContent-Le": false,
		"HTTP/1.1 2000 OK\r\n\r\n":      false,
		"HTTP/1.1 200 OK\r\n\r\n":       true,
		"HTTP/1.1 102 \r\n\r\nHTTP/1.1 500 \r\n\r\n":                    false,
		"HTTP/1.1 101 \r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n":    false,
		"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nit was cut short": true,
	} {
		var requests atomic.Int64
		p, _ := postTo(t, time.Minute, func(w http.ResponseWriter, r *http.Request) {
			if _, _ = io.Copy(io.Discard, r.Body); requests.Add(1) == 1 {
				return // Go replays a request only on a connection that has been used
			}
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_, _ = io.WriteString(conn, reply)
				_ = conn.Close()
			}
		})
		first, err := p.Handle(t.Context(), from, eventsOf(1)), p.Handle(t.Context(), from, eventsOf(1))
		if first != nil || (err == nil) != finished || processor.IsPermanent(err) || requests.Load() != 2 {
			t.Errorf("%q gave %v, then %v, in %d requests", reply, first, err, requests.Load())
		}
	}
}

func TestAReplyWhoseBodyStallsDoesNotWaitForTheTimeout(t *testing.T) {
	const timeout = 10 * time.Second
	p, _ := postTo(t, timeout, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	began := time.Now()
	if err := p.Handle(t.Context(), from, eventsOf(1)); err != nil || time.Since(began) >= timeout {
		t.Errorf("got %v after %s", err, time.Since(began))
	}
}

func TestAFaultOfTLSIsNamedAndBlamesNoEvent(t *testing.T) {
	secure := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	secure.EnableHTTP2, secure.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	trust := secure.Client().Transport.(*http.Transport).TLSClientConfig
	_, plain := postTo(t, time.Minute, nil)
	_, nginx := postTo(t, time.Minute, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<title>400 The plain HTTP request was sent to HTTPS port</title>", http.StatusBadRequest)
	})
	for _, c := range []struct {
		url   string
		trust *tls.Config
		want  string
	}{
		{secure.URL, trust, ""},
		{secure.URL, nil, "not trusted"},
		{strings.Replace(plain.URL, "http", "https", 1), trust, "start with http://"},
		{strings.Replace(secure.URL, "https", "http", 1), nil, "start with https://"},
		{nginx.URL, nil, "start with https://"},
	} {
		p, err := New(Config{URL: c.url + "/secret", TLS: c.trust, Timeout: time.Minute, Getenv: noVariables})
		if err != nil {
			t.Fatal(err)
		}
		err = p.Handle(t.Context(), from, eventsOf(1))
		if p.Close(); (err == nil) != (c.want == "") || !strings.Contains(Describe(err), c.want) || processor.IsPermanent(err) || strings.Contains(Describe(err), "secret") {
			t.Errorf("%s gave %v, want %q; permanent: %t", c.url, err, c.want, processor.IsPermanent(err))
		}
	}
}

func TestAGarbledURLIsRefusedBeforeItsSecretPassesForAHost(t *testing.T) {
	for _, text := range []string{
		"http://secret/x@localhost", "http://secret?x@localhost", "http://secret#x@localhost", "http://me:x@secret/x@localhost",
		"http://localhost&code=secret", "http://localhost;Key=secret", "http://localhost/?code=secret#x",
		`http://localhost/secret"`, "http://localhost/?code=secret”", "http://localhost/secret\u00a0x", "http://localhost/?code=<secret>", "http://localhost/?secret=é",
	} {
		if _, err := parseURL(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v", text, err)
		}
	}
	for _, text := range []string{"http://my_app.local./é?to=a%40b&c=d==", "https://me:p@ss@[::1]:8443", "HTTP://localhost:80/a%23"} {
		if _, err := parseURL(text); err != nil {
			t.Errorf("%s gave %v", text, err)
		}
	}
}
