// Package wire reads and writes the part of AMQP 1.0 that a broker needs.
//
// Decoding is lazy: a Value points into the bytes that it was read from, and
// the elements of a list or map are parsed only when asked for. No length or
// count on the wire therefore decides the size of an allocation.
package wire

import (
	"encoding/binary"
	"math"
)

// Format codes, from part 1 of the specification.
const (
	codeDescribed  = 0x00
	codeNull       = 0x40
	codeTrue       = 0x41
	codeFalse      = 0x42
	codeUint0      = 0x43
	codeUlong0     = 0x44
	codeList0      = 0x45
	codeUbyte      = 0x50
	codeByte       = 0x51
	codeSmallUint  = 0x52
	codeSmallUlong = 0x53
	codeSmallInt   = 0x54
	codeSmallLong  = 0x55
	codeBool       = 0x56
	codeUshort     = 0x60
	codeShort      = 0x61
	codeUint       = 0x70
	codeInt        = 0x71
	codeFloat      = 0x72
	codeChar       = 0x73
	codeDecimal32  = 0x74
	codeUlong      = 0x80
	codeLong       = 0x81
	codeDouble     = 0x82
	codeTimestamp  = 0x83
	codeDecimal64  = 0x84
	codeDecimal128 = 0x94
	codeUUID       = 0x98
	codeBinary8    = 0xa0
	codeString8    = 0xa1
	codeSymbol8    = 0xa3
	codeBinary32   = 0xb0
	codeString32   = 0xb1
	codeSymbol32   = 0xb3
	codeList8      = 0xc0
	codeMap8       = 0xc1
	codeList32     = 0xd0
	codeMap32      = 0xd1
	codeArray8     = 0xe0
	codeArray32    = 0xf0
)

// Value is one encoded AMQP value. The zero Value is null.
type Value struct {
	// Raw is the whole encoding, descriptor included. It is nil for an
	// element of an array, which has no constructor of its own.
	Raw []byte
	// Descriptor is zero unless the value is described.
	Descriptor Descriptor

	code byte
	data []byte // what follows the constructor and the size
}

// Decode reads the first value of b and returns the bytes after it.
func Decode(b []byte) (Value, []byte, error) {
	descriptor, code, rest, err := constructor(b)
	if err != nil {
		return Value{}, nil, err
	}
	data, rest, err := cut(code, rest)
	if err != nil {
		return Value{}, nil, err
	}
	return Value{Raw: b[:len(b)-len(rest)], Descriptor: descriptor, code: code, data: data}, rest, nil
}

// constructor reads a format code and any descriptors before it, of which it
// returns the outermost.
func constructor(b []byte) (descriptor Descriptor, code byte, rest []byte, err error) {
	// A descriptor may itself be described, so count the values still to pass.
	for owed := 0; len(b) > 0; {
		code, b = b[0], b[1:]
		switch {
		case code == codeDescribed:
			if owed++; owed > 1 && descriptor == 0 {
				descriptor = typeUnknown
			}
		case owed == 0:
			return descriptor, code, b, nil
		default:
			owed--
			name := Value{code: code}
			if name.data, b, err = cut(code, b); err != nil {
				return 0, 0, nil, err
			}
			if descriptor == 0 {
				descriptor = descriptorOf(name)
			}
		}
	}
	return 0, 0, nil, errTruncated
}

// cut splits b after the content of one value with the given format code.
func cut(code byte, b []byte) (data, rest []byte, err error) {
	var size uint64
	switch code {
	case codeNull, codeTrue, codeFalse, codeUint0, codeUlong0, codeList0:
	case codeUbyte, codeByte, codeSmallUint, codeSmallUlong, codeSmallInt, codeSmallLong, codeBool:
		size = 1
	case codeUshort, codeShort:
		size = 2
	case codeUint, codeInt, codeFloat, codeChar, codeDecimal32:
		size = 4
	case codeUlong, codeLong, codeDouble, codeTimestamp, codeDecimal64:
		size = 8
	case codeDecimal128, codeUUID:
		size = 16
	case codeBinary8, codeString8, codeSymbol8, codeList8, codeMap8, codeArray8,
		codeBinary32, codeString32, codeSymbol32, codeList32, codeMap32, codeArray32:
		if size, b, err = length(code, b); err != nil {
			return nil, nil, err
		}
	default:
		return nil, nil, Errorf(DecodeError, "unknown format code %#02x", code)
	}
	if size > uint64(len(b)) {
		return nil, nil, errTruncated
	}
	return b[:size], b[size:], nil
}

// length reads a size or a count, whose width depends on the format code.
func length(code byte, b []byte) (uint64, []byte, error) {
	const wide = 0x10
	switch {
	case code&wide == 0 && len(b) >= 1:
		return uint64(b[0]), b[1:], nil
	case code&wide != 0 && len(b) >= 4:
		return uint64(binary.BigEndian.Uint32(b)), b[4:], nil
	}
	return 0, nil, errTruncated
}

// IsNull reports whether the value is null or absent.
func (v Value) IsNull() bool { return v.code == 0 || v.code == codeNull }

// Bool returns a boolean.
func (v Value) Bool() (value, ok bool) {
	switch v.code {
	case codeTrue, codeFalse:
		return v.code == codeTrue, true
	case codeBool:
		return v.data[0] != 0, true
	}
	return false, false
}

// Uint returns an unsigned integer of any width.
func (v Value) Uint() (uint64, bool) {
	switch v.code {
	case codeUint0, codeUlong0, codeUbyte, codeSmallUint, codeSmallUlong, codeUshort, codeUint, codeUlong:
		return v.bits(), true
	}
	return 0, false
}

// Int returns an integer of any width and sign that fits an int64.
func (v Value) Int() (int64, bool) {
	switch v.code {
	case codeByte, codeSmallInt, codeSmallLong, codeShort, codeInt, codeLong:
		unused := 64 - 8*len(v.data)
		return int64(v.bits()<<unused) >> unused, true
	}
	n, ok := v.Uint()
	return int64(n), ok && n <= math.MaxInt64
}

// Timestamp returns a timestamp in Unix milliseconds.
func (v Value) Timestamp() (int64, bool) {
	if v.code != codeTimestamp {
		return 0, false
	}
	return int64(v.bits()), true
}

func (v Value) bits() uint64 {
	var n uint64
	for _, b := range v.data {
		n = n<<8 | uint64(b)
	}
	return n
}

// Binary returns the content of a binary value, without copying it.
func (v Value) Binary() ([]byte, bool) {
	if v.code == codeBinary8 || v.code == codeBinary32 {
		return v.data, true
	}
	return nil, false
}

// Text returns a string or a symbol.
func (v Value) Text() (string, bool) {
	if !v.isText() {
		return "", false
	}
	return string(v.data), true
}

// Is reports whether the value is the given string or symbol.
func (v Value) Is(text string) bool { return v.isText() && string(v.data) == text }

func (v Value) isText() bool {
	return v.code == codeString8 || v.code == codeString32 || v.code == codeSymbol8 || v.code == codeSymbol32
}
