package preflight

import (
	"context"
	"io"

	"github.com/ehbaton/baton/internal/broker"
)

// saslHeader is the first thing that each side of a connection sends.
const saslHeader = "AMQP\x03\x01\x00\x00"

// speaksAMQP reports whether the target answers a greeting. That takes a few
// round trips, where the first request takes ten, so it tells an endpoint that
// is slow from one that is silent.
func speaksAMQP(ctx context.Context, target broker.Target) bool {
	conn, err := target.Dial(ctx)
	if err != nil {
		return false
	}
	hangUp := func() { _ = conn.Close() } // nothing was said that could be lost
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	reply := make([]byte, len(saslHeader))
	if _, err = io.WriteString(conn, saslHeader); err == nil {
		_, err = io.ReadFull(conn, reply)
	}
	return err == nil && string(reply) == saslHeader
}
