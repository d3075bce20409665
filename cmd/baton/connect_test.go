package main

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/ehbaton/baton/emulator"
)

// deadEnd returns the address of a listener that never answers, or that hangs up at once.
func deadEnd(t *testing.T, hangUp bool) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	go func() {
		for hangUp {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestBadSettingsFailWithTheCauseAndNoSecret(t *testing.T) {
	t.Parallel()
	const secret = "c2VjcmV0c2VjcmV0"
	w := newWorld(t, emulator.Options{})
	silent, rude := deadEnd(t, false), deadEnd(t, true)
	hubAt := func(address string) string {
		return "--connection-string=Endpoint=sb://" + address + ";SharedAccessKeyName=n;SharedAccessKey=" + secret + ";UseDevelopmentEmulator=true"
	}
	causes := map[string]string{
		hubAt(w.Namespace()): "refused the credentials",
		hubAt(silent):        "event hub " + silent + "/events: no answer",
		hubAt(rude):          "event hub " + rude,
		"--connection-string=HostName=h;SharedAccessKey=" + secret:                                                               "IoT Hub",
		"--storage-connection-string=AccountName=devstoreaccount1;AccountKey=" + secret + ";BlobEndpoint=" + w.StorageEndpoint(): "denied access",
		"--storage-connection-string=BlobEndpoint=http://" + silent + "/a;SharedAccessSignature=sig=" + secret:                   silent + "/a/checkpoints: no answer",
		"--storage-connection-string=BlobEndpoint=http://" + rude + "/a;SharedAccessSignature=sig=" + secret:                     "container " + rude,
		"--connection-string=":     "EVENTHUB_CONNECTION_STRING",
		"--hub=":                   "EVENTHUB_NAME",
		"--container=":             "CHECKPOINTSTORE_STORAGE_CONTAINER_NAME",
		"--hub=absent":             "does not exist",
		"--consumer-group=absent":  "does not exist",
		"--lease=5s":               "twice the heartbeat",
		"--drain-timeout=0":        "above zero",
		"--max-events=-1":          "negative",
		"--log-level=loud":         "debug, info, warn or error",
		"--start=2026-01-31 09:00": "no time zone",
		"--group-path=a/b/c":       "in any letter case",
		"--listen=8080":            "use :8080",
		secret:                     "takes only flags",
	}
	calls := map[string]*call{}
	for argument := range causes {
		calls[argument] = w.run("consume", argument)
	}
	for argument, c := range calls {
		// REDACTED would show that only the last line of defence held.
		if log := c.fails(causes[argument]).log.String(); strings.Contains(log, secret) || strings.Contains(log, "REDACTED") {
			t.Errorf("%s: a secret reached the error:\n%s", argument, log)
		}
	}
}

func TestPastedSettingsWorkLikeCleanOnes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 2)
	first := w.consume(1)
	for name, value := range w.env {
		value = strings.NewReplacer("Endpoint=", "ENDPOINT = ", "AccountKey=", " accountkey=", "checkpoints", "Checkpoints").Replace(value)
		if strings.HasSuffix(name, "_STRING") {
			value += ";"
		}
		w.env[name] = "\uFEFF \"" + value + "\"\r\n"
	}
	eachOnce(t, append(first, w.consume(1)...), 2)
}

type fixedToken string

func (f fixedToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(f), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func TestANamespaceAndAnEndpointSignIn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1, TLS: true, Tokens: []string{"right"}})
	w.env = map[string]string{
		"EVENTHUB_NAMESPACE": "sb://" + w.Namespace() + "/", "EVENTHUB_NAME": w.HubName(),
		"CHECKPOINTSTORE_STORAGE_ENDPOINT": w.StorageEndpoint(), "CHECKPOINTSTORE_STORAGE_CONTAINER_NAME": "fresh",
	}
	as := func(token fixedToken) func(*process) {
		return func(p *process) {
			p.stdin = strings.NewReader("hello\n")
			p.signIn = func() (azcore.TokenCredential, error) { return token, nil }
		}
	}
	w.start(as("right"), "send").succeeds()
	contains(t, w.start(as("right"), "consume", "--max-events", "1").succeeds().out.String(), `"body":"hello"`)
	w.start(as("wrong"), "consume").fails("refused the credentials", "denied access")
	w.run("consume").fails("tests do not sign in")
}

func TestServicesThatAreFarAwayAreNotTakenForSilent(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"amqp", "websockets"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, emulator.Options{Partitions: 1, TLS: true, BrokerRoundTrip: time.Second, StoreRoundTrip: time.Second})
			contains(t, w.run("status", "--transport", way).succeeds().out.String(), w.HubName())
		})
	}
}

func TestAStartThatIsRefusedSavesNoPlace(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 2)
	w.RefuseLinks("", "amqp:unauthorized-access", "Unauthorized access. 'Listen' claim(s) are required.")
	w.run("consume", "--start", "latest").fails("refused the credentials", "'Listen' claim(s) are required. (amqp:unauthorized-access)")
	w.RefuseLinks("", "", "")
	if events := w.consume(2, "--start", "earliest"); len(events) != 2 {
		t.Errorf("got %v", events)
	}
}

func TestAnErrorAboutASettingNamesItsVariableAndItsFlag(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	for args, want := range map[string]string{
		"status --hub=":            "set EVENTHUB_NAME (--hub), or",
		"status --container=":      "set CHECKPOINTSTORE_STORAGE_CONTAINER_NAME (--container)",
		"consume --log-level loud": "BATON_LOG_LEVEL (--log-level) is not",
		"consume --listen 8080":    "BATON_LISTEN (--listen) needs",
		"EVENTHUB_NAME=orders":     `"EVENTHUB_NAME=orders"`,
	} {
		w.run(strings.Fields(args)...).fails(want)
	}
}

func TestAURLUnderTheWrongFlagIsNotShown(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	for _, flag := range []string{"-post=", "--post-timeout=", "--start="} {
		if log := w.run("consume", flag+"http://127.0.0.1:1/hunter2").fails("--help").log.String(); strings.Contains(log, "hunter2") {
			t.Error(log)
		}
	}
}
