package poster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/processor"
)

var from = processor.Partition{ID: "3", Epoch: 7}

func eventsOf(sizes ...int) (events []*azeventhubs.ReceivedEventData) {
	for i, size := range sizes {
		events = append(events, &azeventhubs.ReceivedEventData{SequenceNumber: int64(i), EventData: azeventhubs.EventData{Body: bytes.Repeat([]byte("x"), size)}})
	}
	return events
}

// postTo has "secret" in each part of the URL that may be one.
func postTo(t *testing.T, timeout time.Duration, receiver http.HandlerFunc) (*Poster, *httptest.Server) {
	t.Helper()
	server := httptest.NewServer(receiver)
	t.Cleanup(server.Close)
	p, err := New(Config{URL: "http://secret:secret@" + server.Listener.Addr().String() + "/secret?code=secret", Timeout: timeout, Getenv: func(string) string { return "" }})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p, server
}

func TestOnly2xxFinishesAndOnlyThreeStatusesBlameTheEvents(t *testing.T) {
	var status, requests atomic.Int64
	p, _ := postTo(t, time.Minute, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		user, password, _ := r.BasicAuth()
		got := fmt.Sprintln(r.Method, r.URL, user, password, r.Header.Get("Content-Type"), r.Header.Get("Baton-Partition"), r.Header.Get("Baton-Epoch"))
		if got != "POST /secret?code=secret secret secret application/json 3 7\n" {
			t.Errorf("the request is %s", got)
		}
		w.Header().Set("Location", "/login")
		http.Error(w, got, int(status.Load()))
	})
	for code := 200; code < 600; code++ {
		status.Store(int64(code))
		err := p.Handle(t.Context(), from, eventsOf(1))
		if (err == nil) != (code < 300) || processor.IsPermanent(err) != (code == 400 || code == 413 || code == 422) || requests.Swap(0) != 1 ||
			err != nil && (strings.Contains(err.Error(), "secret") || !strings.Contains(Describe(err), fmt.Sprint(code))) {
			t.Errorf("%d gave %v, permanent: %t", code, err, processor.IsPermanent(err))
		}
	}
}

func TestAMissingAnswerIsRetriedAndShowsNoSecret(t *testing.T) {
	raw := func(reply string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_, _ = io.WriteString(conn, reply)
				_ = conn.Close()
			}
		}
	}
	silent, _ := postTo(t, 20*time.Millisecond, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	crashing, _ := postTo(t, time.Minute, raw(""))
	echoing, _ := postTo(t, time.Minute, raw("POST /secret HTTP/1.1\r\n\r\n"))
	down, server := postTo(t, time.Minute, nil)
	server.Close()
	for want, p := range map[string]*Poster{"within 20ms": silent, "closed the connection": crashing, "not HTTP": echoing, "refused": down} {
		if err := p.Handle(t.Context(), from, eventsOf(1)); !strings.Contains(Describe(err), want) || processor.IsPermanent(err) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALongReplyIsNotReadToItsEnd(t *testing.T) {
	var whole atomic.Bool
	p, server := postTo(t, time.Minute, func(w http.ResponseWriter, _ *http.Request) {
		piece := make([]byte, 1<<20)
		for range 256 {
			if _, err := w.Write(piece); err != nil {
				return
			}
		}
		whole.Store(true)
	})
	err := p.Handle(t.Context(), from, eventsOf(1))
	if server.Close(); err != nil || whole.Load() {
		t.Errorf("got %v; read whole: %t", err, whole.Load())
	}
}

func TestARequestIsAtMost1MBUnlessItsOneEventIsLarger(t *testing.T) {
	empty, _ := encode("0", eventsOf(0, 0))
	room := maxRequest - len(empty)
	for _, c := range []struct {
		sizes []int
		want  int
	}{{[]int{1, 1, 1}, 3}, {[]int{room, 0, 0}, 2}, {[]int{room, 1}, 1}, {[]int{2 * maxRequest, 1}, 1}, {[]int{1, 2 * maxRequest, 1}, 1}} {
		body, count := encode("0", eventsOf(c.sizes...))
		var events []json.RawMessage
		if err := json.Unmarshal(body, &events); err != nil || count != c.want || len(events) != count || count > 1 && len(body) > maxRequest {
			t.Errorf("%v gave %d events in %d bytes, and %v", c.sizes, count, len(body), err)
		}
	}
}

func TestRetryAfterIsSecondsOrADateByTheReceiversClock(t *testing.T) {
	now := time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)
	in := func(d time.Duration) string { return now.Add(d).Format(http.TimeFormat) }
	for _, c := range []struct {
		after, date string
		want        time.Duration
	}{
		{"120", "", 2 * time.Minute}, {in(time.Minute), "", time.Minute}, {in(time.Minute), in(-time.Hour), 61 * time.Minute},
		{in(-time.Minute), "", 0}, {"", "", 0}, {"-1", "", 0}, {"soon", "", 0}, {"20260131090100Z", "", 0},
		{"99999999999999999999", "", (1<<32 - 1) * time.Second},
	} {
		if got := retryAfter(http.Header{"Retry-After": {c.after}, "Date": {c.date}}, now); got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}

func TestAWaitKeepsBackOnlyItsOwnTenureUntilItIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, began := waits{byPartition: map[string]wait{}}, time.Now()
		_ = w.note(from, time.Minute, failure("busy"))
		_ = w.note(from, time.Second, failure("a shorter wait"))
		for _, other := range []processor.Partition{{ID: "4", Epoch: 7}, {ID: "3", Epoch: 8}} {
			if err := w.await(t.Context(), other); err != nil || time.Since(began) != 0 {
				t.Errorf("%v got %v after %s", other, err, time.Since(began))
			}
		}
		if err := w.await(t.Context(), from); err != nil || time.Since(began) != time.Minute {
			t.Errorf("got %v after %s", err, time.Since(began))
		}
	})
}
