package wire

import "math"

// Performative is the checked start of a frame's body. Its Descriptor says
// which of the methods below applies. What they return points into the frame.
type Performative struct {
	Value
	// Payload is the rest of the frame: in a transfer, part of a message.
	Payload []byte
}

// ParsePerformative checks the structure of a frame's body.
func ParsePerformative(body []byte) (Performative, error) {
	v, payload, err := decodeValid(body)
	if err != nil {
		return Performative{}, err
	}
	if v.Descriptor == 0 || !v.isList() {
		return Performative{}, Errorf(DecodeError, "a frame does not start with a performative")
	}
	return Performative{v, payload}, nil
}

// SASLInit is a client's choice of mechanism, with its first response.
type SASLInit struct {
	Mechanism string
	Response  []byte
}

// SASLInit parses a sasl-init.
func (p Performative) SASLInit() (SASLInit, error) {
	f := fieldsOf(p.Value)
	s := SASLInit{Mechanism: f.text()}
	s.Response, _ = f.value().Binary()
	return s, f.err
}

// Open holds a peer's limits for a connection.
type Open struct {
	Hostname     string // only parsed
	MaxFrameSize uint32
	ChannelMax   uint32
	IdleMillis   uint32
}

// Open parses an open.
func (p Performative) Open() (Open, error) {
	f := fieldsOf(p.Value)
	f.skip(1) // container-id
	o := Open{Hostname: f.text(), MaxFrameSize: f.uintOr(math.MaxUint32), ChannelMax: f.uintOr(math.MaxUint16), IdleMillis: f.uintOr(0)}
	return o, f.err
}

// Encode encodes an open.
func (o Open) Encode(containerID string) Encoded {
	return Composite(TypeOpen, String(containerID), nil, Uint(o.MaxFrameSize), Ushort(uint16(o.ChannelMax)), Uint(o.IdleMillis))
}

// Begin holds the state in which a peer starts a session.
type Begin struct {
	NextOutgoingID, IncomingWindow, OutgoingWindow, HandleMax uint32
}

// Begin parses a begin.
func (p Performative) Begin() (Begin, error) {
	f := fieldsOf(p.Value)
	f.skip(1) // remote-channel
	b := Begin{f.requiredUint(), f.requiredUint(), f.requiredUint(), f.uintOr(math.MaxUint32)}
	return b, f.err
}

// Encode encodes a begin that answers the one on remoteChannel.
func (b Begin) Encode(remoteChannel uint16) Encoded {
	return Composite(TypeBegin, Ushort(remoteChannel),
		Uint(b.NextOutgoingID), Uint(b.IncomingWindow), Uint(b.OutgoingWindow), Uint(b.HandleMax))
}

// Flow holds the flow state of a session and, with HasHandle, of one link.
type Flow struct {
	// NextIncomingID and DeliveryCount are zero where the peer has not seen
	// ours yet. That is right, because the broker starts both at zero.
	NextIncomingID, IncomingWindow, NextOutgoingID, OutgoingWindow uint32
	Handle, DeliveryCount, Credit                                  uint32
	HasHandle, HasCredit, Drain, Echo                              bool
}

// Flow parses a flow.
func (p Performative) Flow() (Flow, error) {
	f := fieldsOf(p.Value)
	w := Flow{NextIncomingID: f.uintOr(0), IncomingWindow: f.requiredUint(), NextOutgoingID: f.requiredUint(), OutgoingWindow: f.requiredUint()}
	w.Handle, w.HasHandle = f.optionalUint()
	w.DeliveryCount = f.uintOr(0)
	w.Credit, w.HasCredit = f.optionalUint()
	f.skip(1) // available
	w.Drain, w.Echo = f.flag(), f.flag()
	return w, f.err
}

// Encode encodes a flow.
func (w Flow) Encode() Encoded {
	var handle, count, credit Encoded
	if w.HasHandle {
		handle, count, credit = Uint(w.Handle), Uint(w.DeliveryCount), Uint(w.Credit)
	}
	return Composite(TypeFlow, Uint(w.NextIncomingID), Uint(w.IncomingWindow), Uint(w.NextOutgoingID), Uint(w.OutgoingWindow),
		handle, count, credit, nil, Bool(w.Drain), Bool(w.Echo))
}

// Disposition is the state of a range of deliveries.
type Disposition struct {
	Receiver    bool // the role of the peer that sends it
	First, Last uint32
	Settled     bool
	State       Encoded
}

// Disposition parses a disposition.
func (p Performative) Disposition() (Disposition, error) {
	f := fieldsOf(p.Value)
	d := Disposition{Receiver: f.flag(), First: f.requiredUint()}
	d.Last, d.Settled, d.State = f.uintOr(d.First), f.flag(), f.value().Raw
	return d, f.err
}

// Encode encodes a disposition.
func (d Disposition) Encode() Encoded {
	return Composite(TypeDisposition, Bool(d.Receiver), Uint(d.First), Uint(d.Last), Bool(d.Settled), d.State)
}

// Outcome encodes the state of a delivery: rejected with err, or else accepted.
func Outcome(err *Error) Encoded {
	if err != nil {
		return Composite(TypeRejected, err.encode())
	}
	return Composite(TypeAccepted)
}

// Detach ends a link.
type Detach struct {
	Handle uint32
	Closed bool
}

// Detach parses a detach.
func (p Performative) Detach() (Detach, error) {
	f := fieldsOf(p.Value)
	d := Detach{f.requiredUint(), f.flag()}
	return d, f.err
}

// Encode encodes a detach with a cause, which may be nil.
func (d Detach) Encode(cause *Error) Encoded {
	return Composite(TypeDetach, Uint(d.Handle), Bool(d.Closed), cause.encode())
}

// End encodes the end of a session. The cause may be nil.
func End(cause *Error) Encoded { return Composite(TypeEnd, cause.encode()) }

// Close encodes the end of a connection. The cause may be nil.
func Close(cause *Error) Encoded { return Composite(TypeClose, cause.encode()) }
