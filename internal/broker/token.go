package broker

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/ehbaton/baton/internal/clean"
	"github.com/ehbaton/baton/internal/retry"
)

const (
	signatureKind, bearerKind = "servicebus.windows.net:sastoken", "jwt"
	signatureLife             = 2 * time.Hour
	// tokenScope has two slashes, as the official SDKs send it.
	tokenScope   = "https://eventhubs.azure.net//.default"
	tokenTimeout = 30 * time.Second
	// tokenReuse is the life that a credential's token must have left for none to be fetched.
	tokenReuse = renewAhead + 5*time.Minute
	// tokenPause is the longest time between fetches that bring no fresher token.
	// Credentials hand out the one in their cache until five minutes are left.
	tokenPause = time.Minute
)

// token is what proves a right to the service.
type token struct {
	kind, text string
	expires    time.Time // zero for a ready-made signature, which cannot be renewed
}

func (t token) expiration() string { return strconv.FormatInt(max(0, t.expires.Unix()), 10) }

// signer returns a token for an audience. It tries for one that lasts beyond a time.
type signer func(ctx context.Context, audience string, beyond time.Time) (token, error)

func newSigner(life context.Context, target Target) signer {
	if target.ConnectionString == "" {
		return newSharedCredential(life, target.Credential).sign
	}
	pairs, _ := clean.Pairs(target.ConnectionString) // Resolve has written it
	return func(_ context.Context, audience string, _ time.Time) (token, error) {
		if ready := pairs["sharedaccesssignature"]; ready != "" {
			return token{kind: signatureKind, text: ready}, nil
		}
		return signWithKey(pairs["sharedaccesskeyname"], pairs["sharedaccesskey"], audience), nil
	}
}

func signWithKey(name, key, audience string) token {
	t := token{kind: signatureKind, expires: time.Now().Add(signatureLife).Truncate(time.Second)}
	resource := strings.ToLower(url.QueryEscape(audience))
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(resource + "\n" + t.expiration()))
	signature := url.QueryEscape(base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	t.text = fmt.Sprintf("SharedAccessSignature sr=%s&sig=%s&se=%s&skn=%s", resource, signature, t.expiration(), name)
	return t
}

// sharedCredential lets all links and requests share one token of the user's credential, which
// may run a program for each. It outlives connections, so a slow fetch is not begun anew.
type sharedCredential struct {
	inner azcore.TokenCredential
	life  context.Context

	mu        sync.Mutex
	token     token
	err       error // of the latest fetch
	notBefore time.Time
	fetched   chan struct{} // closed when the latest fetch has ended
	backoff   retry.Backoff
}

func newSharedCredential(life context.Context, inner azcore.TokenCredential) *sharedCredential {
	return &sharedCredential{inner: inner, life: life, backoff: retry.Backoff{First: 250 * time.Millisecond, Max: 5 * time.Second}}
}

// sign waits for a fetch only if its token is not good enough.
func (c *sharedCredential) sign(ctx context.Context, _ string, beyond time.Time) (token, error) {
	c.mu.Lock()
	if time.Until(c.token.expires) < tokenReuse && (c.fetched == nil || retry.Closed(c.fetched)) {
		c.fetched = make(chan struct{})
		go c.fetch(time.Until(c.notBefore), c.fetched)
	}
	t, fetched := c.token, c.fetched
	c.mu.Unlock()
	if t.expires.After(beyond) && t.expires.After(time.Now()) {
		return t, nil
	}
	select {
	case <-fetched:
	case <-ctx.Done():
		return token{}, ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.token, c.err
}

func (c *sharedCredential) fetch(delay time.Duration, done chan<- struct{}) {
	var got azcore.AccessToken
	err := errClosed
	if retry.Sleep(c.life, delay) {
		ctx, cancel := context.WithTimeout(c.life, tokenTimeout)
		defer cancel()
		got, err = c.inner.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{tokenScope}})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	defer close(done)
	if err != nil {
		// Only the text is kept, since a status that the token's source gave says nothing of the hub.
		c.err, c.notBefore = fmt.Errorf("%w: %s", ErrNoToken, err.Error()), time.Now().Add(c.backoff.Next())
		return
	}
	c.token, c.err = token{bearerKind, got.Token, got.ExpiresOn}, nil
	c.notBefore = time.Now().Add(min(tokenPause, max(time.Until(got.ExpiresOn)/4, renewAtSoonest)))
	c.backoff.Reset()
}
