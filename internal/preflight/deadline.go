package preflight

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

const (
	patience      = 4 * time.Second
	tokenPatience = 30 * time.Second
	tick          = 100 * time.Millisecond
)

var (
	errSilent      = errors.New("no answer in time: check the address, and any firewall or proxy on the way")
	errTokenSilent = errors.New("signing in gave no token in time: check the identity, or use a connection string")
)

// Credential makes a credential when a token is first asked for, and knows when
// one is being fetched.
type Credential struct {
	inner    func() (azcore.TokenCredential, error)
	fetching atomic.Int32
}

// NewCredential does not call create yet.
func NewCredential(create func() (azcore.TokenCredential, error)) *Credential {
	return &Credential{inner: sync.OnceValues(create)}
}

// GetToken implements [azcore.TokenCredential].
func (c *Credential) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	c.fetching.Add(1)
	defer c.fetching.Add(-1)
	inner, err := c.inner()
	if err != nil {
		return azcore.AccessToken{}, err
	}
	return inner.GetToken(ctx, options)
}

// Deadline returns a context for the first requests. It ends after four seconds,
// not counting up to thirty in which c is fetching a token: a first sign-in can
// be slow although nothing is wrong.
func Deadline(ctx context.Context, c *Credential) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		var waited, signingIn time.Duration
		for waited < patience {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			if c.fetching.Load() == 0 {
				waited += tick
			} else if signingIn += tick; signingIn >= tokenPatience {
				cancel(errTokenSilent)
			}
		}
		cancel(errSilent)
	}()
	return ctx, func() { cancel(nil) }
}
