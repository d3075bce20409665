package preflight

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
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

// signIn makes a credential when a token is first asked for, and knows when
// one is being fetched.
type signIn struct {
	inner    func() (azcore.TokenCredential, error)
	fetching atomic.Int32
}

// GetToken implements [azcore.TokenCredential].
func (c *signIn) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	c.fetching.Add(1)
	defer c.fetching.Add(-1)
	inner, err := c.inner()
	if err != nil {
		return azcore.AccessToken{}, err
	}
	return inner.GetToken(ctx, options)
}

func (c *signIn) busy() bool { return c.fetching.Load() > 0 }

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
func deadline(ctx context.Context, credential *signIn) (context.Context, context.CancelFunc) {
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
		var silent, slow time.Duration
		for connected := false; silent < patience; {
			if !retry.Sleep(ctx, tick) {
				return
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

// saslHeader is the first thing that each side of a connection sends.
const saslHeader = "AMQP\x03\x01\x00\x00"

// greet tells a hub that is slow from one that is silent. The answer to a greeting takes a few
// round trips, where the first request takes ten.
func greet(ctx context.Context, target broker.Target) {
	conn, err := target.Dial(ctx)
	if err != nil {
		return
	}
	hangUp := func() { _ = conn.Close() } // nothing was said that could be lost
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	if !target.Emulated() {
		heard(ctx) // it has finished a TLS handshake
		return
	}
	reply := make([]byte, len(saslHeader))
	if _, err = io.WriteString(conn, saslHeader); err == nil {
		_, err = io.ReadFull(conn, reply)
	}
	if err == nil && string(reply) == saslHeader {
		heard(ctx)
	}
}

// listen wraps the dialer of a store that does not speak HTTP, so that [Endpoints.ReachStore] learns when it answers.
func listen(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil || ctx.Value(signsKey{}) == nil {
			return conn, err
		}
		return listened{conn, func() { heard(ctx) }}, nil
	}
}

type listened struct {
	net.Conn
	heard func()
}

func (l listened) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	if n > 0 {
		l.heard()
	}
	return n, err
}
