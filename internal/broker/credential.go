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
	// tokenPause is the longest time between renewals that bring no fresher token.
	// Credentials hand out the one in their cache until five minutes are left.
	tokenPause = time.Minute
)

// patientCredential stands between the SDK and the user's credential. With its
// retries off the SDK repeats a failing renewal without a pause, asks again for
// every management call, and passes a context that never ends.
type patientCredential struct {
	inner azcore.TokenCredential
	life  context.Context // the broker's

	mu        sync.Mutex
	token     azcore.AccessToken
	err       error
	notBefore time.Time
	renewal   chan struct{} // closed when the latest renewal has ended
	backoff   retry.Backoff
}

func newPatientCredential(life context.Context, inner azcore.TokenCredential) *patientCredential {
	return &patientCredential{
		inner: inner, life: life,
		backoff: retry.Backoff{First: 250 * time.Millisecond, Max: 5 * time.Second},
	}
}

// GetToken waits only while there is no valid token. It ignores the SDK's context
// for the broker's. Once that has ended it returns the last token, which closing
// the connection needs.
func (c *patientCredential) GetToken(_ context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	c.mu.Lock()
	due := time.Until(c.token.ExpiresOn) < tokenReuse && !time.Now().Before(c.notBefore)
	if due && c.life.Err() == nil && (c.renewal == nil || retry.Closed(c.renewal)) {
		c.renewal = make(chan struct{})
		go c.renew(options, c.renewal)
	}
	token, renewal := c.token, c.renewal
	c.mu.Unlock()
	if time.Now().Before(token.ExpiresOn) {
		return token, nil
	}
	select {
	case <-renewal:
	case <-c.life.Done():
	}

	c.mu.Lock()
	token, err, notBefore := c.token, c.err, c.notBefore
	c.mu.Unlock()
	if err == nil || !retry.Sleep(c.life, time.Until(notBefore)) {
		return token, nil
	}
	return azcore.AccessToken{}, err
}

func (c *patientCredential) renew(options policy.TokenRequestOptions, done chan<- struct{}) {
	ctx, cancel := context.WithTimeout(c.life, tokenTimeout)
	defer cancel()
	token, err := c.inner.GetToken(ctx, options)

	c.mu.Lock()
	defer c.mu.Unlock()
	defer close(done)
	if err != nil {
		// Only the text is kept: the SDK stops renewing for good on errors of
		// some types.
		c.err = fmt.Errorf("%s: %s", tokenFailure, err.Error())
		c.notBefore = time.Now().Add(c.backoff.Next())
		return
	}
	c.token, c.err = token, nil
	c.notBefore = time.Now().Add(min(tokenPause, time.Until(token.ExpiresOn)/4))
	c.backoff.Reset()
}
