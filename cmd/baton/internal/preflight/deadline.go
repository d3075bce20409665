package preflight

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http/httptrace"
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

// signs are what an endpoint has shown of life.
type signs struct{ connected, spoke atomic.Bool }

type signsKey struct{}

// heard notes that the endpoint of a context from [deadline] has answered, so it is only slow.
func heard(ctx context.Context) {
	if s, ok := ctx.Value(signsKey{}).(*signs); ok {
		s.spoke.Store(true)
	}
}

// deadline returns a context for a first request. It ends once the endpoint has been silent for
// patience, before it took a connection or after. A distant endpoint that has answered, and
// a first sign-in, can be slow although nothing is wrong: they get longPatience.
func deadline(ctx context.Context, credential *Credential) (context.Context, context.CancelFunc) {
	var s signs
	ctx, cancel := context.WithCancelCause(httptrace.WithClientTrace(context.WithValue(ctx, signsKey{}, &s), &httptrace.ClientTrace{
		// The trace also sees a credential's requests, which say nothing of the endpoint.
		ConnectDone: func(_, _ string, err error) { s.connected.CompareAndSwap(false, err == nil && !credential.busy()) },
		TLSHandshakeDone: func(_ tls.ConnectionState, err error) {
			s.spoke.CompareAndSwap(false, err == nil && !credential.busy())
		},
		GotFirstResponseByte: func() { s.spoke.CompareAndSwap(false, !credential.busy()) },
	}))
	go func() {
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		var silent, slow time.Duration
		for connected := false; silent < patience; {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			if !connected && s.connected.Load() {
				connected, silent = true, 0
			}
			if !s.spoke.Load() && !credential.busy() {
				silent += tick
			} else if slow += tick; slow >= longPatience {
				cancel(errSlow)
			}
		}
		cancel(errSilent)
	}()
	return ctx, func() { cancel(nil) }
}
