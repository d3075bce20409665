package service_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
	"github.com/ehbaton/baton/service"
)

// optionsFor points a service at an emulator. Each change is NAME=value. The credential is
// a fake that fails, so that no test asks the machine for an identity.
func optionsFor(e *emulator.Emulator, changes ...string) *service.Options {
	env := map[string]string{}
	for _, pair := range append(e.Environment(), changes...) {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	credential := testrig.NewCredential("", time.Hour)
	credential.Fail(errors.New("tests do not sign in"))
	return &service.Options{Getenv: func(name string) string { return env[name] }, Credential: credential, TLS: e.TLSConfig()}
}

func open(t *testing.T, options *service.Options) *service.Service {
	t.Helper()
	s, err := service.Open(t.Context(), options)
	testrig.Check(t, err)
	t.Cleanup(s.Close)
	return s
}

var ignore = processor.EventHandler(func(context.Context, processor.Partition, *azeventhubs.ReceivedEventData) error { return nil })

// firstBody runs a worker until it has had one event.
func firstBody(t *testing.T, options *service.Options) (body string) {
	t.Helper()
	ctx, stop := context.WithTimeout(t.Context(), testrig.Patience)
	defer stop()
	testrig.Check(t, service.Run(ctx, processor.EventHandler(func(_ context.Context, _ processor.Partition, event *azeventhubs.ReceivedEventData) error {
		body = string(event.Body)
		stop()
		return nil
	}), options))
	return body
}

// background returns a function that stops run and wants no error of it. The test's end calls it too.
func background(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		defer close(ended)
		ended <- run(ctx)
	}()
	stop = func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}
	t.Cleanup(stop)
	return stop
}

// awaitReply waits until a path has the status, and every part in its body.
func awaitReply(t *testing.T, s *service.Service, path string, status int, parts ...string) {
	t.Helper()
	testrig.Await(t, func() error {
		reply := httptest.NewRecorder()
		s.Monitoring().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
		for _, part := range parts {
			if reply.Code != status || !strings.Contains(reply.Body.String(), part) {
				return fmt.Errorf("%s gives %d %s; want %d with %q", path, reply.Code, reply.Body, status, part)
			}
		}
		return nil
	})
}
