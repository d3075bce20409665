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
	patience     = 3500 * time.Millisecond
	longPatience = 30 * time.Second
	tick         = 100 * time.Millisecond
)

var (
	errSilent = errors.New("no answer in time: check the address, and any firewall or proxy on the way")
	errSlow   = errors.New("signing in did not finish in time: check the identity and the network")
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

func (c *Credential) busy() bool { return c.fetching.Load() > 0 }

// deadline returns a context for a first request. It ends after patience, not
// counting the time for which the wait is excused, up to longPatience: a first
// sign-in or a distant hub can be slow although nothing is wrong.
func deadline(ctx context.Context, excused func() bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		var silent, slow time.Duration
		for silent < patience {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			if !excused() {
				silent += tick
			} else if slow += tick; slow >= longPatience {
				cancel(errSlow)
			}
		}
		cancel(errSilent)
	}()
	return ctx, func() { cancel(nil) }
}
