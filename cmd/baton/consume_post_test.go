package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ehbaton/baton/emulator"
)

// receiver returns a URL with secrets, and the sequence numbers that answer has accepted with a 200.
// Its replies quote the secrets.
func (w *world) receiver(answer func(http.Header, []event) int) (url string, accepted *buffer) {
	accepted, w.env["BATON_POST_AUTHORIZATION"] = &buffer{}, "Bearer hush"
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		var events []event
		if err := json.NewDecoder(r.Body).Decode(&events); err != nil || r.Header.Get("Authorization") != "Bearer hush" || r.ContentLength > 1e6 {
			w.t.Errorf("a request of %d bytes has %v: %v", r.ContentLength, r.Header, err)
		}
		status := answer(reply.Header(), events)
		for _, e := range events {
			if status == http.StatusOK {
				_, _ = fmt.Fprint(accepted, e.Sequence, " ")
			}
		}
		http.Error(reply, fmt.Sprint(r.URL, r.Header), status)
	}))
	w.t.Cleanup(server.Close)
	return server.URL + "/hush?code=hush", accepted
}

func refuseBad(_ http.Header, events []event) int {
	if slices.ContainsFunc(events, func(e event) bool { return e.Body == "bad" }) {
		return http.StatusUnprocessableEntity
	}
	return http.StatusOK
}

func (w *world) awaitHeld() string {
	w.t.Helper()
	until(w.t, "the partition is held", func() bool { return w.get("ownership/0").Metadata["trouble"] == "held" })
	return w.run("status").succeeds().out.String()
}

func wantNoSecret(t *testing.T, texts ...string) {
	t.Helper()
	if all := strings.Join(texts, "\n"); strings.Contains(all, "hush") {
		t.Errorf("a secret is in:\n%s", all)
	}
}

func TestARefusedPostHoldsItsPartitionAtTheEventUntilItIsSkipped(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	must(t, w.Append("0", bytes.Fields([]byte("a b bad c"))...))
	url, accepted := w.receiver(refuseBad)
	c := w.run("consume", "--post", url, "--heartbeat", "200ms", "--log-level", "debug")
	status := w.awaitHeld()
	contains(t, status, "held at event 2", "422 Unprocessable Entity", "baton skip")
	w.run("skip", "--partition", "0", "--sequence", "2", "--execute").succeeds()
	until(t, "the rest is posted", func() bool { return accepted.String() == "0 1 3 " })
	c.signal()
	wantNoSecret(t, status, c.succeeds().log.String())
}

func TestOnlyARefusedEventGoesToTheDeadLetterHub(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	dead, err := w.AddHub("dead", &emulator.HubOptions{Partitions: 1})
	must(t, err)
	must(t, w.Append("0", bytes.Fields([]byte("a bad b unlucky"))...))
	url, accepted := w.receiver(func(h http.Header, events []event) int {
		if events[0].Body == "unlucky" {
			return http.StatusInternalServerError
		}
		return refuseBad(h, events)
	})
	c := w.run("consume", "--post", url, "--dead-letter-hub", "dead", "--batch-size", "1", "--concurrency", "2", "--heartbeat", "200ms")
	contains(t, w.awaitHeld(), "held at event 3", "500 Internal Server Error")
	c.signal()
	letter := w.run("consume", "--hub", "dead", "--max-events", "1").succeeds().out.String()
	contains(t, letter, `"body":"bad"`, "422 Unprocessable Entity")
	wantNoSecret(t, letter, c.succeeds().log.String())
	if accepted.String() != "0 2 " || dead.LastSequence("0") != 0 {
		t.Errorf("accepted %s, with dead letters up to %d", accepted, dead.LastSequence("0"))
	}
}

func TestAStopDuringALongRetryAfterRepeatsNoEarlierRequestOfTheBatch(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	// A control character takes six bytes of JSON, so these arrive together and need a request each.
	must(t, w.Append("0", slices.Repeat([][]byte{bytes.Repeat([]byte{1}, 90_000)}, 6)...))
	var busy atomic.Int64
	url, accepted := w.receiver(func(h http.Header, events []event) int {
		if events[0].Sequence == 4 && busy.Add(1) == 1 {
			h.Set("Retry-After", "3600")
			return http.StatusTooManyRequests
		}
		return http.StatusOK
	})
	c := w.run("consume", "--post", url, "--heartbeat", "200ms", "--drain-timeout", "10m", "--concurrency", "2")
	contains(t, w.awaitHeld(), "429 Too Many Requests, with a Retry-After of 1h")
	c.signal()
	if c.succeeds(); busy.Load() != 1 {
		t.Errorf("%d requests came during the wait", busy.Load()-1)
	}
	w.run("consume", "--post", url)
	until(t, "the rest is posted", func() bool { return strings.HasSuffix(accepted.String(), "5 ") })
	if accepted.String() != "0 1 2 3 4 5 " {
		t.Errorf("accepted %s", accepted)
	}
}

func TestBadSettingsOfPostAreRefusedByNameWithoutTheirSecrets(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	url, _ := w.receiver(refuseBad)
	post, host := "--post "+url, strings.TrimPrefix(url, "http://")
	for args, want := range map[string]string{
		"--batch-size 5": "--batch-size needs --post", "--post-timeout 1s": "--post-timeout needs --post",
		"--concurrency 2": "--concurrency needs --post", "--dead-letter-hub dead": "--dead-letter-hub needs --post",
		"--post=": "must be a URL", "--post " + host: "must be a URL", "--post ftp://" + host: "must be a URL", post + "#%": "must be a URL",
		"--post http://127.0.0.1:99999/hush": "must be a URL", "--post http://me:hush@" + host: "give only one",
		post + " --max-events 1": "--max-events does not apply", post + " --batch-size 0": "--batch-size must", post + " --concurrency 0": "--concurrency must",
		post + " --dead-letter-hub=": "is empty", post + " --dead-letter-hub Events": "the hub being read", post + " --dead-letter-hub missing": "--dead-letter-hub must name a hub",
	} {
		wantNoSecret(t, w.run(strings.Fields("consume "+args)...).fails(want).log.String())
	}
	for _, value := range []string{"Bearer hush\nX: y", "Authorization: Bearer hush"} {
		w.env["BATON_POST_AUTHORIZATION"] = value
		wantNoSecret(t, w.run("consume", "--post", url).fails("BATON_POST_AUTHORIZATION must").log.String())
	}
	if w.writes() > 0 {
		t.Error("a refused command wrote to the store")
	}
}

func TestAPastedURLAndAuthorizationAreCleaned(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 1)
	url, accepted := w.receiver(refuseBad)
	w.env["BATON_POST_AUTHORIZATION"] = " \"Bearer hush\"\r\n"
	w.run("consume", "--post", " '"+url+"'\r\n")
	until(t, "the event is posted", func() bool { return accepted.String() == "0 " })
}

func TestAnOutageOfTheReceiverFailsOnlyReadinessAndShowsNoSecret(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 1)
	url, _ := w.receiver(func(h http.Header, _ []event) int {
		h.Set("Retry-After", "Fri, 31 Dec 9999 23:59:59 GMT")
		return http.StatusServiceUnavailable
	})
	c := w.run("consume", "--post", url, "--listen", "127.0.0.1:0", "--heartbeat", "200ms", "--log-format", "json")
	status := w.awaitHeld()
	_, address, _ := strings.Cut(c.log.String(), `"address":"`)
	address, _, _ = strings.Cut(address, `"`)
	for path, want := range map[string]int{"/livez": http.StatusOK, "/readyz": http.StatusServiceUnavailable, "/metrics": http.StatusOK} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+path, http.NoBody)
		must(t, err)
		reply, err := http.DefaultClient.Do(request)
		must(t, err)
		body, err := io.ReadAll(reply.Body)
		must(t, errors.Join(err, reply.Body.Close()))
		if wantNoSecret(t, string(body)); reply.StatusCode != want {
			t.Errorf("%s answered %d: %s", path, reply.StatusCode, body)
		}
	}
	wantNoSecret(t, status, c.log.String(), fmt.Sprint(w.get("ownership/0").Metadata))
}
