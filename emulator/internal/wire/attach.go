package wire

// Sender settle modes.
const (
	SendUnsettled uint8 = iota
	SendSettled
	SendMixed
)

// Terminus is the source or the target of a link.
type Terminus struct {
	// Raw is the encoding as the peer sent it, or nil for no terminus.
	Raw     Encoded
	Address string
	Filters Value // of a source
}

// Attach starts a link.
type Attach struct {
	Name                  string
	Handle                uint32
	Receiver              bool // the role of the peer that sends it
	SendMode, ReceiveMode uint8
	Source, Target        Terminus
	InitialDeliveryCount  uint32
	MaxMessageSize        uint64 // zero for no limit
	DesiredCapabilities   Value
	Properties            Value
}

// Attach parses an attach.
func (p Performative) Attach() (Attach, error) {
	f := fieldsOf(p.Value)
	a := Attach{Name: f.text(), Handle: f.requiredUint(), Receiver: f.flag()}
	a.SendMode = f.mode(SendMixed, SendMixed)
	a.ReceiveMode = f.mode(0, 1)
	a.Source, a.Target = f.terminus(), f.terminus()
	f.skip(2) // unsettled, incomplete-unsettled
	a.InitialDeliveryCount, a.MaxMessageSize = f.uintOr(0), f.ulong()
	f.skip(1) // offered-capabilities
	a.DesiredCapabilities, a.Properties = f.value(), f.value()
	return a, f.err
}

func (f *fields) mode(fallback, highest uint8) uint8 {
	mode := f.uintOr(uint32(fallback))
	f.check(mode <= uint32(highest))
	return uint8(mode)
}

// terminus leaves the address empty for other kinds, such as a transaction coordinator.
func (f *fields) terminus() Terminus {
	v := f.value()
	if v.IsNull() {
		return Terminus{}
	}
	t := Terminus{Raw: v.Raw}
	if v.Descriptor == TypeSource || v.Descriptor == TypeTarget {
		inner := fieldsOf(v)
		t.Address = inner.text()
		inner.skip(6) // durable to distribution-mode
		t.Filters = inner.value()
		f.check(inner.err == nil)
	}
	return t
}

// Encode encodes an attach, without its capabilities and properties. It has an
// empty map for the latter, since the Python SDK fails on a null there.
func (a Attach) Encode() Encoded {
	var count, limit Encoded
	if !a.Receiver {
		count = Uint(a.InitialDeliveryCount)
	}
	if a.MaxMessageSize != 0 {
		limit = Ulong(a.MaxMessageSize)
	}
	return Composite(TypeAttach, String(a.Name), Uint(a.Handle), Bool(a.Receiver), Ubyte(a.SendMode), Ubyte(a.ReceiveMode),
		a.Source.Raw, a.Target.Raw, nil, nil, count, limit, nil, nil, Map())
}
