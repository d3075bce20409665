package broker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/ehbaton/baton/internal/retry"
)

const (
	tokenTimeout = 30 * time.Second
	// tokenReuse is the life that a token must have left to be used again. The
	// SDK renews ten minutes before expiry and must then get a new one.
	tokenReuse = 15 * time.Minute
)

// patientCredential stands between the SDK and the user's credential. With its
// retries off the SDK repeats a failing renewal without a pause, asks again for
// every management call, and passes a context that never ends.
type patientCredential struct {
	inner azcore.TokenCredential
	life  context.Context // the broker's
	turn  retry.Turn      // held while inner is asked

	mu        sync.Mutex
	token     azcore.AccessToken
	err       error
	notBefore time.Time
	backoff   retry.Backoff
}

func newPatientCredential(life context.Context, inner azcore.TokenCredential) *patientCredential {
	return &patientCredential{
		inner: inner, life: life, turn: retry.NewTurn(1),
		backoff: retry.Backoff{First: 250 * time.Millisecond, Max: 5 * time.Second},
	}
}

// GetToken ignores the SDK's context for the broker's. Once that has ended it
// returns the last token, which closing the connection needs.
func (c *patientCredential) GetToken(_ context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	if c.turn.Take(c.life) == nil {
		c.refresh(options)
		c.turn.Yield()
	}
	c.mu.Lock()
	token, err, notBefore := c.token, c.err, c.notBefore
	c.mu.Unlock()
	if err == nil || time.Now().Before(token.ExpiresOn) || !retry.Sleep(c.life, time.Until(notBefore)) {
		return token, nil
	}
	return azcore.AccessToken{}, err
}

func (c *patientCredential) refresh(options policy.TokenRequestOptions) {
	c.mu.Lock()
	due := time.Until(c.token.ExpiresOn) < tokenReuse && !time.Now().Before(c.notBefore)
	c.mu.Unlock()
	if !due || c.life.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(c.life, tokenTimeout)
	defer cancel()
	token, err := c.inner.GetToken(ctx, options)

	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		// Only the text is kept: the SDK stops renewing for good on errors of
		// some types.
		c.err = fmt.Errorf("%s: %s", tokenFailure, err.Error())
		c.notBefore = time.Now().Add(c.backoff.Next())
		return
	}
	c.token, c.err = token, nil
	c.backoff.Reset()
}
