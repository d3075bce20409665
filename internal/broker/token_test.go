package broker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

var errSignedOut = errors.New("nobody is signed in")

func ask(c *sharedCredential) (token, error) { return c.get(context.Background(), time.Time{}) }

func TestAFailingCredentialIsAskedWithBackoffAndHeals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := testrig.NewCredential("token", time.Hour)
		inner.Fail(fmt.Errorf("status code 404: %w", errSignedOut))
		c := newSharedCredential(t.Context(), inner)
		began := time.Now()
		for range 21 {
			if _, err := ask(c); !LacksToken(err) || errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), errSignedOut.Error()) {
				t.Fatalf("got %v; want ErrNoToken with the credential's reason", err)
			}
		}
		// Five pauses grow to 4 s, and the other fifteen take 4 to 5 s each.
		if took := time.Since(began); took < 66*time.Second || took > 83*time.Second {
			t.Errorf("21 failures took %s", took)
		}
		inner.Fail(nil)
		if token, err := ask(c); err != nil || token.text != "token" {
			t.Errorf("after the credential healed, got %+v, %v", token, err)
		}
	})
}

func TestATokenIsSharedUntilItIsDueForRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := testrig.NewCredential("token", time.Hour)
		c := newSharedCredential(t.Context(), inner)
		var links sync.WaitGroup
		for range 32 {
			links.Go(func() { _, _ = ask(c) })
		}
		links.Wait()
		if calls := len(inner.Scopes()); calls != 1 {
			t.Errorf("32 links asked the credential %d times", calls)
		}
		time.Sleep(time.Hour - renewAhead)
		if token, err := c.get(t.Context(), time.Now().Add(renewAhead)); err != nil || time.Until(token.expires) != time.Hour {
			t.Errorf("ten minutes before expiry, got %+v, %v; want a new token", token, err)
		}
	})
}

// ageingCredential is slow, and keeps handing out one token.
type ageingCredential struct {
	expires time.Time
	calls   atomic.Int32
}

func (c *ageingCredential) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	c.calls.Add(1)
	time.Sleep(700 * time.Millisecond)
	return azcore.AccessToken{Token: "token", ExpiresOn: c.expires}, nil
}

func TestAnAgeingTokenIsNeverWaitedForAndSeldomRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := &ageingCredential{expires: time.Now().Add(14 * time.Minute)}
		c := newSharedCredential(t.Context(), inner)
		_, _ = ask(c)
		for range 150 {
			began := time.Now()
			if token, err := ask(c); err != nil || token.text != "token" || time.Since(began) > 0 {
				t.Fatalf("got %+v, %v after %s", token, err, time.Since(began))
			}
			time.Sleep(time.Second)
		}
		if calls := inner.calls.Load(); calls != 3 {
			t.Errorf("the credential was asked %d times in 150 s; want once a minute", calls)
		}
	})
}

func TestAValidTokenOutlastsAFailedRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := testrig.NewCredential("token", time.Hour)
		c := newSharedCredential(t.Context(), inner)
		first, _ := ask(c)
		inner.Fail(errSignedOut)
		time.Sleep(55 * time.Minute)
		if token, err := ask(c); err != nil || token != first {
			t.Errorf("before expiry, got %+v, %v; want the old token", token, err)
		}
		time.Sleep(5 * time.Minute)
		if token, err := ask(c); err == nil {
			t.Errorf("after expiry, got %+v and no error", token)
		}
	})
}

type hungCredential struct{}

func (hungCredential) GetToken(ctx context.Context, _ policy.TokenRequestOptions) (azcore.AccessToken, error) {
	<-ctx.Done()
	return azcore.AccessToken{}, ctx.Err()
}

func TestAHungCredentialIsGivenUpOnOrEndsWithTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		life, end := context.WithCancel(t.Context())
		c := newSharedCredential(life, hungCredential{})
		if _, err := ask(c); !LacksToken(err) || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v; want ErrNoToken, and not what a caller takes for its own deadline", err)
		}
		began := time.Now()
		time.AfterFunc(time.Second, end)
		_, _ = ask(c)
		if took := time.Since(began); took != time.Second {
			t.Errorf("the connection ended after 1s, and the call after %s", took)
		}
	})
}
