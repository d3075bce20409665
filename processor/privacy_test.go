package processor_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

const secret = "hunter2"

var errSecret = fmt.Errorf("posting: %w", &url.Error{Op: "Post", URL: "https://sink.example/?api_key=" + secret, Err: errors.New("refused")})

// published returns all that others can read: what was ever stored, and the probes' replies.
func (i *instance) published() string {
	text := fmt.Sprint(i.world.written())
	for _, handler := range []http.Handler{i.Liveness(), i.Readiness()} {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
		text += reply.Body.String()
	}
	return text
}

func (i *instance) logText() (text string) {
	for _, entry := range i.logs.All() {
		text += fmt.Sprintln(entry.Message, entry.ContextMap())
	}
	return text
}

func TestTheApplicationsTextReachesOnlyItsLog(t *testing.T) {
	t.Parallel()
	type setup struct {
		options processor.Options
		process processor.ProcessOptions
		handle  func() error
	}
	deadLetter := func(context.Context, processor.Partition, *event, error) error { return errSecret }
	for name, c := range map[string]struct {
		setup
		shown string
	}{
		"an error":          {setup{handle: func() error { return errSecret }}, "the handler failed for sequence number 0: an error of type *url.Error"},
		"a permanent error": {setup{handle: func() error { return processor.Permanent(errSecret) }}, "an error of type *url.Error"},
		"a panic":           {setup{handle: func() error { panic(secret) }}, "the handler failed for sequence number 0: a panic"},
		"a timeout": {setup{
			process: processor.ProcessOptions{HandlerTimeout: time.Second},
			handle:  func() error { time.Sleep(2 * time.Second); return errSecret },
		}, "a timeout"},
		"a declined error": {setup{process: processor.ProcessOptions{DeadLetter: deadLetter}, handle: func() error { return errSecret }}, "*url.Error"},
		"DeadLetter":       {setup{process: processor.ProcessOptions{DeadLetter: deadLetter}, handle: func() error { return processor.Permanent(errSink) }}, "DeadLetter failed"},
		"DeadLetterIf": {setup{
			process: processor.ProcessOptions{DeadLetter: deadLetter, DeadLetterIf: func(error) bool { panic("no") }},
			handle:  func() error { return errSecret },
		}, "DeadLetterIf failed"},
		"Key":     {setup{process: processor.ProcessOptions{Concurrency: 2, Key: func(*event) string { panic(secret) }}}, "Key failed"},
		"OnStart": {setup{process: processor.ProcessOptions{OnStart: func(context.Context, processor.Partition) error { return errSecret }}}, "OnStart: "},
		"a ResumeSource": {setup{options: processor.Options{ResumeSource: func(context.Context, string, partitionclient.Position) (partitionclient.Position, error) {
			return partitionclient.Position{}, errSecret
		}}}, "resume source: "},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 1, func(w *world) {
				w.send(0, 1)
				a := w.create("a", c.options).process(processor.EventHandler(func(context.Context, processor.Partition, *event) error { return c.handle() }), &c.process)
				pass(time.Minute)
				if text := a.published(); strings.Contains(text, secret) || !strings.Contains(text, c.shown) || !strings.Contains(text, url.QueryEscape(c.shown)) {
					t.Errorf("want %q stored and served, and no secret, but published: %s", c.shown, text)
				}
				want(w, "the log has it", strings.Contains(a.logText(), secret), true)
				w.wantText(a.partition(0).LastError, secret)
			})
		})
	}
}

func TestTheTextOfASinksErrorsIsNotStored(t *testing.T) {
	t.Parallel()
	for _, call := range []string{"open", "write", "flush"} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 3)
			a := w.sink(processor.ProcessOptions{}, &shelf{fails: func(what string, _ ...int64) error { return map[string]error{call: errSecret}[what] }})
			pass(time.Minute)
			want(w, "the trouble", w.record("ownership/0").Metadata["trouble"], "held")
			want(w, "the secret is published", strings.Contains(a.published(), secret), false)
		})
	}
}

func TestDescribeErrorChoosesWhatIsPublished(t *testing.T) {
	t.Parallel()
	for shown, describe := range map[string]func(error) string{
		secret:       error.Error,
		"sink":       func(error) string { return "sink\n" + secret },
		"*url.Error": func(error) string { panic(secret) },
	} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 1)
			a := w.create("a", processor.Options{DescribeError: describe})
			a.process(processor.EventHandler(func(context.Context, processor.Partition, *event) error { return errSecret }), nil)
			pass(time.Minute)
			stored, err := url.QueryUnescape(w.record("ownership/0").Metadata["troubleerror"])
			w.must(err)
			want(w, stored, strings.Contains(stored, shown), true)
			want(w, "the secret is published", strings.Contains(a.published(), secret), shown == secret)
		})
	}
}
