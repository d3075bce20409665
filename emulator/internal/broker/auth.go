package broker

import (
	"math"
	"net"
	"strings"
	"time"

	"github.com/ehbaton/baton/emulator/internal/wire"
)

const (
	neverExpires = math.MaxInt64
	maxClaims    = 2 * maxLinks // a token for each link, with both rights
	maxAudience  = 1024
)

// Right is what a token lets its holder do.
type Right string

// The rights, by the service's names. Either is enough to ask for properties.
const (
	Send   Right = "Send"
	Listen Right = "Listen"
)

// resource is a namespace, or something in one, in lower case.
type resource struct {
	host string // without the port, which some SDKs drop
	path string
}

// parseResource reads a URI whose scheme, if it has one, does not count.
func parseResource(uri string) resource {
	if _, rest, ok := strings.Cut(uri, "://"); ok {
		uri = rest
	}
	host, _, _ := strings.Cut(uri, "/")
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return resource{strings.ToLower(strings.Trim(host, "[]")), strings.ToLower(parseAddress("sb://" + uri).path)}
}

// covers reports whether other is r or lies below it. Other may leave its host open.
func (r resource) covers(other resource) bool {
	return (other.host == "" || other.host == r.host) && (r.path == "" || strings.HasPrefix(other.path+"/", r.path+"/"))
}

// resource places a path in the namespace that the peer asked for. The broker has no
// name of its own, so that it can stand behind a proxy or a custom endpoint.
func (c *conn) resource(path string) resource { return resource{c.namespace, strings.ToLower(path)} }

// claim is a right to a lower-case path, and to everything below it.
type claim struct {
	right Right
	path  string
}

// claims holds when, in Unix seconds, each of a connection's claims ends.
type claims map[claim]int64

// grant never shortens a claim. It reports false where a new one would exceed
// what a connection may hold.
func (c claims) grant(path string, rights []Right, expires int64) bool {
	for _, right := range rights {
		held, renewal := c[claim{right, path}]
		if !renewal && (len(c) >= maxClaims || len(path) > maxAudience) {
			return false
		}
		c[claim{right, path}] = max(held, expires)
	}
	return true
}

// until returns when the last claim that gives a right to a path ends, or zero if there was none.
func (c claims) until(right Right, path string) int64 {
	last := c[claim{right, ""}]
	path = strings.ToLower(path[:min(len(path), maxAudience+1)])
	for ; path != ""; path = path[:max(0, strings.LastIndexByte(path, '/'))] {
		last = max(last, c[claim{right, path}])
	}
	return last
}

func (c claims) allow(right Right, path string) bool { return c.until(right, path) > time.Now().Unix() }

// authorize checks that the connection has a right to a, and that a is an address of
// the wanted kind in a hub, which it returns. The link then lasts only as long as that right.
func (l *link) authorize(right Right, a address, want addressKind) (*Hub, *wire.Error) {
	c := l.session.conn
	if !c.claims.allow(right, a.path) {
		return nil, wire.Errorf(wire.UnauthorizedAccess, "Unauthorized access. '%s' claim(s) are required to perform this operation. Put a valid token for '%s' first.", right, a.path)
	}
	h := c.broker.hub(a.hub)
	if a.kind != want || h == nil {
		return nil, entityNotFound(a.path)
	}
	l.watchClaim(right, a.path)
	return h, nil
}

// watchClaim detaches the link when its right ends without renewal. It needs conn.mu.
func (l *link) watchClaim(right Right, path string) {
	c := l.session.conn
	// The bound keeps a distant expiry from overflowing.
	next := min(c.claims.until(right, path), time.Now().Add(time.Hour).Unix())
	l.expiry = time.AfterFunc(time.Until(time.Unix(next, 0)), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		switch {
		case l.released:
		case c.claims.allow(right, path):
			l.watchClaim(right, path)
		default:
			l.detach(wire.Errorf(wire.UnauthorizedAccess, "Unauthorized access. The token for '%s' has expired.", path))
		}
	})
}
