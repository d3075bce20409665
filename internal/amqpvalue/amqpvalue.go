// Package amqpvalue knows what the AMQP library and the Azure SDK would change in a
// message that they send, and has the values that they cannot name or decode.
package amqpvalue

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/Azure/go-amqp"
)

// The AMQP library reads and writes these types but does not export them, so each
// is taken from a decoded sample.
var (
	DescribedType      = typeOfEncoded("\x00\xa3\x01d\x40")
	UbyteArrayType     = typeOfEncoded("\xe0\x03\x01\x50\x00")
	LifetimePolicyType = typeOfEncoded("\x00\x53\x2b\x45")
)

const valueSection = "\x00\x53\x77"

func typeOfEncoded(value string) reflect.Type {
	var m amqp.Message
	if err := m.UnmarshalBinary([]byte(valueSection + value)); err != nil {
		panic("amqpvalue: the AMQP library cannot read a constant: " + err.Error())
	}
	return reflect.TypeOf(m.Value)
}

// Describe sends a descriptor that is text as a symbol, which AMQP demands. The library
// reads it back as a string.
func Describe(descriptor, value any) any {
	if name, ok := descriptor.(string); ok {
		descriptor = amqp.Symbol(name)
	}
	return Described(descriptor, value)
}

// Described returns a described value as the library reads it.
func Described(descriptor, value any) any {
	v := reflect.New(DescribedType).Elem()
	v.FieldByName("Descriptor").Set(reflect.ValueOf(&descriptor).Elem())
	v.FieldByName("Value").Set(reflect.ValueOf(&value).Elem())
	return v.Interface()
}

// partsOf is the reverse of Described.
func partsOf(described any) (descriptor, value any, ok bool) {
	if reflect.TypeOf(described) != DescribedType {
		return nil, nil, false
	}
	v := reflect.ValueOf(described)
	return v.FieldByName("Descriptor").Interface(), v.FieldByName("Value").Interface(), true
}

// MessageID returns what is written the same as id. The SDK would make one up for nil
// and for "".
func MessageID(id any) any {
	switch id {
	case nil:
		return amqp.Null{}
	case "":
		return new("")
	}
	return id
}

// Survives reports whether the AMQP library keeps a value. It cuts an array's negative
// numbers to a byte if none is large and positive, and garbles its distant times.
func Survives(value any) bool {
	encoded, err := (&amqp.Message{Value: value}).MarshalBinary()
	var m amqp.Message
	return err == nil && m.UnmarshalBinary(encoded) == nil && content(m.Value) == content(value)
}

// content is the same text for values that differ only in their Go types.
func content(value any) string {
	var parts []string
	switch v := reflect.ValueOf(value); {
	case !v.IsValid():
		return "null"
	case v.Type() == reflect.TypeFor[time.Time]():
		t, _ := value.(time.Time)
		return strconv.FormatInt(t.UnixMilli(), 10)
	case v.Type() == DescribedType:
		parts = []string{content(v.FieldByName("Descriptor").Interface()), content(v.FieldByName("Value").Interface())}
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, content(v.Index(i).Interface()))
		}
	case v.Kind() == reflect.Map:
		for key, member := range v.Seq2() {
			parts = append(parts, content(key.Interface())+":"+content(member.Interface()))
		}
		slices.Sort(parts)
	default:
		return strconv.Quote(fmt.Sprint(value))
	}
	return fmt.Sprint(parts)
}
