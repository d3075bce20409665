package eventjson

import (
	"math"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/internal/amqpvalue"
)

const undecodedType = "undecoded"

// properties are an event's own, which are too common for [mapForm].
type properties map[string]any

// scalars has the Go type of each AMQP type that is not made of others, by its name.
var scalars = map[string]reflect.Type{
	"boolean": reflect.TypeFor[bool](), "string": reflect.TypeFor[string](), "symbol": reflect.TypeFor[amqp.Symbol](),
	"byte": reflect.TypeFor[int8](), "short": reflect.TypeFor[int16](), "int": reflect.TypeFor[int32](), "long": reflect.TypeFor[int64](),
	"ubyte": reflect.TypeFor[uint8](), "ushort": reflect.TypeFor[uint16](), "uint": reflect.TypeFor[uint32](), "ulong": reflect.TypeFor[uint64](),
	"float": reflect.TypeFor[float32](), "double": reflect.TypeFor[float64](),
	"binary": reflect.TypeFor[[]byte](), "timestamp": reflect.TypeFor[time.Time](), "uuid": reflect.TypeFor[amqp.UUID](),
	undecodedType: reflect.TypeFor[amqpvalue.Undecoded](),
}

var typeNames = func() map[reflect.Type]string {
	names := map[reflect.Type]string{reflect.TypeFor[map[any]any](): "map", amqpvalue.DescribedType: "described"}
	for name, t := range scalars {
		names[t] = name
	}
	return names
}()

func typeName(t reflect.Type) string {
	if name, ok := typeNames[t]; ok {
		return name
	}
	if t.Kind() == reflect.Slice {
		return typeName(t.Elem()) + "[]"
	}
	return strings.ToLower(t.Name())
}

// isEvident reports whether a value is a scalar whose JSON form tells its type.
func isEvident(value any) bool {
	switch v := value.(type) {
	case nil, bool, int64, int:
		return true
	case string:
		return utf8.ValidString(v)
	case float64:
		// A tool on the way may respell a whole number, so its exponent is no sign.
		return v != math.Trunc(v) && !math.IsNaN(v)
	}
	return false
}

// appendType writes what a value's JSON form leaves open, which may be nothing. That is
// a type's name; or an object with the types of members, by name or index; or a list of
// a name and its details.
func appendType(out []byte, value any) []byte {
	if isEvident(value) {
		return out
	}
	switch v := value.(type) {
	// Kafka's headers and .NET's numbers are too common for a look-up.
	case []byte:
		return append(out, `"binary"`...)
	case int32:
		return append(out, `"int"`...)
	case string:
		return append(appendBase64(append(out, `["not_utf8",`...), []byte(v)), ']')
	case amqp.Symbol:
		if !utf8.ValidString(string(v)) {
			return appendType(out, string(v))
		}
	case form:
		return append(out, v.types...)
	case properties:
		start := len(out)
		out, _ = appendMembers(out, v, appendType)
		return dropEmpty(out, start)
	}
	switch v := reflect.Indirect(reflect.ValueOf(value)); {
	case !v.IsValid():
		return out
	case isCompound(v):
		return append(out, compoundForm(v).types...)
	default:
		return appendString(out, typeName(v.Type()))
	}
}

// dropEmpty takes back an object without members.
func dropEmpty(out []byte, start int) []byte {
	if len(out) == start+len("{}") {
		return out[:start]
	}
	return out
}

// appendMemberType writes a comma and a member, or nothing.
func appendMemberType(out []byte, name string, value any) []byte {
	start := len(out)
	named := append(appendString(append(out, ','), name), ':')
	if out = appendType(named, value); len(out) == len(named) {
		return out[:start]
	}
	return out
}
