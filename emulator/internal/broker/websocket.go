package broker

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"

	"github.com/coder/websocket"

	"github.com/ehbaton/baton/emulator/internal/wire"
)

const (
	webSocketPath = "/$servicebus/websocket"
	// maxUpgradeSize bounds the request that asks for a WebSocket.
	maxUpgradeSize = 64 << 10
)

// chooseTransport returns the stream of AMQP bytes. A peer that opens with a request
// for a WebSocket gets one, so one port and one connection string serve both.
func (c *conn) chooseTransport() (io.Reader, error) {
	head := make([]byte, len(wire.SASLHeader))
	if _, err := io.ReadFull(c.stream, head); err != nil {
		return nil, err
	}
	in := io.MultiReader(bytes.NewReader(head), c.stream)
	if start := string(head); start != "GET /$se" && start != "GET /%24" {
		return in, nil
	}
	request, err := http.ReadRequest(bufio.NewReader(io.LimitReader(in, maxUpgradeSize)))
	if err != nil {
		return nil, err
	}
	reply := &upgradeReply{stream: c.stream, header: http.Header{}}
	if request.URL.Path != webSocketPath && request.URL.Path != webSocketPath+"/" {
		http.Error(reply, "AMQP over WebSockets is at "+webSocketPath, http.StatusNotFound)
		return nil, errHandshake
	}
	// A peer proves itself with a token, so its origin does not matter.
	ws, err := websocket.Accept(reply, request, &websocket.AcceptOptions{Subprotocols: []string{"amqp", "AMQPWSB10"}, InsecureSkipVerify: true})
	if err != nil {
		return nil, err
	}
	c.stream = webSocket{websocket.NetConn(context.Background(), ws, websocket.MessageBinary)}
	return c.stream, nil
}

// webSocket has no half close. Its closing handshake does the same job.
type webSocket struct{ net.Conn }

func (w webSocket) CloseWrite() error { return w.Close() }

// upgradeReply answers the one HTTP request of a connection. A failed write shows
// at the next read.
type upgradeReply struct {
	stream net.Conn
	header http.Header
}

func (r *upgradeReply) Header() http.Header { return r.header }

func (r *upgradeReply) WriteHeader(status int) {
	reply := http.Response{StatusCode: status, ProtoMajor: 1, ProtoMinor: 1, Header: r.header}
	if status != http.StatusSwitchingProtocols {
		reply.ContentLength, reply.Close = -1, true // the body runs until the connection ends
	}
	out := bufio.NewWriter(r.stream)
	_ = reply.Write(out)
	_ = out.Flush()
}

func (r *upgradeReply) Write(body []byte) (int, error) { return r.stream.Write(body) }

func (r *upgradeReply) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return r.stream, bufio.NewReadWriter(bufio.NewReader(r.stream), bufio.NewWriter(r.stream)), nil
}
