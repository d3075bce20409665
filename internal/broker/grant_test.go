package broker

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func TestALinkOutlivesItsTokens(t *testing.T) {
	t.Parallel()
	credential := testrig.NewCredential("token", 6*time.Second)
	e, b := withToken(t, credential)
	s := follow(t.Context(), b, fromStart("0", 1))
	testrig.Until(t, "the first token is long gone", func() bool { return len(credential.Scopes()) > 3 })
	send(t, e, "0", 1)
	s.want(t, 0)
	_, err := b.Partition(t.Context(), "0")
	testrig.Check(t, err)
}

func TestRenewalsThatFailAreSpacedOutAndReportedUntilTheyWork(t *testing.T) {
	t.Parallel()
	const links = 16
	e := emulator.StartForTest(t, &emulator.Options{TLS: true, Partitions: links})
	b := open(t, Target{
		Namespace: e.Namespace(), Credential: testrig.NewCredential("token", 20*time.Second), Name: e.HubName(),
		ClientOptions: &azeventhubs.ConsumerClientOptions{TLSConfig: e.TLSConfig()},
	})
	warnings := make(chan error, 100)
	b.Warn = func(err error) { warnings <- err }
	for p := range links {
		follow(t.Context(), b, fromStart(strconv.Itoa(p), 1))
	}
	testrig.Until(t, "all are attached", func() bool { return len(e.Links()) == links })
	e.FailTokens(http.StatusInternalServerError)
	before := e.TokenCalls()
	var first time.Time
	for i := range 3 {
		if err := testrig.Receive(t, "a warning", warnings); !strings.Contains(err.Error(), "500") {
			t.Errorf("the warning is %v", err)
		}
		if i == 0 {
			first = time.Now()
		}
	}
	failed := e.TokenCalls() - before
	if failed > int64(4+len(warnings)) {
		t.Errorf("%d requests in %s", failed, time.Since(first))
	}
	e.FailTokens(0)
	testrig.Until(t, "every token is renewed", func() bool { return e.TokenCalls() >= before+failed+links })
	if len(e.Links()) != links {
		t.Errorf("%d links are left", len(e.Links()))
	}
}

func TestALinkWhoseTokenCannotBeRenewedEndsAndSaysWhy(t *testing.T) {
	t.Parallel()
	credential := testrig.NewCredential("token", 5*time.Second)
	e, b := withToken(t, credential)
	warnings := make(chan error, 100)
	b.Warn = func(err error) { warnings <- err }
	send(t, e, "0", 1)
	s := follow(t.Context(), b, fromStart("0", 1))
	s.want(t, 0)
	credential.Fail(errSignedOut)
	if err := testrig.Receive(t, "a warning", warnings); !strings.Contains(err.Error(), errSignedOut.Error()) {
		t.Errorf("the warning is %v", err)
	}
	if err := s.end(t); !errors.Is(err, ErrUnauthorized) {
		t.Errorf("the link ended with %v", err)
	}
}

func TestATokenIsRenewedEarlyAndNeverInATightLoop(t *testing.T) {
	for left, want := range map[time.Duration]time.Duration{
		2 * time.Hour: 15 * time.Minute, 20 * time.Minute: 10 * time.Minute, 9 * time.Minute: 2 * time.Minute,
		time.Minute: 30 * time.Second, time.Millisecond: 100 * time.Millisecond, -time.Minute: 2 * time.Minute,
	} {
		if got := renewIn(left); got != want {
			t.Errorf("with %s left: after %s; want %s", left, got, want)
		}
	}
}
