package service_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
	"github.com/ehbaton/baton/service"
)

func TestAWrongVariableIsNamedAndNoSecretShown(t *testing.T) {
	t.Parallel()
	const secret = "c2VjcmV0c2VjcmV0"
	const hub, storage = "EVENTHUB_CONNECTION_STRING=", "CHECKPOINTSTORE_STORAGE_CONNECTION_STRING="
	e := emulator.StartForTest(t, nil)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	testrig.Check(t, err)
	defer func() { testrig.Check(t, taken.Close()) }()
	endpoint := "Endpoint=sb://" + e.Namespace()
	for change, cause := range map[string]string{
		hub:          "no event hub is given",
		hub + secret: "not of the form",
		hub + endpoint + ";SharedAccessKey=" + secret:   "needs SharedAccessKeyName",
		hub + endpoint + ";SharedAccessKey=":            "needs SharedAccessKeyName",
		hub + endpoint + ";UseDevelopmentEmulator=true": "needs SharedAccessKeyName",
		hub + endpoint:                                      "a semicolon ends the command",
		"EVENTHUB_NAMESPACE=127.0.0.1:1":                    "another namespace",
		"EVENTHUB_NAME=":                                    "missing",
		"EVENTHUB_NAME=absent":                              "does not exist",
		"EVENTHUB_NAME=key=" + secret:                       "may hold only",
		"EVENTHUB_CONSUMER_GROUP=key=" + secret:             "hold only",
		"EVENTHUB_CONSUMER_GROUP=absent":                    "does not exist",
		"EVENTHUB_TRANSPORT=" + secret:                      "amqp or websockets",
		storage:                                             "no checkpoint store",
		storage + "AccountKey=" + secret:                    "needs AccountName",
		"CHECKPOINTSTORE_STORAGE_ENDPOINT=127.0.0.1:1":      "set only one",
		"CHECKPOINTSTORE_STORAGE_CONTAINER_NAME=":           "missing",
		"CHECKPOINTSTORE_POSTGRES_URL=postgres://" + secret: "both PostgreSQL and Blob Storage",
		"BATON_LISTEN=8080":                                 "use :8080",
		"BATON_LISTEN=" + taken.Addr().String():             "a port of its own",
		"BATON_LISTEN=sb://h;Key=" + secret:                 "HOST:PORT",
		"BATON_LOG_LEVEL=" + secret:                         "debug, info",
		"BATON_LOG_FORMAT=" + secret:                        "text or json",
	} {
		ctx, stop := context.WithTimeout(t.Context(), testrig.Patience)
		err := service.Run(ctx, ignore, optionsFor(e, change))
		stop()
		name, _, _ := strings.Cut(change, "=")
		if err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v; want the variable's name and %q", change, err, cause)
		} else if strings.Contains(err.Error(), "--") || strings.Contains(err.Error(), "flag") {
			t.Errorf("%s: the error names a flag, and a worker has none: %v", change, err)
		}
	}
}

func TestALogVariableThatCannotBeObeyedIsRefused(t *testing.T) {
	t.Parallel()
	options := optionsFor(emulator.StartForTest(t, nil), "BATON_LOG_LEVEL=debug")
	options.Processor.Slog = slog.New(slog.DiscardHandler)
	if _, err := service.Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), "BATON_LOG_LEVEL") {
		t.Errorf("got %v", err)
	}
}

func TestConnectionStringsWithNoKeySignIn(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 1, TLS: true, Tokens: []string{"right"}})
	testrig.Check(t, e.Append("0", []byte("hello")))
	options := optionsFor(e, "EVENTHUB_NAME=", "EVENTHUB_CONNECTION_STRING=Endpoint=sb://"+e.Namespace()+"/;EntityPath="+e.HubName(),
		"CHECKPOINTSTORE_STORAGE_CONNECTION_STRING=BlobEndpoint="+e.StorageEndpoint())
	_, err := service.Open(t.Context(), options)
	for _, want := range []string{"tests do not sign in", "EVENTHUB_CONNECTION_STRING has no key", "STORAGE_CONNECTION_STRING has no key"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with no token: got %v; want %q", err, want)
		}
	}
	options.Credential = testrig.NewCredential("right", time.Hour)
	if body := firstBody(t, options); body != "hello" {
		t.Errorf("got %q", body)
	}
}

func TestAMissingContainerIsCreatedAndTheNextRunGoesOnFromIt(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 1})
	for _, want := range []string{"first", "second"} {
		testrig.Check(t, e.Append("0", []byte(want)))
		if body := firstBody(t, optionsFor(e, "CHECKPOINTSTORE_STORAGE_CONTAINER_NAME=fresh")); body != want {
			t.Errorf("got %q; want %q", body, want)
		}
	}
}

func TestAMistypedContainerIsNotCreatedBesideARunningFleet(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 1})
	fleet := open(t, optionsFor(e))
	testrig.Check(t, e.Append("0", []byte("hello")))
	reading, read := context.WithTimeout(t.Context(), testrig.Patience)
	defer read()
	background(t, func(ctx context.Context) error {
		return fleet.Run(ctx, processor.EventHandler(func(context.Context, processor.Partition, *azeventhubs.ReceivedEventData) error {
			read()
			return nil
		}))
	})
	<-reading.Done()
	_, err := service.Open(t.Context(), optionsFor(e, "CHECKPOINTSTORE_STORAGE_CONTAINER_NAME=mistyped"))
	if err == nil || !strings.Contains(err.Error(), "CHECKPOINTSTORE_STORAGE_CONTAINER_NAME") {
		t.Errorf("got %v", err)
	}
	mistyped, err := fleet.Container("mistyped")
	testrig.Check(t, err)
	_, err = mistyped.Create(t.Context(), nil) // fails if it exists
	testrig.Check(t, err)
}

func TestAStopDuringTheStartIsCleanForRunAndAnErrorForOpen(t *testing.T) {
	t.Parallel()
	options := optionsFor(emulator.StartForTest(t, nil))
	ctx, stop := context.WithCancel(t.Context())
	stop()
	testrig.Check(t, service.Run(ctx, ignore, options))
	if _, err := service.Open(ctx, options); !errors.Is(err, context.Canceled) {
		t.Errorf("Open gave %v", err)
	}
}

func TestAJobSucceedsOnlyAtItsEnd(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 1})
	testrig.Check(t, e.Append("0", []byte("hello")))
	options := optionsFor(e)
	options.Processor.Until = new(processor.Latest())
	ctx, stop := context.WithCancel(t.Context())
	stop()
	if err := service.Run(ctx, ignore, options); !errors.Is(err, processor.ErrUnfinished) {
		t.Errorf("a stop during the start gave %v", err)
	}
	testrig.Check(t, service.Run(t.Context(), ignore, options))
}

func TestAClosedServiceRunsNothing(t *testing.T) {
	t.Parallel()
	s := open(t, optionsFor(emulator.StartForTest(t, nil)))
	s.Close()
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Second)
	defer stop()
	if err := s.Run(ctx, ignore); err == nil || !strings.Contains(err.Error(), "closed") {
		t.Errorf("got %v", err)
	}
}
