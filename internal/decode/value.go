package decode

import (
	"bytes"
	"math"
	"reflect"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/internal/amqpvalue"
)

const (
	// maxDepth is how many lists, maps, arrays and described values may enclose each other.
	maxDepth = 100
	// maxCount is the SDK's limit for a compound's elements. A map's keys count too.
	maxCount = 1 << 16
	// maxReserved is how many elements get room before they are read, since a count may lie.
	maxReserved = 16
	// These are about what Go takes for a value in an interface, and for the smallest map.
	valueMemory, mapMemory = 32, 336
)

// value reads the next value, with the Go type that the SDK gives it.
func (r *reader) value() any {
	start := r.pos
	var value any
	var ok bool
	r.memory += valueMemory
	switch code := r.peek(); {
	case code != codeDescribed && code != codeList0 && code < codeList8:
		value, ok = scalar(code, r.payload(r.code()))
	case r.depth == maxDepth:
		r.skip()
	default:
		r.depth++
		value, ok = r.nested(r.code())
		r.depth--
	}
	if !ok || r.broken {
		return r.undecoded(start)
	}
	return value
}

func scalar(code byte, b []byte) (value any, ok bool) {
	switch code {
	case codeNull:
		return nil, true
	case codeTrue, codeFalse, codeBoolean:
		return code == codeTrue || unsigned(b) != 0, true
	case codeUbyte:
		return uint8(unsigned(b)), true
	case codeUshort:
		return uint16(unsigned(b)), true
	case codeUint0, codeSmallUint, codeUint:
		return uint32(unsigned(b)), true
	case codeUlong0, codeSmallUlong, codeUlong:
		return unsigned(b), true
	case codeByte:
		return int8(signed(b)), true
	case codeShort:
		return int16(signed(b)), true
	case codeSmallInt, codeInt:
		return int32(signed(b)), true
	case codeSmallLong, codeLong:
		return signed(b), true
	case codeFloat:
		return math.Float32frombits(uint32(unsigned(b))), true
	case codeDouble:
		return math.Float64frombits(unsigned(b)), true
	case codeTimestamp:
		return time.UnixMilli(signed(b)), true
	case codeUUID:
		var id amqp.UUID
		copy(id[:], b)
		return id, true
	case codeBinary8, codeBinary32:
		return bytes.Clone(b), true
	case codeString8, codeString32, codeSymbol8, codeSymbol32:
		return string(b), true
	}
	return nil, false
}

// nested reads a value that holds others. By sizes, it passes the value even if it fails.
func (r *reader) nested(code byte) (value any, ok bool) {
	if code == codeDescribed {
		return described(r.value(), r.value())
	}
	c := r.open(code)
	switch {
	case c.count > maxCount:
	case isList(code):
		value, ok = r.elements(c.count), true
	case isMap(code):
		value, ok = narrow(r.entries(c.count)), true
	case code == codeArray8 || code == codeArray32:
		value, ok = r.array(c.count)
	}
	return value, r.close(c) && ok
}

// elements reads those of an open list.
func (r *reader) elements(count int) (list []any) {
	if count > 0 {
		list = make([]any, 0, min(count, maxReserved))
	}
	for ; count > 0 && !r.broken; count-- {
		list = append(list, r.value())
	}
	return list
}

// entries reads those of an open map, up to the first that is broken.
func (r *reader) entries(count int) map[any]any {
	r.memory += mapMemory
	m := make(map[any]any, min(count/2, maxReserved))
	for ; count > 0 && !r.broken; count -= 2 {
		if key, value := r.key(), r.value(); !r.broken {
			m[key] = value
		}
	}
	return m
}

// key reads a value that a Go map can have as its key.
func (r *reader) key() any {
	start, code := r.pos, r.peek()
	if isText(code) {
		return name(r.payload(r.code()))
	}
	if r.inKey && code == codeDescribed {
		// Only so can keys nest without end, and a key's text doubles at each level of quoting.
		r.skip()
		return r.undecoded(start)
	}
	outer := r.inKey
	r.inKey = true
	key := r.value()
	r.inKey = outer
	if key != nil && !reflect.ValueOf(key).Comparable() {
		return r.undecoded(start)
	}
	return key
}

// narrow returns a map[string]any for a map that has keys, all of them strings.
func narrow(m map[any]any) any {
	if len(m) == 0 {
		return m
	}
	named := make(map[string]any, len(m))
	for key, value := range m {
		name, ok := key.(string)
		if !ok {
			return m
		}
		named[name] = value
	}
	return named
}

// array reads the elements of an open array, which share one code.
func (r *reader) array(count int) (any, bool) {
	code := r.code()
	if code>>4 == 0x4 {
		// These elements have no bytes, so only this ties their memory to the event's size.
		if count > len(r.message)-r.weightless {
			return nil, false
		}
		r.weightless += count
	}
	if isMap(code) {
		return r.maps(code, count)
	}
	var element func([]byte) any
	switch code {
	case codeNull:
		return nil, false
	case codeSymbol8, codeSymbol32:
		element = func(b []byte) any { return amqp.Symbol(b) }
	case codeBinary8, codeBinary32:
		element = func(b []byte) any { return append([]byte(nil), b...) }
	case codeTimestamp:
		element = func(b []byte) any { return time.UnixMilli(signed(b)).UTC() }
	default:
		element = func(b []byte) any { value, _ := scalar(code, b); return value }
	}
	sample := element(nil)
	if sample == nil {
		return nil, false
	}
	arrayType := reflect.SliceOf(reflect.TypeOf(sample))
	if code == codeUbyte {
		arrayType = amqpvalue.UbyteArrayType
	}
	array := reflect.New(arrayType).Elem()
	for i := 0; i < count && !r.broken; i++ {
		array.Grow(1)
		array.SetLen(i + 1)
		array.Index(i).Set(reflect.ValueOf(element(r.payload(code))))
	}
	r.memory += array.Cap() * int(arrayType.Elem().Size())
	return array.Interface(), true
}

func (r *reader) maps(code byte, count int) (maps []map[any]any, ok bool) {
	ok = count == 0 || r.depth < maxDepth
	r.depth++
	for ; count > 0 && ok; count-- {
		c := r.open(code)
		if ok = c.count <= maxCount && !r.broken; ok {
			maps = append(maps, r.entries(c.count))
		}
		ok = r.close(c) && ok
	}
	r.depth--
	return maps, ok
}
