package main

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/emulator"
)

// request is a POST that waits for the test to choose its status.
type request struct {
	messages []message
	status   chan int
}

func TestEventsAreAcknowledgedInAnyOrderRetriedAndAwaitedAtShutdown(t *testing.T) {
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 1})
	for _, pair := range e.Environment() {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	requests := make(chan request, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got := request{status: make(chan int, 1)}
		if err := json.NewDecoder(r.Body).Decode(&got.messages); err != nil {
			t.Error(err)
		}
		requests <- got
		select {
		case status := <-got.status:
			w.WriteHeader(status)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(receiver.Close)

	ended := make(chan error, 1)
	start := func() context.CancelFunc {
		ctx, stop := context.WithCancel(t.Context())
		go func() { ended <- run(ctx, settings{url: receiver.URL}) }()
		return stop
	}
	awaitEnd := func() {
		t.Helper()
		if err := <-ended; err != nil {
			t.Fatal(err)
		}
	}
	expect := func(body string) chan<- int {
		t.Helper()
		select {
		case got := <-requests:
			if len(got.messages) != 1 || string(got.messages[0].Body) != body {
				t.Fatalf("got %v; want only %q", got.messages, body)
			}
			return got.status
		case <-time.After(time.Minute):
			t.Fatalf("%q is not forwarded", body)
			return nil
		}
	}
	send := func(body string) chan<- int {
		t.Helper()
		if err := e.Append("0", []byte(body)); err != nil {
			t.Fatal(err)
		}
		return expect(body)
	}

	stop := start()
	first := send("first")
	send("second \xff") <- http.StatusOK
	stop()
	first <- http.StatusServiceUnavailable
	expect("first") <- http.StatusOK
	awaitEnd()

	stop = start()
	send("third") <- http.StatusOK // and neither of the others again
	stop()
	awaitEnd()
}
