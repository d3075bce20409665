package broker

import (
	"net/http"

	"github.com/ehbaton/baton/emulator/internal/wire"
)

// FailTokens makes $cbs answer with a status, and grant nothing. Zero ends that.
func (b *Broker) FailTokens(status int) { b.tokenStatus.Store(int32(status)) }

// TokenCalls counts the requests made to $cbs.
func (b *Broker) TokenCalls() int64 { return b.tokenCalls.Load() }

// takeCBSPlace lets a connection have one link to $cbs in each direction, which
// is why the SDKs put their tokens one at a time. Other nodes have no limit.
func (l *link) takeCBSPlace(a address, place **link) *wire.Error {
	if a.kind != kindCBS {
		return nil
	}
	if holder := *place; holder != nil && !holder.released {
		return wire.Errorf(wire.NotAllowed, "A link to connection '%d' $cbs node has already been opened.", l.session.conn.id)
	}
	*place = l
	return nil
}

// answerCBS returns the status of the reply to a request, or else a failure.
func (c *conn) answerCBS(request wire.Message) (int32, *wire.Error) {
	// The count moves last, so that a test which sees it move can change the next answer only.
	defer c.broker.tokenCalls.Add(1)
	if status := c.broker.tokenStatus.Load(); status != 0 {
		return status, nil
	}
	return http.StatusAccepted, c.putToken(request)
}

func (c *conn) putToken(request wire.Message) *wire.Error {
	properties := request.Section(wire.TypeApplicationProperties)
	if !properties.Lookup("operation").Is("put-token") {
		return wire.Errorf(wire.NotImplemented, "The only operation of $cbs is put-token.")
	}
	audience, ok := properties.Lookup("name").Text()
	if !ok {
		return wire.Errorf(wire.ArgumentError, "The request does not name an audience.")
	}
	wanted := parseResource(audience)
	if wanted.host == "" || !wanted.covers(c.resource(wanted.path)) {
		return wire.Errorf(wire.UnauthorizedAccess, "InvalidAudience: '%s' is not a URI in the namespace '%s'.", audience, c.namespace)
	}
	token, _ := tokenText(request.Section(wire.TypeValue))
	p, err := c.broker.verifyToken(token, wanted, statedExpiry(properties.Lookup("expiration")))
	if err != nil {
		return err
	}
	if hub := parseAddress(wanted.path).hub; hub != "" && c.broker.hub(hub) == nil {
		return entityNotFound(audience)
	}
	if !c.claims.grant(wanted.path, p.rights, p.expires) {
		return wire.Errorf(wire.ResourceLimitExceeded, "The audience is too long, or the connection holds too many tokens.")
	}
	return nil
}
