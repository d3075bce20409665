package distance

import (
	"errors"
	"net"
	"time"
)

// conn is the server's end of a connection. It has a pipe for each direction,
// so that one can close while the other goes on, as in TCP.
type conn struct {
	in, out       net.Conn
	local, remote net.Addr
}

func (c *conn) Read(b []byte) (int, error)  { return c.in.Read(b) }
func (c *conn) Write(b []byte) (int, error) { return c.out.Write(b) }
func (c *conn) CloseWrite() error           { return c.out.Close() }
func (c *conn) Close() error                { return errors.Join(c.in.Close(), c.out.Close()) }
func (c *conn) LocalAddr() net.Addr         { return c.local }
func (c *conn) RemoteAddr() net.Addr        { return c.remote }

func (c *conn) SetReadDeadline(t time.Time) error  { return c.in.SetReadDeadline(t) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.out.SetWriteDeadline(t) }

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}
