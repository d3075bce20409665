package broker

import "github.com/ehbaton/baton/internal/decode"

// What the tap needs to know of AMQP 1.0's frames (part 2) and encoding (part 1).
const (
	frameHeader = 8

	openFrame, attachFrame, transferFrame, endFrame = 0x10, 0x12, 0x14, 0x17
	// These are positions in a frame's list of fields.
	openChannelMax, attachName, transferTag, transferMore, transferAborted = 3, 0, 2, 5, 9

	describedCode, ulongCode, smallUlongCode = 0x00, 0x80, 0x53
	list0Code, list8Code, list32Code         = 0x45, 0xc0, 0xd0
	trueCode, booleanCode                    = 0x41, 0x56
)

// performative is a frame's body. Its first fields are still encoded, and nil if left out.
type performative struct {
	code    byte
	fields  [transferAborted + 1][]byte
	payload []byte
}

func readPerformative(frame []byte) (p performative, ok bool) {
	start := 4 * int(frame[4])
	if start < frameHeader || start >= len(frame) || frame[start] != describedCode {
		return p, false
	}
	descriptor, rest := decode.Cut(frame[start+1:])
	list, payload := decode.Cut(rest)
	if list == nil || descriptor[0] != smallUlongCode && descriptor[0] != ulongCode {
		return p, false
	}
	p.code, p.payload = descriptor[len(descriptor)-1], payload

	var fields []byte // they follow the list's size and its count
	switch {
	case list[0] == list8Code && len(list) >= 3:
		fields = list[3:]
	case list[0] == list32Code && len(list) >= 9:
		fields = list[9:]
	case list[0] != list0Code:
		return p, false
	}
	for i := 0; i < len(p.fields) && len(fields) > 0; i++ {
		if p.fields[i], fields = decode.Cut(fields); p.fields[i] == nil {
			return p, false
		}
	}
	return p, true
}

// content returns the bytes of a value that has a length, such as a string.
func content(value []byte) []byte {
	_, payload := decode.Split(value)
	return payload
}

func isTrue(value []byte) bool {
	return len(value) > 0 && (value[0] == trueCode || value[0] == booleanCode && value[1] != 0)
}
