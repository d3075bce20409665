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

// sign returns a token for an audience. It tries for one that lasts beyond a time.
func (b *Client) sign(ctx context.Context, audience string, beyond time.Time) (token, error) {
	if b.target.ConnectionString == "" {
		return b.credential.get(ctx, beyond)
	}
	pairs, _ := clean.Pairs(b.target.ConnectionString) // Resolve has written it
	if ready := pairs["sharedaccesssignature"]; ready != "" {
		return token{kind: signatureKind, text: ready}, nil
	}
	return signWithKey(pairs["sharedaccesskeyname"], pairs["sharedaccesskey"], audience), nil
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

	mu     sync.Mutex
	token  token
	latest *future[token] // the latest fetch

	// These belong to the fetch that is running.
	notBefore time.Time
	backoff   retry.Backoff
}

func newSharedCredential(life context.Context, inner azcore.TokenCredential) *sharedCredential {
	return &sharedCredential{inner: inner, life: life, backoff: retry.Backoff{First: 250 * time.Millisecond, Max: 5 * time.Second}}
}

// get waits for a fetch only if its token does not last beyond a time.
func (c *sharedCredential) get(ctx context.Context, beyond time.Time) (token, error) {
	c.mu.Lock()
	if time.Until(c.token.expires) < tokenReuse && !c.latest.running() {
		// Close does not wait for this goroutine, since a credential may ignore its context.
		c.latest = begin(func(work func()) { go work() }, c.fetch)
	}
	t, latest := c.token, c.latest
	c.mu.Unlock()
	if t.expires.After(beyond) && t.expires.After(time.Now()) {
		return t, nil
	}
	return latest.wait(ctx)
}

func (c *sharedCredential) fetch() (token, error) {
	var got azcore.AccessToken
	err := errClosed
	if retry.Sleep(c.life, time.Until(c.notBefore)) {
		ctx, cancel := context.WithTimeout(c.life, tokenTimeout)
		defer cancel()
		got, err = c.inner.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{tokenScope}})
	}
	if err != nil {
		c.notBefore = time.Now().Add(c.backoff.Next())
		// Only the text is kept, since a status that the token's source gave says nothing of the hub.
		return token{}, fmt.Errorf("%w: %s", ErrNoToken, err.Error())
	}
	c.notBefore = time.Now().Add(min(tokenPause, max(time.Until(got.ExpiresOn)/4, renewAtSoonest)))
	c.backoff.Reset()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.token = token{bearerKind, got.Token, got.ExpiresOn}
	return c.token, nil
}
