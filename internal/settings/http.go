package settings

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/ehbaton/baton/internal/proxy"
)

// HTTPClient is for Blob Storage and for signing in. It treats a proxy as WebSockets
// does, and otherwise has the settings of the Azure SDK's own client. trust is nil for
// the system's.
func HTTPClient(trust *tls.Config, getenv func(string) string) *http.Client {
	if trust == nil {
		trust = &tls.Config{MinVersion: tls.VersionTLS12, Renegotiation: tls.RenegotiateFreelyAsClient}
	}
	return &http.Client{Transport: discreet{&http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) { return proxy.For(r.URL, getenv) },
		OnProxyConnectResponse: func(ctx context.Context, through *url.URL, r *http.Request, reply *http.Response) error {
			if err := proxy.CheckTunnel(ctx, through, r, reply); err != nil {
				return fmt.Errorf("through the proxy %s: %w", through.Host, err)
			}
			return nil
		},
		DialContext:     (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
		TLSClientConfig: trust.Clone(), TLSHandshakeTimeout: 10 * time.Second, ExpectContinueTimeout: time.Second,
		MaxIdleConns: 100, MaxIdleConnsPerHost: 10, IdleConnTimeout: 90 * time.Second,
		ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second},
	}}}
}

// discreet drops the text of a proxy's refusal of plain HTTP, which has no tunnel.
type discreet struct{ *http.Transport }

func (d discreet) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := d.Transport.RoundTrip(r)
	if err != nil || reply.StatusCode != http.StatusProxyAuthRequired {
		return reply, err
	}
	_ = reply.Body.Close()
	return nil, errors.New("the proxy answered 407 Proxy Authentication Required: check the user and the password in HTTP_PROXY")
}
