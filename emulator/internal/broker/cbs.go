package broker

import "github.com/ehbaton/baton/emulator/internal/wire"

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

// putToken answers a request to $cbs.
func (c *conn) putToken(request wire.Message) *wire.Error {
	properties := request.Section(wire.TypeApplicationProperties)
	if !properties.Lookup("operation").Is("put-token") {
		return wire.Errorf(wire.NotImplemented, "The only operation of $cbs is put-token.")
	}
	audience, ok := properties.Lookup("name").Text()
	if !ok {
		return wire.Errorf(wire.ArgumentError, "The request does not name an audience.")
	}
	token, _ := request.Section(wire.TypeValue).Text()
	expires, err := c.broker.verifyToken(token)
	if err != nil {
		return err
	}
	a := parseAddress(audience)
	if a.hub != "" && !c.broker.isHub(a.hub) {
		return entityNotFound(audience)
	}
	if !c.claims.grant(a.path, expires) {
		return wire.Errorf(wire.ResourceLimitExceeded, "The audience is too long, or the connection holds too many tokens.")
	}
	return nil
}
