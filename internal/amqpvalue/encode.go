package amqpvalue

import (
	"cmp"
	"encoding/binary"

	"github.com/Azure/go-amqp"
)

// The format codes of AMQP's values that hold others.
const codeDescribed, codeList, codeMap, codeArray = 0x00, 0xd0, 0xd1, 0xf0

// encoder writes a value that may hold an [Undecoded], which the AMQP library cannot
// write. It leaves each value that holds no others to the library.
type encoder struct {
	out []byte
	err error
}

func (e *encoder) value(value any) {
	if descriptor, inner, ok := partsOf(value); ok {
		e.out = append(e.out, codeDescribed)
		e.value(descriptor)
		e.value(inner)
		return
	}
	switch v := value.(type) {
	case nil:
		e.value(amqp.Null{})
	case Undecoded:
		e.out = append(e.out, v.Encoding...)
	case []any:
		e.out = append(e.out, codeList)
		defer e.end(e.begin(len(v)))
		for _, element := range v {
			e.value(element)
		}
	case map[string]any:
		e.out = append(e.out, codeMap)
		encodeEntries(e, v)
	case map[any]any:
		e.out = append(e.out, codeMap)
		encodeEntries(e, v)
	case []map[any]any:
		e.out = append(e.out, codeArray)
		defer e.end(e.begin(len(v)))
		e.out = append(e.out, codeMap)
		for _, m := range v {
			encodeEntries(e, m)
		}
	default:
		encoded, err := (&amqp.Message{Value: value}).MarshalBinary()
		if e.err = cmp.Or(e.err, err); err == nil {
			e.out = append(e.out, encoded[len(valueSection):]...)
		}
	}
}

func encodeEntries[K comparable](e *encoder, m map[K]any) {
	defer e.end(e.begin(2 * len(m)))
	for key, value := range m {
		e.value(key)
		e.value(value)
	}
}

// begin leaves room for a size, which end fills in, and writes a count.
func (e *encoder) begin(count int) (start int) {
	e.out = binary.BigEndian.AppendUint32(append(e.out, 0, 0, 0, 0), uint32(count))
	return len(e.out) - 4
}

func (e *encoder) end(start int) {
	binary.BigEndian.PutUint32(e.out[start-4:], uint32(len(e.out)-start))
}
