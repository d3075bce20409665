package wire

import "encoding/binary"

const (
	// transferNulls is how many fields follow "more". They are sent for the reason that Composite gives.
	transferNulls      = 5
	transferFieldsSize = 5 + 5 + 6 + 1 + 1 + 1 + transferNulls
	transferSize       = 3 + 3 + transferFieldsSize

	// TransferOverhead is what AppendTransfer adds to a payload.
	TransferOverhead = FrameHeaderSize + transferSize
)

// Transfer describes one frame of a delivery.
type Transfer struct {
	Handle, DeliveryID, Format            uint32
	HasDeliveryID, Settled, More, Aborted bool
}

// Transfer parses a transfer.
func (p Performative) Transfer() (Transfer, error) {
	f := fieldsOf(p.Value)
	t := Transfer{Handle: f.requiredUint()}
	t.DeliveryID, t.HasDeliveryID = f.optionalUint()
	f.skip(1) // delivery-tag
	t.Format, t.Settled, t.More = f.uintOr(0), f.flag(), f.flag()
	f.skip(3) // rcv-settle-mode, state, resume
	t.Aborted = f.flag()
	return t, f.err
}

// AppendTransfer appends a frame of a message in the standard format, with
// head and then body as its payload. The delivery id serves as the tag too.
func AppendTransfer(b []byte, channel uint16, t Transfer, head, body []byte) []byte {
	const fieldCount = 6 + transferNulls
	b = appendFrameHeader(b, FrameAMQP, channel, transferSize+len(head)+len(body))
	b = append(appendDescriptor(b, TypeTransfer), codeList8, 1+transferFieldsSize, fieldCount)
	b = appendUint(appendUint(b, t.Handle), t.DeliveryID)
	b = binary.BigEndian.AppendUint32(append(b, codeBinary8, 4), t.DeliveryID)
	b = append(b, codeUint0, boolCode(t.Settled), boolCode(t.More))
	for range transferNulls {
		b = append(b, codeNull)
	}
	return append(append(b, head...), body...)
}
