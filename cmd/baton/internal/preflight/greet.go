package preflight

import (
	"context"
	"io"
	"net"

	"github.com/ehbaton/baton/internal/broker"
)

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

// Dialer opens a connection.
type Dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// Listen wraps the dialer of a store that does not speak HTTP, so that [Store] learns when it answers.
func Listen(dial Dialer) Dialer {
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
