package demo

import (
	"context"
	"errors"
	"net"
	"sync"
)

var errCut = errors.New("the network is cut")

// network makes connections that can all be cut at once.
type network struct {
	up   context.Context // ends at the cut
	down context.CancelFunc

	mu    sync.Mutex
	conns []net.Conn
}

func newNetwork() *network {
	n := &network{}
	n.up, n.down = context.WithCancel(context.Background())
	return n
}

func (n *network) dial(ctx context.Context, kind, address string) (net.Conn, error) {
	if n.up.Err() != nil {
		return nil, errCut
	}
	conn, err := new(net.Dialer).DialContext(ctx, kind, address)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.up.Err() != nil {
		return nil, errors.Join(errCut, conn.Close())
	}
	n.conns = append(n.conns, conn)
	return conn, nil
}

// cut closes every connection, and refuses new ones for good.
func (n *network) cut() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.down()
	for _, conn := range n.conns {
		_ = conn.Close() // its user may have closed it already
	}
	n.conns = nil
}
