package wire

import (
	"encoding/binary"
	"math"
)

// Encoded is the encoding of one value. Within a list or map, nil stands for null.
//
// The functions that return an Encoded allocate, and suit control frames. The
// Append functions do not, and serve the path that every event takes.
type Encoded []byte

// Bool encodes a boolean.
func Bool(v bool) Encoded { return Encoded{boolCode(v)} }

func boolCode(v bool) byte {
	if v {
		return codeTrue
	}
	return codeFalse
}

// Ubyte encodes an 8-bit unsigned integer.
func Ubyte(v uint8) Encoded { return Encoded{codeUbyte, v} }

// Ushort encodes a 16-bit unsigned integer.
func Ushort(v uint16) Encoded { return binary.BigEndian.AppendUint16(Encoded{codeUshort}, v) }

// Uint encodes a 32-bit unsigned integer.
func Uint(v uint32) Encoded { return appendUint(make([]byte, 0, 5), v) }

func appendUint(b []byte, v uint32) []byte {
	return binary.BigEndian.AppendUint32(append(b, codeUint), v)
}

// Ulong encodes a 64-bit unsigned integer.
func Ulong(v uint64) Encoded { return binary.BigEndian.AppendUint64(Encoded{codeUlong}, v) }

// Int encodes a 32-bit signed integer.
func Int(v int32) Encoded { return AppendInt(nil, v) }

// AppendInt appends a 32-bit signed integer.
func AppendInt(b []byte, v int32) []byte {
	return binary.BigEndian.AppendUint32(append(b, codeInt), uint32(v))
}

// Long encodes a 64-bit signed integer.
func Long(v int64) Encoded { return AppendLong(nil, v) }

// AppendLong appends a 64-bit signed integer.
func AppendLong(b []byte, v int64) []byte {
	return binary.BigEndian.AppendUint64(append(b, codeLong), uint64(v))
}

// Timestamp encodes a time given in Unix milliseconds.
func Timestamp(millis int64) Encoded { return AppendTimestamp(nil, millis) }

// AppendTimestamp appends a time given in Unix milliseconds.
func AppendTimestamp(b []byte, millis int64) []byte {
	return binary.BigEndian.AppendUint64(append(b, codeTimestamp), uint64(millis))
}

// String encodes a string.
func String(v string) Encoded { return AppendString(nil, v) }

// AppendString appends a string.
func AppendString[T string | []byte](b []byte, v T) []byte {
	return appendSized(b, codeString8, codeString32, v)
}

// Symbol encodes a symbol.
func Symbol(v string) Encoded { return AppendSymbol(nil, v) }

// AppendSymbol appends a symbol.
func AppendSymbol(b []byte, v string) []byte { return appendSized(b, codeSymbol8, codeSymbol32, v) }

// Binary encodes bytes.
func Binary(v []byte) Encoded { return appendSized(nil, codeBinary8, codeBinary32, v) }

// DataSection encodes a message body of bytes.
func DataSection(body []byte) Encoded {
	const overhead = 8
	return appendSized(appendDescriptor(make([]byte, 0, overhead+len(body)), TypeData), codeBinary8, codeBinary32, body)
}

func appendSized[T string | []byte](b []byte, narrow, wide byte, v T) []byte {
	if len(v) <= math.MaxUint8 {
		return append(append(b, narrow, byte(len(v))), v...)
	}
	return append(binary.BigEndian.AppendUint32(append(b, wide), uint32(len(v))), v...)
}

// Strings encodes an array of strings.
func Strings(values ...string) Encoded { return textArray(codeString32, values) }

// Symbols encodes an array of symbols.
func Symbols(values ...string) Encoded { return textArray(codeSymbol32, values) }

func textArray(code byte, values []string) Encoded {
	b, start := beginCompound(nil, codeArray32)
	b = append(b, code)
	for _, v := range values {
		b = append(binary.BigEndian.AppendUint32(b, uint32(len(v))), v...)
	}
	return EndCompound(b, start, len(values))
}

// Map encodes a map from alternating keys and values.
func Map(entries ...Encoded) Encoded { return appendCompound(nil, codeMap32, entries) }

// Described puts a descriptor before a value.
func Described(descriptor Descriptor, v Encoded) Encoded {
	return appendElement(appendDescriptor(nil, descriptor), v)
}

// Composite encodes a described list, with nulls for the fields left off its end.
// The specification lets those be omitted, but the Python SDK reads fields by position.
func Composite(descriptor Descriptor, fields ...Encoded) Encoded {
	all := make([]Encoded, max(len(fields), fieldCounts[descriptor]))
	copy(all, fields)
	return appendCompound(appendDescriptor(make([]byte, 0, 64), descriptor), codeList32, all)
}

// BeginMapSection starts a message section that holds a map. Append its keys
// and values, then pass start to EndCompound.
func BeginMapSection(b []byte, section Descriptor) (_ []byte, start int) {
	return beginCompound(appendDescriptor(b, section), codeMap32)
}

// EndCompound fills in the size and the count of elements of what began at start.
func EndCompound(b []byte, start, count int) []byte {
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-4))
	binary.BigEndian.PutUint32(b[start+4:], uint32(count))
	return b
}

func beginCompound(b []byte, code byte) (_ []byte, start int) {
	return append(b, code, 0, 0, 0, 0, 0, 0, 0, 0), len(b) + 1
}

func appendCompound(b []byte, code byte, elements []Encoded) []byte {
	b, start := beginCompound(b, code)
	for _, element := range elements {
		b = appendElement(b, element)
	}
	return EndCompound(b, start, len(elements))
}

func appendElement(b []byte, v Encoded) []byte {
	if v == nil {
		return append(b, codeNull)
	}
	return append(b, v...)
}

// appendDescriptor relies on every descriptor of the specification fitting one byte.
func appendDescriptor(b []byte, descriptor Descriptor) []byte {
	return append(b, codeDescribed, codeSmallUlong, byte(descriptor))
}
