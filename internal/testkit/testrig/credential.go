package testrig

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

// Credential is an azcore.TokenCredential that asks no identity service.
type Credential struct {
	token string
	life  time.Duration

	mu     sync.Mutex
	err    error
	scopes []string
}

// NewCredential returns a credential whose tokens last for life.
func NewCredential(token string, life time.Duration) *Credential {
	return &Credential{token: token, life: life}
}

// Fail makes later calls fail with err, or work again if it is nil.
func (c *Credential) Fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = err
}

// Scopes returns the scope of every call so far.
func (c *Credential) Scopes() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.scopes)
}

// GetToken implements azcore.TokenCredential.
func (c *Credential) GetToken(_ context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.scopes = append(c.scopes, options.Scopes...)
	if c.err != nil {
		return azcore.AccessToken{}, c.err
	}
	return azcore.AccessToken{Token: c.token, ExpiresOn: time.Now().Add(c.life)}, nil
}
